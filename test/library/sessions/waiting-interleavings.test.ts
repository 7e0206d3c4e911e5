// Random sequences of all that can happen to a run whose calls wait for a child, a callback and its
// owner, started without waiting for each other.
import * as fc from "fast-check";
import { agent, askUser, later, service, tool } from "toolpost";
import { scriptedModel, testWorker } from "toolpost/testing";
import { expect, test } from "vitest";
import { crashAt } from "../../../src/testing/crashes.ts";
import { interceptCommits } from "../../../src/testing/objects.ts";
import { expectPaired, inboxOf, QUICK, RUN, read, startRun } from "../support.ts";

const STATUSES = ["pending", "input_required", "deferred", "unknown"];

const action = fc.oneof(
  { weight: 6, arbitrary: fc.constantFrom("callback", "approve", "answer") },
  { weight: 2, arbitrary: fc.constantFrom("reject", "cancelCall", "cancelRun", "steer") },
  { weight: 4, arbitrary: fc.constantFrom("deploy", "before", "after") },
);
const plan = fc.array(fc.tuple(action, fc.nat(7), fc.nat(15)), { minLength: 5, maxLength: 12 });

function optionsFor(counts, urls) {
  const change = (fields) => tool({ description: "A change.", effect: "write", ...fields });
  async function pay(_, { callId }) {
    counts[callId] = (counts[callId] ?? 0) + 1;
    await scheduler.wait(1);
  }
  async function render(_, { callId, callbackUrl }) {
    urls.set(callId, callbackUrl);
    await pay(_, { callId });
    return later();
  }
  const work = service("work", {
    tools: {
      wire: change({ approval: true, run: pay }),
      confirm: change({ approval: "owner", run: pay }),
      render: change({ deferred: { onCallback: (request) => request.json() }, run: render }),
    },
  });
  const defined = (name, tools) => agent(name, { instructions: name, model: "test/model", tools });
  const a = defined("a", [work, askUser, defined("child", [work])]);
  const turns = {
    a: [["agent.child", { input: "Go." }], ["work.render"], ["ask.user", { question: "Sure?" }]],
    child: [["work.wire"], ["work.confirm"], ["work.render", { n: 2 }]],
  };
  const model = scriptedModel(({ instructions, messages }) =>
    messages.length === 1 ? turns[instructions] : "Done.",
  );
  return { agents: [a], model, limits: QUICK };
}

test("whatever happens, nothing is begun twice, and all that waits can be seen and brought to its end", async () => {
  const seen = new Set();
  const property = fc.asyncProperty(plan, async (steps) => {
    const [counts, urls] = [{}, new Map()];
    const options = optionsFor(counts, urls);
    const worker = await testWorker(options);
    const list = async (statuses) =>
      (await Promise.all(statuses.map((one) => inboxOf(worker, `?status=${one}`)))).flat();
    const callBack = (url) => url && worker.fetch(url, { method: "POST", body: "1" });
    const decide = (call, verb, body = {}) =>
      call && worker.api(`calls/${call.callId}/${verb}`, body);
    const pick = async (statuses, n) => list(statuses).then((calls) => calls[n % calls.length]);
    const act = {
      callback: (n) => callBack([...urls.values()][n % urls.size]),
      approve: async (n) => decide(await pick(["pending"], n), "approve"),
      reject: async (n) => decide(await pick(["pending", "input_required"], n), "reject"),
      answer: async (n) => decide(await pick(["input_required"], n), "answer", { answer: "Yes." }),
      cancelCall: async (n) => decide(await pick(STATUSES, n), "cancel"),
      cancelRun: () => worker.api(`${RUN}/cancel`, {}),
      steer: (n) => startRun(worker, { runId: `m${n}`, ifBusy: "steer", mode: "background" }),
      deploy: () => worker.redeploy(),
      before: (n) => crashAt(n + 1, "before"),
      after: (n) => crashAt(n + 1, "after"),
    };

    await startRun(worker, { mode: "background" });
    const started = [];
    for (const [kind, n, pauseMs] of steps) {
      started.push(act[kind](n));
      await scheduler.wait(pauseMs);
    }
    await Promise.all(started);
    interceptCommits(undefined);

    // An operator ends what is left, knowing only the lists and the outside world.
    const callIds = new Set();
    await expect
      .poll(async () => {
        const waiting = await list(STATUSES);
        for (const call of waiting.filter(({ child }) => !child)) {
          seen.add(call.status);
          if (urls.has(call.callId)) await callBack(urls.get(call.callId));
          else if (call.status === "pending") await decide(call, "approve");
          else if (call.request) await decide(call, "answer", { answer: "Yes." });
          else {
            const status = counts[call.callId] ? "ok" : "error";
            await decide(call, "resolve", { status });
          }
        }
        const open = waiting.map(({ tool, status }) => `${tool} is ${status}`);
        for (const sessionId of ["s", ...callIds]) {
          const { runs = [] } = await read(worker, `sessions/${sessionId}/runs`);
          open.push(...runs.map(({ status }) => status).filter((one) => /ing$/.test(one)));
          const { messages = [] } = await read(worker, `sessions/${sessionId}/messages`);
          for (const { callId } of messages.flatMap(({ toolCalls }) => toolCalls ?? [])) {
            if (!callIds.has(callId)) open.push("a call that is new");
            callIds.add(callId);
            const { status } = await read(worker, `calls/${callId}`);
            if (status !== "ok" && status !== "error") open.push(status);
          }
        }
        return open;
      })
      .toEqual([]);

    for (const callId of new Set([...callIds, ...Object.keys(counts)])) {
      const { tool, status, child, error } = await read(worker, `calls/${callId}`);
      seen.add(error?.code ?? status);
      if (child)
        expect((await read(worker, `sessions/${child.sessionId}/runs`)).runs).toHaveLength(1);
      if (tool.startsWith("work.")) expect(counts[callId] ?? 0).toBe(status === "ok" ? 1 : 0);
    }
    for (const request of options.model.requests) expectPaired(request.messages);
  });
  await fc.assert(property, { seed: 20270102, numRuns: 20, endOnFailure: true });
  expect([...seen]).toEqual(expect.arrayContaining([...STATUSES, "ok", "cancelled"]));
}, 120_000);
