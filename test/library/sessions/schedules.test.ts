import { runDurableObjectAlarm } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { agent } from "toolpost";
import { forEachCrash, scriptedModel, testWorker } from "toolpost/testing";
import { afterEach, expect, test, vi } from "vitest";
import { sessionLog } from "../../../src/objects/addresses.ts";
import { apiKeys, keyOf } from "../auth/fixtures.ts";
import { dumpSession, inSession, read, withTools } from "../support.ts";

const model = scriptedModel(({ messages }) => {
  const { content } = messages.at(-1);
  return content === "Wire" ? [["s.wire"]] : `Did ${content}`;
});
const options = (more) =>
  withTools({ wire: { effect: "write", approval: true, run: () => "sent" } }, { model, ...more });

const add = (worker, fields, key) =>
  worker.api("sessions/s/schedules", { agent: "a", input: "Check", ...fields }, { key });
const runsOf = async (worker, query = "") =>
  (await read(worker, `sessions/s/runs${query}`)).runs.toReversed();
const statuses = (worker) =>
  expect.poll(async () => (await runsOf(worker)).map(({ status }) => status));
const nextTimes = async (worker) =>
  (await read(worker, "sessions/s/schedules")).schedules.map(({ nextAt }) => nextAt);

/** Sets the clock, in a year whose alarms never ring by themselves. */
const setClock = (time) => vi.spyOn(Date, "now").mockReturnValue(Date.parse(time));
afterEach(() => vi.restoreAllMocks());

/** One alarm takes up only so many entries, and jobs that are still sending have some. */
const atRest = () =>
  expect
    .poll(() => inSession("s", ({ sql }) => sql.exec("SELECT 1 FROM agenda WHERE busy").toArray()))
    .toEqual([]);

function ring(time, owner = "admin") {
  setClock(time);
  return runDurableObjectAlarm(env.SESSIONS.getByName(sessionLog(owner, "s")));
}

test("a schedule for one time makes its session, fires by itself, and is gone", async () => {
  const worker = await testWorker(options());
  const session = worker.client.session("s");
  // The alarm is long overdue once the clock is put right.
  setClock("2020-01-01T00:00:00Z");
  const request = {
    agent: "a",
    input: "Check",
    at: "2020-01-01T02:00:00+01:00",
    scheduleId: "日本",
  };
  const made = await session.schedule(request);
  expect(made).toMatchObject({ scheduleId: "日本", nextAt: "2020-01-01T01:00:00.000Z" });
  expect(await session.schedule(request)).toEqual(made);
  await expect(session.schedule({ ...request, input: "Else" })).rejects.toMatchObject({
    status: 422,
  });
  expect(await session.schedules()).toEqual({ schedules: [made] });
  expect(await read(worker, "sessions/s/schedules/日本")).toEqual(made);
  expect((await worker.client.sessions()).sessions).toMatchObject([await session.read()]);
  expect(await session.messages()).toEqual({ messages: [] });
  vi.restoreAllMocks();
  await expect
    .poll(() => runsOf(worker))
    .toMatchObject([{ text: "Did Check", status: "completed" }]);
  expect(await nextTimes(worker)).toEqual([]);
});

test.each([
  ["30 2 * * *", "2099-03-07T00:00:00Z", ["03-07T07:30", "03-08T07:00", "03-09T06:30"]],
  ["30 1 * * *", "2099-10-31T00:00:00Z", ["10-31T05:30", "11-01T05:30", "11-02T06:30"]],
])("%s fires once a day across a change of the clocks", async (cron, from, times) => {
  const worker = await testWorker(options());
  setClock(from);
  await add(worker, { cron, zone: "America/New_York" });
  for (const [index, time] of times.entries()) {
    expect(await nextTimes(worker)).toEqual([`2099-${time}:00.000Z`]);
    await ring(`2099-${time}:00Z`);
    await statuses(worker).toEqual(Array(index + 1).fill("completed"));
  }
});

test("missed firings count as one, and one is skipped while the last is still queued", async () => {
  const worker = await testWorker(options());
  const session = worker.client.session("s");
  setClock("2099-01-01T00:00:30Z");
  const { scheduleId } = (await add(worker, { cron: " @Hourly\r\n" })).body;
  await ring("2099-01-03T07:30:00Z");
  await statuses(worker).toEqual(["completed"]);
  expect(await nextTimes(worker)).toEqual(["2099-01-03T08:00:00.000Z"]);

  await worker.api("sessions/s/runs", { agent: "a", input: "Wire", runId: "w" });
  await ring("2099-01-03T08:00:00Z");
  await ring("2099-01-03T09:00:00Z");
  await statuses(worker).toEqual(["completed", "waiting", "queued"]);
  expect((await session.schedules()).schedules).toMatchObject([
    { nextAt: "2099-01-03T10:00:00.000Z", lastRunId: (await runsOf(worker))[2].runId },
  ]);
  await session.reset();
  await ring("2099-01-03T10:00:00Z");
  await statuses(worker).toEqual(["completed", "cancelled", "cancelled", "completed"]);

  await session.unschedule(scheduleId);
  await expect(session.unschedule(scheduleId)).rejects.toMatchObject({ status: 404 });
  await expect.poll(() => inSession("s", (storage) => storage.getAlarm())).toBe(null);
});

test("a firing that meets a full queue is put off, not lost", async () => {
  const worker = await testWorker(options());
  setClock("2099-01-01T00:00:00Z");
  await add(worker, { at: "2099-01-01T02:00", zone: "europe/berlin" });
  await worker.api("sessions/s/runs", { agent: "a", input: "Wire" });
  const queued = { agent: "a", input: "More", ifBusy: "queue" };
  await Promise.all(Array.from({ length: 20 }, () => worker.api("sessions/s/runs", queued)));
  await atRest();
  await ring("2099-01-01T01:00:00Z");
  expect(await runsOf(worker)).toHaveLength(21);
  await worker.api("sessions/s/reset", {});
  await atRest();
  await ring("2099-01-01T01:01:00Z");
  await expect.poll(async () => (await runsOf(worker)).at(-1).text).toBe("Did Check");
});

test("a schedule whose owner has lost the grant ends, and its last run says why", async () => {
  const worker = await testWorker(options({ env: { API_KEYS: apiKeys({ ann: ["run:a"] }) } }));
  setClock("2099-01-01T00:00:00Z");
  await add(worker, { cron: "* * * * *" }, keyOf("ann"));
  await worker.redeploy({ env: { API_KEYS: apiKeys({ ann: ["run:b"] }) } });
  const asked = model.requests.length;
  await ring("2099-01-01T00:01:00Z", "ann");
  expect(await runsOf(worker, "?owner=ann")).toMatchObject([
    { error: { code: "binding_changed" } },
  ]);
  expect(await read(worker, "sessions/s/schedules?owner=ann")).toEqual({ schedules: [] });
  expect(model.requests).toHaveLength(asked);
});

test("retention spares a session with a schedule, and deleting the session ends it", async () => {
  const worker = await testWorker(options({ retention: { days: 1 } }));
  setClock("2099-01-01T00:00:00Z");
  await add(worker, { cron: "0 0 1 * *" });
  await worker.api("sessions/s/runs", { agent: "a", input: "Hello" });
  await atRest();
  await ring("2099-01-20T00:00:00Z");
  expect(await nextTimes(worker)).toEqual(["2099-02-01T00:00:00.000Z"]);
  for (let round = 0; round < 2; round++) {
    await worker.client.session("s").delete();
    expect([await dumpSession("s"), await ring("2099-03-01T00:00:00Z")]).toEqual([{}, false]);
    expect(await read(worker, "sessions")).toEqual({ sessions: [] });
    await add(worker, { cron: "0 0 1 * *", scheduleId: "only" });
  }
  await worker.client.session("s").unschedule("only");
  await ring("2099-03-03T00:00:00Z");
  expect(await dumpSession("s")).toEqual({});
});

test("the testing kit fires a session's schedules now", async () => {
  const worker = await testWorker(options());
  const session = worker.ownClient({ id: "app", grants: ["run:a"] }).session("s");
  await session.schedule({ agent: "a", input: "Once", at: "2099-01-01T00:00:00Z" });
  await worker.fireSchedules("s", { owner: "server:app" });
  expect((await session.runs()).runs).toHaveLength(1);
  await expect(worker.fireSchedules("s", { owner: "server:app" })).rejects.toThrow("no schedule");
});

test("what cannot be kept to is refused by name, and makes no session", async () => {
  const worker = await testWorker(options());
  for (const [fields, message] of [
    [{}, "either at or cron"],
    [{ at: "2099-01-01T00:00:00Z", cron: "* * * * *" }, "either at or cron"],
    [{ at: "2020-01-01T00:00:00Z" }, "at is in the past"],
    [{ at: "2020-01-01T00:00:00", zone: "UTC" }, "at is in the past"],
    [{ at: "9999-01-01T00:00:00Z" }, "100 years"],
    [{ at: "2099-01-01T00:00:00" }, "at needs an offset"],
    [{ at: "tomorrow" }, "at"],
    [{ cron: "61 * * * *" }, "cron is not a valid line: Invalid value for minute: 61"],
    [{ cron: "" }, "cron is not a valid line"],
    [{ cron: "2099-01-01T00:00:00" }, "For one time, use at"],
    [{ cron: "0 0 31 2 *" }, "cron names no time"],
    [{ cron: "* * * * * *" }, "more than once a minute"],
    [{ cron: "0,30 0 0 1 1 *" }, "more than once a minute"],
    [{ cron: "* * * * *", zone: "Mars/Olympus" }, "zone must be"],
  ]) {
    const { status, body } = await add(worker, fields);
    expect([status, body.error.message]).toEqual([400, expect.stringContaining(message)]);
  }
  expect((await add(worker, { agent: "nobody", cron: "* * * * *" })).status).toBe(404);
  expect((await worker.api("sessions/s/schedules")).status).toBe(404);
});

test("with a crash at any step, a schedule fires exactly once", async () => {
  const crashes = await forEachCrash(options(), async (worker) => {
    setClock("2020-01-01T00:00:00Z");
    expect((await add(worker, { at: "2020-01-01T01:00:00Z" })).status).toBe(200);
    vi.restoreAllMocks();
    await expect.poll(() => nextTimes(worker)).toEqual([]);
    await statuses(worker).toEqual(["completed"]);
  });
  expect(crashes).toBeGreaterThan(9);
});

test("a schedule does not run an agent that a deploy has left only as another's tool", async () => {
  const { agents, ...rest } = options();
  const worker = await testWorker({ ...rest, agents });
  setClock("2099-01-01T00:00:00Z");
  await add(worker, { cron: "0 9 * * *" });
  const front = agent("front", { instructions: "Help.", model: "test/model", tools: agents });
  await worker.redeploy({ agents: [front] });
  await ring("2099-01-01T09:00:00Z");
  await expect.poll(() => nextTimes(worker)).toEqual(["2099-01-02T09:00:00.000Z"]);
  expect(await runsOf(worker)).toEqual([]);
});
