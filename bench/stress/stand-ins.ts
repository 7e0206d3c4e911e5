// The counter and the model. Both are slow and unreliable on purpose.
import { setTimeout } from "node:timers/promises";
import { type Listener, listen } from "../harness/http.ts";
import { eventsOf, latestExchange, type Reply, stream } from "../harness/model.ts";
import { chance, count, type Receipt, record, someTool } from "./record.ts";

const WRITES_PER_RUN = 4;

const receipts = new Map<string, Receipt>();
const closed = new Set<string>();

/** The call's receipt. If it has none, an attempt that is still on its way will be declined. */
export function settle(callId: string): Receipt | null {
  if (!receipts.has(callId)) closed.add(callId);
  return receipts.get(callId) ?? null;
}

/** It applies a write as often as it is asked to: keeping that to once is Toolpost's job. */
export function startCounter(): Promise<Listener> {
  return listen(async (request, body, response) => {
    record.lastHeardAt = Date.now();
    const { op, callId } = JSON.parse(body);
    if (request.url === "/settle") return response.end(JSON.stringify(settle(callId)));
    await setTimeout(Math.random() * 20);
    if (closed.has(callId) || chance(0.01)) return response.end("null");
    const receipt = { callId, serial: record.effects.length };
    receipts.set(callId, receipt);
    record.effects.push({ op, ...receipt });
    await setTimeout(Math.random() * 20);
    if (!chance(0.01)) return response.end(JSON.stringify(receipt));
    count("answers that the counter dropped");
    return response.destroy();
  });
}

/** Asked the same turn again, it asks for the same writes, so a turn that is lost shows as a repeat. */
export function startFlakyModel(): Promise<Listener> {
  const cutCleanly = new Set<string>();
  return listen(async (_request, body, response) => {
    record.lastHeardAt = Date.now();
    const { said, results } = latestExchange(JSON.parse(body));
    // After a failed run, two inputs in a row arrive as one message.
    const runId = said.split(/\s/).at(-1);
    const calls = [0, 1].map((offset) => ({
      name: someTool(),
      input: { op: `${runId}/${results.length + offset}` },
    }));
    const reply: Reply =
      results.length < WRITES_PER_RUN ? { calls } : { words: ["Paid ", "for ", `${runId}.`] };
    const events = eventsOf(reply, body.length);
    const isFaulty = chance(0.15);
    if (isFaulty) count("model faults");
    if (isFaulty && chance(0.5)) return response.writeHead(chance(0.5) ? 429 : 503).end("{}");
    stream(response, events.slice(0, 2));
    await setTimeout(Math.random() * 50);
    if (!isFaulty) return stream(response, events.slice(2)).end();
    // A proxy may turn a cut into a clean end. Two of those in a row count as the answer, by design.
    const turn = `${runId}/${results.length}`;
    if (cutCleanly.has(turn) || chance(0.5)) return response.destroy();
    cutCleanly.add(turn);
    return response.end();
  });
}
