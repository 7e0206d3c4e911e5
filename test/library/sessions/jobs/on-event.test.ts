import { scriptedModel, testWorker } from "toolpost/testing";
import { expect, test } from "vitest";
import { as, shop } from "../../directory/support.ts";
import { crash, gateOfTest, withTools } from "../../support.ts";

const model = () => scriptedModel([[["s.refund", { cents: 5 }]], "Done."]);
const story = (events) => events.map(({ type, call, run }) => `${type} ${(call ?? run).status}`);

const STORY = [
  "call.waiting pending",
  "call.decided running",
  "call.ended ok",
  "run.ended completed",
];

test("onEvent hears each event once and in order, across a wait", async () => {
  const events = [];
  const worker = await testWorker(
    shop({ model: model(), hooks: { onEvent: (event) => events.push(event) } }),
  );
  const { waitingOn, runId } = await as(worker, "ann").run("s");
  await expect.poll(() => story(events)).toEqual(STORY.slice(0, 1));
  await expect.poll(() => as(worker).history()).toHaveLength(1);
  await as(worker, "boss").send(`calls/${waitingOn[0]}/approve`, {});
  await expect.poll(() => story(events)).toEqual(STORY);
  expect(new Set(events.map(({ id }) => id)).size).toBe(4);
  expect(events[1]).toMatchObject({
    owner: "ann",
    tenant: "acme",
    call: { callId: waitingOn[0], input: { cents: 5 }, decision: { by: "boss" } },
  });
  expect(events[3].run).toMatchObject({ runId, text: "Done." });
});

test("a hook that is down holds up nothing, and later hears every event as it was", async () => {
  const tried = [];
  const events = [];
  const down = (event) => Promise.reject(new Error(`Down at ${tried.push(event)}.`));
  const worker = await testWorker(shop({ model: model(), hooks: { onEvent: down } }));
  const admin = as(worker);
  const { waitingOn, runId } = await admin.run("s");
  await admin.send(`calls/${waitingOn[0]}/approve`, {});
  await expect
    .poll(async () => (await admin.send(`sessions/s/runs/${runId}`)).status)
    .toBe("completed");
  await expect.poll(() => tried.length).toBeGreaterThan(1);

  await worker.redeploy({ hooks: { onEvent: (event) => events.push(event) } });
  await expect.poll(() => story(events)).toEqual(STORY);
  expect(events[0]).toEqual(tried[0]);
});

test("a direct call has events too, and a repeat of it has none", async () => {
  const events = [];
  const worker = await testWorker(shop({ hooks: { onEvent: (event) => events.push(event) } }));
  const admin = as(worker);
  const { callId } = await admin.call("lose");
  await admin.call("lose");
  await admin.send(`calls/${callId}/resolve`, { status: "error" });
  await expect
    .poll(() => story(events))
    .toEqual(["call.waiting unknown", "call.decided unknown", "call.ended error"]);
});

test("a session is not deleted until the hook has heard of it", async () => {
  const events = [];
  const down = () => Promise.reject(new Error("Down."));
  const limits = { retryDelayMs: 600_000, recoveryMs: 600_000 };
  const worker = await testWorker(shop({ hooks: { onEvent: down }, limits }));
  await as(worker).call("pay", {}, "s");
  await expect(worker.client.session("s").delete()).rejects.toThrow("has not yet heard");
  await worker.redeploy({ hooks: { onEvent: (event) => events.push(event) } });
  await worker.client.session("s").delete();
  expect(story(events)).toEqual(["call.ended ok"]);
});

test("nor is a write whose caller hung up, which stays on the agenda for its claims too", async () => {
  const gate = gateOfTest();
  const limits = { retryDelayMs: 600_000, recoveryMs: 600_000 };
  const hooks = { onEvent: crash };
  const worker = await testWorker(
    withTools({ pay: { effect: "write", run: gate.pass } }, { hooks, limits }),
  );
  const connection = new AbortController();
  const answer = worker.fetch("/agents/api/v1/tools/s.pay", {
    method: "POST",
    headers: { authorization: `Bearer ${worker.key}` },
    signal: connection.signal,
  });
  await gate.reached();
  connection.abort();
  await expect.poll(async () => (await worker.rawStorage()).join()).toContain("call.left");
  gate.open();
  const { callId } = await (await answer).json();
  await expect(worker.client.deleteCall(callId)).rejects.toThrow("has not yet heard");

  const events = [];
  await worker.redeploy({ hooks: { onEvent: (event) => events.push(event) } });
  await worker.client.deleteCall(callId);
  expect(story(events)).toEqual(["call.ended ok"]);
});
