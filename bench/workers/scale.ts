// A Worker whose directory can be filled quickly, by the operation that the outbox uses.
import { createWorker, type Env, service, tool } from "toolpost";
import * as z from "zod";
import type { HistoryRow } from "../../src/directory/history.ts";
import { askDirectory } from "../../src/directory/object.ts";
import { SHARDS } from "../../src/objects/addresses.ts";
import { randomHex } from "../../src/util/hash.ts";
import { DAY_MS, isoTime } from "../../src/util/time.ts";

const refund = tool({
  description: "Refund an order.",
  input: z.object({ orderId: z.string() }),
  effect: "write",
  approval: true,
  run: () => "Refunded.",
});

const toolpost = createWorker({ services: [service("orders", { tools: { refund } })] });

export const { Session, Directory } = toolpost;

/** Over 30 days. One entry in ten has a run, and one in a hundred still waits, if any do. */
async function fill(
  env: Env,
  { tenant, entries, waits }: { tenant: string; entries: number; waits: boolean },
): Promise<void> {
  const all = Array.from({ length: entries }, (_, number) => number);
  for (const shard of SHARDS) {
    const log = randomHex(16);
    const numbers = all.filter(
      (number) => (number + Math.floor(number / 10)) % SHARDS.length === shard,
    );
    const history = numbers.map((number) =>
      entryOf(log, number, Date.now() - Math.ceil((number / entries) * 30 * DAY_MS)),
    );
    const every = (step: number): HistoryRow[] =>
      history.filter((_, index) => (numbers[index] as number) % step === 0);
    const tallies = [
      { agent: "clerk", runs: 1 },
      {
        agent: "clerk",
        model: "openai/gpt",
        runs: 1,
        inputTokens: 900,
        outputTokens: 80,
        usd: 0.002,
      },
      { tool: "orders.get", calls: 2, timed: 2, ms: 60 },
    ];
    await askDirectory(env, shard, "update", {
      log,
      tenant,
      owner: `jwt:${tenant}/user${shard}`,
      history,
      usage: every(10).map(({ at }) => ({ id: randomHex(16), at, changed: at, tallies })),
      calls: waits ? every(100).map((row) => ({ ...row, status: "pending", size: 100 })) : [],
    });
  }
}

function entryOf(log: string, number: number, at: number): HistoryRow {
  const decisions = [{ action: "approve", by: "manager", at: isoTime(at) }];
  const input = JSON.stringify({
    orderId: `A-${number}`,
    cents: 1250,
    reason: "It arrived broken.",
  });
  const json = JSON.stringify({ traceId: randomHex(16), endedAt: isoTime(at), decisions, input });
  const id = `call_${log}_${number.toString(36)}_${randomHex(6)}`;
  return { at, id, tool: "orders.refund", status: "ok", ms: 120, changed: at, json };
}

export default {
  async fetch(request: Request, env: Env, ctx: ExecutionContext): Promise<Response> {
    if (!request.url.endsWith("/fill")) return toolpost.fetch(request, env, ctx);
    await fill(env, await request.json());
    return Response.json({});
  },
};
