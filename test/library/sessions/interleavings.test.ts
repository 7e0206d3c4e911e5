// Random sequences of everything that can happen to a session, started without waiting for each other.
import * as fc from "fast-check";
import { scriptedModel, testWorker } from "toolpost/testing";
import { expect, test } from "vitest";
import * as z from "zod";
import { crashAt } from "../../../src/testing/crashes.ts";
import { interceptCommits } from "../../../src/testing/objects.ts";
import {
  agentOf,
  bank,
  expectPaired,
  inboxOf,
  inSession,
  outside,
  QUICK,
  read,
} from "../support.ts";

const small = fc.nat(2);
const action = fc.oneof(
  { weight: 5, arbitrary: fc.record({ kind: fc.constant("run"), n: fc.nat(11) }) },
  {
    weight: 3,
    arbitrary: fc.record({
      kind: fc.constant("call"),
      n: small,
      tool: fc.constantFrom("pay", "wire"),
      inSession: fc.boolean(),
    }),
  },
  {
    weight: 4,
    arbitrary: fc.record({
      kind: fc.constantFrom("approve", "approve", "reject", "resolve"),
      n: small,
    }),
  },
  {
    weight: 2,
    arbitrary: fc.record({ kind: fc.constantFrom("cancel", "reset", "deploy", "change") }),
  },
  {
    weight: 2,
    arbitrary: fc.record({
      kind: fc.constant("crash"),
      n: fc.integer({ min: 1, max: 8 }),
      when: fc.constantFrom("before", "after"),
    }),
  },
);
const plan = fc.array(fc.tuple(action, fc.nat(12)), { minLength: 12, maxLength: 25 });

function optionsFor(world, model, version) {
  // An effect is named by its call, and by the key that the caller chose for it.
  const run = async ({ id }, { callId }) => {
    await world.apply(callId);
    if (id.startsWith("key")) await world.apply(id);
    return id;
  };
  const input = z.object({ id: z.string().max(100 + version) });
  const service = bank(() => world, { pay: { run }, wire: { run, input } });
  return { services: [service], agents: [agentOf(service)], model, limits: QUICK };
}

test("whatever happens, no effect repeats, nothing acknowledged is lost, and all work ends or shows", async () => {
  const seen = new Set();
  const property = fc.asyncProperty(plan, async (steps) => {
    const world = outside();
    const model = scriptedModel([
      [
        ["bank.pay", { id: "p" }],
        ["bank.look", { id: "l" }],
        ["bank.wire", { id: "w" }],
      ],
      [["bank.pay", { id: "q" }]],
      "Done.",
      // For steered messages, and for outcomes that come late.
      ...Array(20).fill("Noted."),
    ]);
    let version = 0;
    const worker = await testWorker(optionsFor(world, model, version));
    const settled = new Map();
    const calls = new Set();
    const runs = new Set();
    /** The run that took each message, by the message's text. */
    const accepted = new Map();

    const note = ({ body }) => {
      if (body.callId) calls.add(body.callId);
      else if (body.runId && body.traceId) runs.add(body.runId);
      if (body.status !== "ok" && body.status !== "error") return;
      expect(settled.get(body.callId) ?? body.status).toBe(body.status);
      settled.set(body.callId, body.status);
    };
    const act = async ({ kind, n, tool, inSession, when }) => {
      if (kind === "run") {
        const [input, ifBusy] = [`Go ${n}.`, ["reject", "queue", "steer"][n % 3]];
        const request = { agent: "a", input, ifBusy, runId: `r${n}`, mode: "background" };
        const answer = await worker.api("sessions/s/runs", request);
        note(answer);
        if (answer.status !== 202) return;
        const { runId, status } = answer.body;
        expect(runId).toBe(accepted.get(input) ?? runId);
        accepted.set(input, runId);
        seen.add(runId === request.runId ? status : "steered");
      } else if (kind === "call") {
        const id = `key-${tool}-${n}-${inSession}`;
        note(
          await worker.api(
            `tools/bank.${tool}`,
            { id },
            { headers: { "idempotency-key": id, ...(inSession && { "x-session-id": "s" }) } },
          ),
        );
      } else if (kind === "cancel")
        await worker.api(`sessions/s/runs/${[...runs].at(-1)}/cancel`, {});
      else if (kind === "reset") await worker.api("sessions/s/reset", {});
      else if (kind === "crash") crashAt(n, when);
      else if (kind === "deploy") await worker.redeploy();
      else if (kind === "change") await worker.redeploy(optionsFor(world, model, ++version));
      else {
        const waiting = (await inboxOf(worker)) ?? [];
        const call = waiting[n % waiting.length];
        if (!call) return;
        // Only what is certain is resolved: an effect that the outside world has seen.
        if (kind !== "resolve") note(await worker.api(`calls/${call.callId}/${kind}`, {}));
        else if ((await world.counts())[call.callId])
          note(await worker.api(`calls/${call.callId}/resolve`, { status: "ok" }));
      }
    };

    const started = [];
    for (const [step, pauseMs] of steps) {
      started.push(act(step));
      await scheduler.wait(pauseMs);
    }
    await Promise.all(started);
    interceptCommits(undefined);

    // Storage is watched, not asked, so that only alarms can bring the work to rest.
    const busy = ({ sql }) =>
      sql.exec("SELECT 1 FROM sqlite_master WHERE name = 'agenda'").toArray().length &&
      sql.exec("SELECT count(*) AS n FROM agenda WHERE busy OR due < ?", Date.now() + 60_000).one()
        .n;
    await expect.poll(() => inSession("s", busy)).toBe(0);

    for (const runId of runs) {
      const run = await read(worker, `sessions/s/runs/${runId}`);
      expect(["completed", "cancelled", "waiting", "queued"]).toContain(run.status);
      seen.add(run.status);
      const { spans } = await read(worker, `sessions/s/runs/${runId}/trace`);
      for (const { attributes } of spans.filter(({ kind }) => kind === "tool"))
        calls.add(attributes["gen_ai.tool.call.id"]);
    }
    // Runs take their turns in order, and one is queued only behind one that waits.
    const { runs: all = [] } = await read(worker, "sessions/s/runs");
    const line = all.reverse().map(({ status }) => status[0].toUpperCase() + status[1]);
    expect(line.join("")).toMatch(/^(Co|Ca)*(Wa(Qu|Ca)*)?$/);
    const said = (messages) => messages.flatMap(({ content }) => /^Go \d+\.$/.exec(content) ?? []);
    const shown = new Set(model.requests.flatMap(({ messages }) => said(messages)));
    for (const [input, runId] of accepted) {
      const { status } = all.find((run) => run.runId === runId);
      if (status !== "cancelled") expect(shown.has(input)).toBe(status !== "queued");
    }
    for (const { messages } of model.requests) {
      expectPaired(messages);
      expect(said(messages)).toEqual([...new Set(said(messages))]);
    }
    expectPaired((await read(worker, "sessions/s/messages")).messages ?? [], { mayEndOpen: true });

    for (const callId of calls) {
      await expect
        .poll(async () => (await read(worker, `calls/${callId}`)).status)
        .toMatch(/ok|error|pending|unknown/);
      const call = await read(worker, `calls/${callId}`);
      const effects = (await world.counts())[callId] ?? 0;
      seen.add(call.status === "error" ? call.error.code : call.status);
      expect(call.status).toBe(settled.get(callId) ?? call.status);
      if (call.status === "pending" || call.status === "unknown") {
        await expect
          .poll(async () => (await inboxOf(worker)).map((each) => each.callId))
          .toContain(callId);
      }
      if (call.status !== "unknown" && call.tool !== "bank.look")
        expect(effects).toBe(call.status === "ok" ? 1 : 0);
    }
    expect(Math.max(0, ...Object.values(await world.counts()))).toBeLessThan(2);
  });
  await fc.assert(property, { seed: 20270102, numRuns: 40, endOnFailure: true });
  expect([...seen]).toEqual(
    expect.arrayContaining([
      "waiting",
      "cancelled",
      "queued",
      "steered",
      "ok",
      "pending",
      "unknown",
    ]),
  );
});
