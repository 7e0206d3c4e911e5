import { scriptedModel, testWorker } from "toolpost/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { Hold, hasRoom } from "../../../src/room/room.ts";
import { BASE, bearer } from "../auth/fixtures.ts";
import { crash, gateOfTest, RUN, read, startRun, statusOf, withTools } from "../support.ts";

const MiB = 1024 * 1024;
const LARGE = { text: "x".repeat(MiB) };

/** Stops holds from lapsing, as they would in a stall. */
function keepHolds() {
  const sweep = vi.spyOn(Hold, "sweep").mockImplementation(() => {});
  onTestFinished(() => sweep.mockRestore());
}

/** Stands for other work that has filled these stages. Returns what ends it. */
function fill(...stages) {
  const holds = stages.map((stage) => new Hold(stage, 40 * MiB));
  const free = () => holds.forEach((hold) => void hold.release());
  keepHolds();
  onTestFinished(free);
  return free;
}

/** Makes the clock run ten times as fast, for the sake of waits and leases that take seconds. */
function hurry() {
  const [now, start] = [Date.now, Date.now()];
  const clock = vi.spyOn(Date, "now").mockImplementation(() => start + (now() - start) * 10);
  onTestFinished(() => clock.mockRestore());
}

const isEmpty = (stage) => hasRoom(stage, 1024 * MiB);
const stillWaits = (work) =>
  Promise.race([work.then(() => false), scheduler.wait(200).then(() => true)]);

test.each(["upload", "body", "argument", "job"])(
  "a large write waits for room for its %s, and small ones pass it",
  async (stage) => {
    const run = vi.fn();
    const { api } = await testWorker(withTools({ pay: { effect: "write", run } }));
    const free = fill(stage);
    const large = api("tools/s.pay", LARGE);
    expect((await api("tools/s.pay", {})).status).toBe(200);
    expect(await stillWaits(large)).toBe(true);
    expect(run).toHaveBeenCalledOnce();
    free();
    expect((await large).status).toBe(200);
  },
);

test("work that finds no room gets 503 on every route, and nothing has begun", async () => {
  const run = vi.fn();
  const model = scriptedModel(["Done."]);
  const worker = await testWorker(withTools({ pay: { effect: "write", run } }, { model }));
  const free = fill("job");
  hurry();
  const rpc = (method, params) => ({ jsonrpc: "2.0", id: 1, method, params });
  const post = (path, body) =>
    worker.fetch(path, { method: "POST", headers: bearer(worker.key), body: JSON.stringify(body) });
  const messages = [{ role: "user", content: LARGE.text }];
  const answers = await Promise.all([
    post(`${BASE}/tools/s.pay`, LARGE),
    post(`${BASE}/execute`, rpc("s.pay", LARGE)),
    post(`${BASE}/sessions/s/runs`, { agent: "a", input: LARGE.text }),
    post(`${BASE}/chat/completions`, { model: "a", messages }),
    post("/mcp", rpc("tools/call", { name: "s_pay", arguments: LARGE })),
  ]);
  expect((await answers.pop().json()).result.content[0].text).toMatch(/^busy: /);
  for (const answer of answers) {
    expect([answer.status, answer.headers.get("retry-after")]).toEqual([503, "2"]);
    expect((await answer.json()).error.code).toBe("busy");
  }
  free();
  expect([run.mock.calls, model.requests]).toEqual([[], []]);
  expect((await worker.api("sessions/s")).status).toBe(404);
});

test("a crowd of requests past the room is refused at once", async () => {
  const { api } = await testWorker({});
  const crowd = Array.from({ length: 1536 }, () => new Hold("request", 16 * 1024));
  const { status } = await api("me");
  for (const hold of crowd) hold.release();
  expect([status, (await api("me")).status]).toEqual([503, 200]);
});

test.each(["reply", "answer"])("a change is made once, though its %s must wait", async (stage) => {
  const run = vi.fn(() => LARGE);
  const { api } = await testWorker(withTools({ pay: { effect: "write", run } }));
  const free = fill(stage);
  const answer = api("tools/s.pay", {});
  await expect.poll(() => run).toHaveBeenCalled();
  expect(await stillWaits(answer)).toBe(true);
  free();
  expect((await answer).body).toMatchObject({ status: "ok", output: LARGE });
  expect(run).toHaveBeenCalledOnce();
});

test("a change in a batch is ok even if its output finds no room", async () => {
  const { api } = await testWorker(withTools({ pay: { effect: "write", run: () => LARGE } }));
  fill("results");
  const [{ result }] = (await api("execute", [{ jsonrpc: "2.0", id: 1, method: "s.pay" }])).body;
  expect(result).toMatchObject({ status: "ok", outputError: { code: "busy" } });
  expect((await api(`calls/${result.callId}`)).body.output).toEqual(LARGE);
});

test("a run waits for room to ask its model, and can be cancelled meanwhile", async () => {
  const model = scriptedModel(() => "Done.");
  const worker = await testWorker(withTools({}, { model }));
  const free = fill("turn");
  const input = "x".repeat(200_000);
  const [first, second] = [startRun(worker, { input }), worker.api("runs", { agent: "a", input })];
  await statusOf(worker, RUN).toBe("running");
  await worker.api(`${RUN}/cancel`, {});
  expect([(await first).status, model.requests]).toEqual(["cancelled", []]);
  free();
  expect((await second).body.status).toBe("completed");
  expect(model.requests).toHaveLength(1);
});

test("work that an alarm wakes is put off until there is room", async () => {
  const reconcile = vi.fn(() => ({ status: "done", output: 1 }));
  const gate = gateOfTest();
  const tools = { pay: { effect: "write", run: () => gate.pass().then(crash), reconcile } };
  const worker = await testWorker(withTools(tools, { limits: { reconcileDelayMs: 300 } }));
  const answer = worker.api("tools/s.pay", LARGE);
  await gate.reached();
  const free = fill("job");
  gate.open();
  const { callId } = (await answer).body;
  await scheduler.wait(600);
  expect(reconcile).not.toHaveBeenCalled();
  free();
  await expect.poll(() => reconcile).toHaveBeenCalled();
  await statusOf(worker, `calls/${callId}`).toBe("ok");
});

test("a large call can wait for a small one that it makes", async () => {
  const outer = async () => (await worker.api("tools/s.inner", {})).body.output;
  const tools = {
    outer: { effect: "write", run: outer },
    inner: { effect: "write", run: () => 1 },
  };
  const worker = await testWorker(withTools(tools));
  const largerThanItsShare = { rows: Array.from({ length: 3000 }, () => ({ 999: 0 })) };
  expect((await worker.api("tools/s.outer", largerThanItsShare)).body.output).toBe(1);
});

test("a call that fills the room can look at the waiting one that it repeats", async () => {
  const { api } = await testWorker(
    withTools({ pay: { effect: "write", approval: true, run() {} } }),
  );
  const input = { rows: Array.from({ length: 2000 }, () => ({ 999: 0 })) };
  const first = (await api("tools/s.pay", input)).body;
  expect((await api("tools/s.pay", input)).body).toMatchObject({
    callId: first.callId,
    status: "pending",
  });
});

test("a waiting call can be read when there is no room, and its approval waits", async () => {
  const run = vi.fn();
  const { api } = await testWorker(withTools({ pay: { effect: "write", approval: true, run } }));
  const { callId } = (await api("tools/s.pay", LARGE)).body;
  await expect.poll(async () => (await api("calls")).body.calls).toHaveLength(1);
  const free = fill("job");
  expect((await api(`calls/${callId}`)).body.status).toBe("pending");
  const approval = api(`calls/${callId}/approve`, {});
  expect([await stillWaits(approval), run.mock.calls]).toEqual([true, []]);
  free();
  expect((await approval).body.status).toBe("ok");
});

describe("room is given back", () => {
  const context = "x".repeat(3 * MiB);

  test("by an object that is reset", async () => {
    const gate = gateOfTest();
    const worker = await testWorker(withTools({ pay: { effect: "write", run: gate.pass } }));
    const answer = worker.api("tools/s.pay", { context });
    await gate.reached();
    expect(isEmpty("job")).toBe(false);
    await worker.redeploy();
    await answer;
    hurry();
    await expect.poll(() => isEmpty("argument") && isEmpty("job")).toBe(true);
  });

  test("when a stream of a large run ends", async () => {
    const gate = gateOfTest();
    const model = scriptedModel(() => gate.pass().then(() => "Done."));
    const worker = await testWorker(withTools({}, { model }));
    const events = startRun(worker, { context, mode: "stream" });
    await gate.reached();
    expect([isEmpty("body"), isEmpty("job")]).toEqual([false, false]);
    keepHolds();
    gate.open();
    expect(await events).toContain('"status":"completed"');
    await expect.poll(() => isEmpty("body") && isEmpty("job")).toBe(true);
    expect((await read(worker, RUN)).status).toBe("completed");
  });
});

test("a body or an output that would be too large once parsed is refused", async () => {
  const rows = Array(100).fill({ 999: 0 });
  const tools = { give: { run: () => rows } };
  const { api } = await testWorker(withTools(tools, { limits: { parsedBytes: 100_000 } }));
  const { status, body } = await api("tools/s.give", { rows });
  expect([status, body.error.message]).toEqual([413, expect.stringContaining("100000 bytes")]);
  expect((await api("tools/s.give", {})).body.error.code).toBe("output_too_large");
});
