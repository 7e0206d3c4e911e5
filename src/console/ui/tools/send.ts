import { type Call, paginate, type ToolInfo } from "../../../client/index.ts";
import { randomId } from "../../../client/transport.ts";
import type { Access } from "../context.ts";
import { sameJson } from "../text.ts";

/** The tab's latest change and its idempotency key. It outlives a reload. */
const ITEM = "toolpost.change";

export interface Sent {
  call: Call;
  /** The same input had been sent before, and `call` is that call. */
  earlier: boolean;
}

/** Makes the next change a new one, whatever its input. */
export function forgetChange(): void {
  sessionStorage.removeItem(ITEM);
}

/** Calls a tool. A change that is the tab's latest, or that waits in the inbox, is not repeated. */
export async function send({ client, me }: Access, tool: ToolInfo, input: unknown): Promise<Sent> {
  if (tool.effect === "read") {
    const call = await client.tryCall(tool.name, input, { idempotencyKey: null });
    return { call, earlier: false };
  }
  const change = [me.id, tool.name, input];
  const latest = JSON.parse(sessionStorage.getItem(ITEM) ?? "{}");
  const earlier = sameJson(latest.change, change);
  if (!earlier) {
    // The Worker takes a new key for a new call, even while an identical one waits.
    for await (const call of paginate("calls", client.inbox)) {
      if (sameJson([call.owner, call.tool, call.input], change)) return { call, earlier: true };
    }
  }
  const idempotencyKey = earlier ? latest.idempotencyKey : randomId();
  sessionStorage.setItem(ITEM, JSON.stringify({ change, idempotencyKey }));
  const call = await client.tryCall(tool.name, input, { idempotencyKey });
  if (call.status === "error") forgetChange();
  return { call, earlier };
}
