// The counter and the model. Both are slow and unreliable on purpose.
import { setTimeout } from "node:timers/promises";
import { type Listener, listen } from "../harness/http.ts";
import { eventsOf, latestExchange, type Reply, stream, tokensOf } from "../harness/model.ts";
import {
  askerIn,
  chance,
  count,
  isLost,
  type Receipt,
  random,
  record,
  someTool,
} from "./record.ts";

const WRITES_PER_RUN = 4;

/** Without a stated wait, a busy model is left alone for longer than the audit waits. */
const WAIT = { "retry-after-ms": "250" };

const receipts = new Map<string, Receipt>();
const closed = new Set<string>();

/** The call's receipt. If it has none, an attempt that is still on its way will be declined. */
export function settle(callId: string): Receipt | null {
  if (!receipts.has(callId)) closed.add(callId);
  return receipts.get(callId) ?? null;
}

/** It applies a write as often as it is asked to, and a save once for each call ID. */
export function startCounter(): Promise<Listener> {
  return listen(async (request, body, response) => {
    record.lastHeardAt = Date.now();
    if (request.url === "/budget") return response.end(JSON.stringify(record.probeTokens));
    const { op, callId } = JSON.parse(body);
    if (request.url === "/settle") return response.end(JSON.stringify(settle(callId)));
    await setTimeout(random() * 20);
    const saved = request.url === "/save" && receipts.get(callId);
    if (saved) return isLost(op) ? response.destroy() : response.end(JSON.stringify(saved));
    if (closed.has(callId) || chance(0.01)) return response.end("null");
    const receipt = { callId, serial: record.effects.length };
    receipts.set(callId, receipt);
    record.effects.push({ op, ...receipt });
    await setTimeout(random() * 20);
    if (!isLost(op) && !chance(0.01)) return response.end(JSON.stringify(receipt));
    count("answers that the counter dropped");
    return response.destroy();
  });
}

/** Asked the same turn again, it asks for the same writes, so a turn that is lost shows as a repeat. */
export function startFlakyModel(): Promise<Listener> {
  const cutCleanly = new Set<string>();
  return listen(async (request, body, response) => {
    record.lastHeardAt = Date.now();
    const { said, results } = latestExchange(JSON.parse(body));
    // After a failed run, two inputs in a row arrive as one message.
    const [runId = "", tool = ""] = said.split(/\s/).reverse();
    const calls = isLost(runId)
      ? [{ name: tool, input: { op: runId } }]
      : [0, 1].map((offset) => ({
          name: someTool(),
          input: { op: `${runId}/${results.length + offset}` },
        }));
    const isDone = said === "Hello." || results.length >= (isLost(runId) ? 1 : WRITES_PER_RUN);
    // An empty first answer is a failed attempt that still costs tokens.
    const isEmpty = results.length === 0 && chance(0.05);
    if (isEmpty) count("empty answers");
    const words = isEmpty ? [] : ["Paid ", "for ", `${runId}.`];
    const reply: Reply = isDone || isEmpty ? { words } : { calls };
    const events = eventsOf(reply, body.length);
    const isFaulty = !isEmpty && chance(0.15);
    if (isFaulty) count("model faults");
    const [inputTokens, outputTokens] = isFaulty ? [0, 0] : tokensOf(reply, body.length);
    const [, traceId = ""] = String(request.headers.traceparent).split("-");
    const { tenant } = askerIn(said);
    record.billed.push({ tenant, traceId, inputTokens, outputTokens, life: record.kills });
    if (isFaulty && chance(0.5)) return response.writeHead(chance(0.5) ? 429 : 503, WAIT).end("{}");
    stream(response, events.slice(0, 2));
    await setTimeout(random() * 50);
    if (!isFaulty) return stream(response, events.slice(2)).end();
    // A proxy may turn a cut into a clean end. Two of those in a row count as the answer, by design.
    const turn = `${runId}/${results.length}`;
    if (cutCleanly.has(turn) || chance(0.5)) return response.destroy();
    cutCleanly.add(turn);
    return response.end();
  });
}
