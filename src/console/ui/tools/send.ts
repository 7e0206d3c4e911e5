import { retryKey } from "../../../client/calls.ts";
import type { Call, ToolInfo } from "../../../client/index.ts";
import { canonicalJson } from "../../../util/json.ts";
import type { Access } from "../context.ts";

/** The key of each change that this tab has sent and had no answer to. They outlive a reload. */
const ITEM = "toolpost.unanswered";

export function forgetUnanswered(): void {
  sessionStorage.removeItem(ITEM);
}

/** Calls a tool. A change whose answer was lost goes out with its first key, so it is one call. */
export async function send({ client, me }: Access, tool: ToolInfo, input: unknown): Promise<Call> {
  if (tool.effect === "read") return client.tryCall(tool.name, input, { idempotencyKey: null });
  const change = canonicalJson([me.id, tool.name, input]);
  const unanswered = (): Record<string, string> => JSON.parse(sessionStorage.getItem(ITEM) ?? "{}");
  const remember = (key: string | undefined): void =>
    sessionStorage.setItem(ITEM, JSON.stringify({ ...unanswered(), [change]: key }));

  const idempotencyKey = unanswered()[change] ?? retryKey();
  remember(idempotencyKey);
  const call = await client.tryCall(tool.name, input, { idempotencyKey }).catch((error) => {
    if (error.code !== "already_made") throw error;
    return error.call as Call;
  });
  remember(undefined);
  return call;
}
