// The person at a tenant's inbox.
import { setTimeout } from "node:timers/promises";
import type { CallDetail } from "../../src/api/types.ts";
import { API, readInbox, repeat, type Sent, send } from "../harness/http.ts";
import { noteUnlessCutOff } from "./clients.ts";
import {
  askerIn,
  chance,
  count,
  fault,
  isLeftWaiting,
  isLost,
  record,
  signedAs,
} from "./record.ts";
import { settle } from "./stand-ins.ts";

export async function keepDeciding(
  origin: string,
  tenant: string,
  stop: AbortSignal,
): Promise<void> {
  const signed = signedAs(`${tenant}-boss`);
  while (!stop.aborted) {
    const inbox = (await readInbox(origin, signed).catch(noteUnlessCutOff)) ?? [];
    for (const call of inbox.filter(
      ({ input }) => askerIn(JSON.stringify(input)).tenant !== tenant,
    )) {
      fault(`The inbox of ${tenant} has another tenant's call`, call);
    }
    const calls = inbox.filter(
      ({ callId, input }) => !isLeftWaiting(callId) && !isLost((input as { op: string }).op),
    );
    await repeat(calls.length, 32, async (index) => {
      // Now and then two people decide the same call at once.
      const people = chance(0.1) ? [1, 2] : [1];
      const call = calls[index] as CallDetail;
      await Promise.all(people.map(() => decide(origin, call, signed).catch(noteUnlessCutOff)));
    });
    await setTimeout(200);
  }
}

async function decide(origin: string, call: CallDetail, signed: Sent): Promise<void> {
  const [action, body] = decisionOn(call);
  const { status, text } = await send(
    `${origin}${API}/calls/${call.callId}/${action}`,
    body,
    signed,
  );
  // A 409 says that something else settled the call first.
  if (status === 409) return;
  if (status !== 200) throw new Error(`${action} answered ${status}: ${text}`);
  count("decisions");
  record.told.push(JSON.parse(text));
}

function decisionOn({ callId, status }: CallDetail): [action: string, body: object] {
  if (status === "pending") return [chance(0.9) ? "approve" : "reject", {}];
  const output = settle(callId);
  return ["resolve", output ? { status: "ok", output } : { status: "error", error: "Not paid." }];
}
