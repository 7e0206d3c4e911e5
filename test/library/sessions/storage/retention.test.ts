import { scriptedModel, testWorker } from "toolpost/testing";
import { describe, expect, test } from "vitest";
import { apiKeys, keyOf } from "../../auth/fixtures.ts";
import {
  crash,
  dumpSession,
  dumpTables,
  gateOfTest,
  inLogOf,
  inSession,
  read,
  startRun,
  withTools,
} from "../../support.ts";

const days = (ms) => ({ days: ms / (24 * 60 * 60 * 1000) });

describe("retention", () => {
  async function erasedWhileItsHandlerRuns(run) {
    const worker = await testWorker(
      withTools({ pay: { effect: "write", timeout: 20, run } }, { retention: days(500) }),
    );
    const { callId } = (await worker.api("tools/s.pay", {})).body;
    await worker.api(`calls/${callId}/resolve`, { status: "ok" });
    const events = async () => (await inLogOf(callId, dumpTables)).events;
    await expect.poll(events).toEqual([]);
    return { worker, callId };
  }

  test("a deploy does not erase a session whose oldest call has just been settled", async () => {
    const pay = { effect: "write", run: ({ id }) => id ?? crash() };
    const options = { retention: days(1000) };
    const worker = await testWorker(withTools({ pay }, options));
    const inSession = { headers: { "x-session-id": "s" } };
    const { callId } = (await worker.api("tools/s.pay", {}, inSession)).body;
    await worker.api("tools/s.pay", { id: 1 }, inSession);
    await scheduler.wait(1100);
    const settledAt = Date.now();
    await worker.api(`calls/${callId}/resolve`, { status: "ok" });
    await worker.redeploy(withTools({ pay, added: pay }, options));
    await read(worker, "tools");
    await expect.poll(async () => (await worker.api(`calls/${callId}`)).status).toBe(404);
    expect(Date.now() - settledAt).toBeGreaterThanOrEqual(1000);
  });

  test("a result that comes after its call was erased leaves no row and no alarm", async () => {
    const gate = gateOfTest();
    const { callId } = await erasedWhileItsHandlerRuns(gate.pass);
    gate.open();
    await scheduler.wait(100);
    await expect.poll(() => inLogOf(callId, dumpTables)).toMatchObject({ events: [], agenda: [] });
  });

  test("a result that comes after its call was erased does not spoil the next call", async () => {
    const [first, next] = [gateOfTest(), gateOfTest()];
    const { worker } = await erasedWhileItsHandlerRuns(() => (first.waiting ? next : first).pass());
    const { callId } = (await worker.api("tools/s.pay", {})).body;
    first.open();
    await scheduler.wait(100);
    await worker.redeploy();
    expect((await worker.api(`calls/${callId}`)).body).toMatchObject({ status: "unknown" });
  });

  test("a deploy that switches it on erases the sessions from before, though nobody opens them", async () => {
    const worker = await testWorker(withTools({}, { model: scriptedModel(["Done."]) }));
    await startRun(worker);
    await expect.poll(() => inSession("s", (storage) => storage.getAlarm())).toBeNull();
    await worker.redeploy({ retention: days(50) });
    await read(worker, "me");
    await expect.poll(async () => Object.keys(await dumpSession("s"))).toEqual([]);
  });
});

test("retention reaches the older direct calls of owners who are known or seen again", async () => {
  const identify = (request) => ({ id: request.headers.get("x-user"), grants: ["*"] });
  const tools = { pay: { effect: "write", run: () => 1 }, ask: { approval: true, run: () => 1 } };
  const env = { API_KEYS: apiKeys({ ci: ["*"] }) };
  const worker = await testWorker(withTools(tools, { auth: identify, env }));
  const as = (user, headers) => ({ key: "none", headers: { "x-user": user, ...headers } });
  const call = async (tool, options) =>
    (await worker.api(`tools/s.${tool}`, {}, options)).body.callId;
  const isStored = async (callId) =>
    JSON.stringify((await inLogOf(callId, dumpTables)).events).includes(callId);

  await call("pay", as("with-session", { "x-session-id": "s" }));
  const known = [await call("pay", { key: keyOf("ci") }), await call("pay", as("with-session"))];
  const [away, waiting] = [await call("pay", as("away")), await call("ask")];
  await expect
    .poll(async () => (await read(worker, "sessions?owner=custom:with-session")).sessions)
    .toHaveLength(1);
  await worker.redeploy({ retention: days(50) });
  await read(worker, "me");
  for (const callId of known) await expect.poll(() => isStored(callId)).toBe(false);
  expect([await isStored(away), await isStored(waiting)]).toEqual([true, true]);
  await worker.api("me", undefined, as("away"));
  await expect.poll(() => isStored(away)).toBe(false);
});
