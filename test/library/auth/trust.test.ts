// Work that outlives its owner's token, in a Worker without `refresh`.
import { agent, askUser } from "toolpost";
import { scriptedModel } from "toolpost/testing";
import { expect, onTestFinished, test, vi } from "vitest";
import { ENV, ISSUER, notesOn, startNotes } from "../connections/world.ts";

const MINUTE_MS = 60_000;
const GRANTS = ["call:notes.*", "run:*"];
const jwt = { issuer: ISSUER, audience: "a", grants: ({ grants = GRANTS }) => grants };
const SHARE = [["notes.share", { text: "share" }]];
const THEN = [
  ["notes.read", { text: "read" }],
  ["notes.add", { text: "add" }],
];

/** Ann's run waits for an approval, after which it reads and adds. */
async function start({ auth = { jwt }, minutes = 10, turns = [SHARE, THEN], agents } = {}) {
  const { services } = notesOn({ type: "token" });
  const script = [...turns];
  const model = scriptedModel(() => script.shift() ?? "Done.");
  const define = (name, tools) =>
    agent(name, { description: "Helps.", instructions: "Help.", model: "test/model", tools });
  const { world, worker } = await startNotes(undefined, {
    services,
    agents: [agents?.(define, services) ?? define("a", [...services, askUser])],
    auth,
    model,
    env: ENV,
  });
  let skipped = 0;
  const { now } = Date;
  const spy = vi.spyOn(Date, "now").mockImplementation(() => now() + skipped * MINUTE_MS);
  onTestFinished(() => spy.mockRestore());

  async function ann(path, body, { method, ...claims } = {}) {
    const exp = Math.floor(Date.now() / 1000) + minutes * 60;
    const key = await world.sign({ sub: "ann", aud: "a", exp, ...claims });
    return (await worker.api(path, body, { key, method })).body;
  }
  const connect = () => ann("connections/notes", world.tokensFor("ann"), { method: "PUT" });
  const owner = (await ann("me")).id;
  /** The run once it has moved on from `callId`, as the admin reads it. */
  async function after(callId) {
    const read = async () => (await worker.api(`sessions/s/runs/r?owner=${owner}`)).body;
    const hasMovedOn = ({ status, waitingOn }) =>
      status !== "running" && !waitingOn.includes(callId);
    await expect.poll(async () => hasMovedOn(await read())).toBe(true);
    return read();
  }
  return {
    world,
    worker,
    ann,
    connect,
    after,
    skip: (minutes) => (skipped += minutes),
    async run() {
      await connect();
      return (await ann("sessions/s/runs", { agent: "a", input: "Go.", runId: "r" })).waitingOn[0];
    },
    approve: (callId) => worker.client.approve(callId).then(() => after(callId)),
  };
}

const identify = ({ headers }) => headers.has("authorization") && { id: "ann", grants: GRANTS };

test.for([
  ["within the hour", {}, 59, "completed"],
  ["after the hour", {}, 61, "waiting"],
  ["after the hour, for a function's caller", { auth: identify }, 61, "waiting"],
  ["while a longer token lasts", { minutes: 180 }, 179, "completed"],
  ["after a longer token", { minutes: 180 }, 181, "waiting"],
  ["at any time, with refresh", { auth: { jwt, refresh: () => GRANTS } }, 600, "completed"],
])("a run that goes on %s", async ([, options, minutes, status]) => {
  const { world, run, skip, approve } = await start(options);
  const callId = await run();
  skip(minutes);
  let state = await approve(callId);
  expect(state.status).toBe(status);
  if (status === "waiting") {
    expect(world.served).toEqual(["ann: share", "ann: read"]);
    state = await approve(state.waitingOn[0]);
  }
  expect([state.status, world.served.sort()]).toEqual([
    "completed",
    ["ann: add", "ann: read", "ann: share"],
  ]);
});

test.for([
  ["reading the session", (ann) => ann("sessions/s"), "completed"],
  ["reading its call", (ann, callId) => ann(`calls/${callId}`), "completed"],
  [
    "queueing a message",
    (ann) =>
      ann("sessions/s/runs", { agent: "a", input: "More.", ifBusy: "queue", mode: "background" }),
    "completed",
  ],
  ["reading another session", (ann) => ann("sessions/other"), "waiting"],
  [
    "reading it with fewer grants",
    (ann) => ann("sessions/s", undefined, { grants: [] }),
    "waiting",
  ],
])("after the owner's %s, the hour starts again or not", async ([, request, status]) => {
  const { ann, run, skip, approve } = await start();
  const callId = await run();
  skip(120);
  await request(ann, callId);
  skip(59);
  expect((await approve(callId)).status).toBe(status);
});

test("an owner who comes back to answer or to connect needs no approver", async () => {
  const { world, ann, run, skip, connect, after } = await start({
    turns: [[["ask.user", { question: "Sure?" }]], [THEN[1]]],
  });
  const question = await run();
  await ann("connections/notes", undefined, { method: "DELETE" });
  skip(120);
  await ann(`calls/${question}/answer`, { answer: "Yes." });
  const [waiting] = (await after(question)).waitingOn;
  const direct = await ann("tools/notes.add", { text: "direct" });
  expect(direct.status).toBe("input_required");
  skip(120);
  await connect();
  expect((await after(waiting)).status).toBe("completed");
  await expect.poll(() => world.served.sort()).toEqual(["ann: add", "ann: direct"]);
});

test("a child run is trusted no longer than its parent", async () => {
  const { world, worker, run, skip, approve } = await start({
    agents: (define, services) => define("a", [...services, define("b", services)]),
    turns: [SHARE, [["agent.b", { input: "Add." }]], [THEN[1]]],
  });
  const callId = await run();
  skip(61);
  await worker.client.approve((await approve(callId)).waitingOn[0]);
  const pending = async () =>
    (await worker.client.inbox({ status: "pending" })).calls.map(({ tool }) => tool);
  await expect.poll(pending).toEqual(["notes.add"]);
  expect(world.served).toEqual(["ann: share"]);
});

test("such a caller is refused a schedule, and told why", async () => {
  const { worker, ann } = await start();
  const schedule = () =>
    ann("sessions/s/schedules", { agent: "a", input: "Go.", cron: "0 9 1 1 *" });
  expect((await schedule()).error).toEqual({
    code: "forbidden",
    message: expect.stringContaining("refresh"),
  });
  await worker.redeploy({ auth: { jwt, refresh: () => GRANTS } });
  expect(await schedule()).toHaveProperty("scheduleId");
});
