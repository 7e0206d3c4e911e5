import { checkTool, forEachCrash, scriptedModel, testWorker } from "toolpost/testing";
import { expect, test } from "vitest";
import { crashAt } from "../../../src/testing/crashes.ts";
import { interceptCommits } from "../../../src/testing/objects.ts";
import {
  agentOf,
  bank,
  crash,
  expectPaired,
  inboxOf,
  inSession,
  latch,
  never,
  outside,
  QUICK,
  read,
  startRun,
  statusOf,
  withTools,
} from "../support.ts";

let world;
const service = bank(() => world);
const RUN = "sessions/s/runs/r";

/** What was acknowledged is still so, and the outside world agrees with every call's status. */
async function expectTruthful(worker, callIds, acknowledged) {
  const counts = await world.counts();
  expect(Math.max(0, ...Object.values(counts)), "the most that any effect happened").toBeLessThan(
    2,
  );
  for (const callId of callIds) {
    const call = await read(worker, `calls/${callId}`);
    if (acknowledged.has(callId)) expect(call.status).toBe(acknowledged.get(callId));
    if (call.tool === "bank.look" || call.status === "unknown") continue;
    expect(counts[call.input.id] ?? 0).toBe(call.status === "ok" ? 1 : 0);
  }
}

test("a run with reads, writes and an approval survives a crash at every step", async () => {
  const model = scriptedModel([
    [
      ["bank.look", { id: "l1" }],
      ["bank.pay", { id: "p1" }],
      ["bank.look", { id: "l2" }],
      ["bank.pay", { id: "p2" }],
    ],
    [
      ["bank.pay", { id: "p3" }],
      ["bank.wire", { id: "w1" }],
    ],
    "All done.",
  ]);
  let unknowns = 0;
  const crashes = await forEachCrash(
    { services: [service], agents: [agentOf(service)], model },
    async (worker) => {
      world = outside();
      const acknowledged = new Map();
      const start = { agent: "a", input: "Go.", runId: "r", mode: "background" };
      expect((await worker.api("sessions/s/runs", start)).status).toBe(202);

      // Only the inbox is asked, as an operator would: all that waits must show up there.
      await expect
        .poll(async () => {
          for (const call of await inboxOf(worker)) {
            const happened = (await world.counts())[call.input.id];
            unknowns += call.status === "unknown" ? 1 : 0;
            const { status, body } =
              call.status === "pending"
                ? await worker.api(`calls/${call.callId}/approve`, {})
                : await worker.api(`calls/${call.callId}/resolve`, {
                    status: happened ? "ok" : "error",
                  });
            if (status === 200 && body.status !== "unknown") {
              acknowledged.set(call.callId, body.status);
            }
          }
          return (await read(worker, "sessions")).sessions[0]?.status;
        })
        .toBe("completed");

      const { messages } = await read(worker, "sessions/s/messages");
      expectPaired(messages);
      expect(messages.map(({ role }) => role[0]).join("")).toBe("uattttatta");
      expect((await read(worker, RUN)).text).toBe("All done.");
      await expectTruthful(
        worker,
        messages.flatMap(({ callId }) => callId ?? []),
        acknowledged,
      );
    },
  );
  expect(crashes).toBeGreaterThan(30);
  expect(unknowns).toBeGreaterThan(4);
});

async function directWrite(worker, headers = {}) {
  world = outside();
  const { status, body } = await worker.api("tools/bank.pay", { id: "p" }, { headers });
  expect([200, 424]).toContain(status);
  if (status === 424) {
    await expect
      .poll(() => inboxOf(worker, "?status=unknown"))
      .toMatchObject([{ callId: body.callId }]);
    expect((await worker.api("tools/bank.pay", { id: "p" }, { headers })).body.callId).toBe(
      body.callId,
    );
  }
  await expectTruthful(worker, [body.callId], new Map([[body.callId, body.status]]));
}

test.each([{}, { "idempotency-key": "k" }, { "x-session-id": "s" }])(
  "a direct write with the headers %j survives a crash at every step",
  async (headers) => {
    expect(
      await forEachCrash({ services: [service] }, (worker) => directWrite(worker, headers)),
    ).toBeGreaterThan(7);
  },
);

test("the proof goes red when the intent is not recorded", async () => {
  const loseIntents = ({ sql }) =>
    void sql.exec(`CREATE TRIGGER IF NOT EXISTS forget BEFORE INSERT ON events
      WHEN NEW.type = 'call.started' BEGIN SELECT RAISE(IGNORE); END`);
  const proof = forEachCrash({ services: [service] }, async (worker) => {
    await worker.api("tools/bank.look", { id: "first" }, { headers: { "x-session-id": "s" } });
    await inSession("s", loseIntents).catch(() => {});
    await directWrite(worker, { "x-session-id": "s" });
  });
  await expect(proof).rejects.toThrow(/the most that any effect happened: expected 2/);
});

test("checkTool passes a write, and catches a tool that is wrongly marked idempotent", async () => {
  world = outside();
  const check = (effect, name = "pay") =>
    checkTool({
      services: [bank(() => world, { [name]: { effect } })],
      tool: `bank.${name}`,
      input: { id: "x" },
      countEffects: async () => (await world.counts()).x ?? 0,
    });
  expect((await check("write")).crashes).toBeGreaterThan(5);
  expect((await check("write", "wire")).crashes).toBeGreaterThan(9);
  await expect(check("idempotent")).rejects.toThrow(
    /a crash before durable write \d+: the effect was repeated/,
  );
});

test("checkTool refuses a count that never moves", async () => {
  world = outside();
  const check = checkTool({
    services: [service],
    tool: "bank.pay",
    input: { id: "x" },
    countEffects: () => 0,
  });
  await expect(check).rejects.toThrow("countEffects rose by 0");
});

test("an idempotent change that a crash cut off is tried again with the same callId", async () => {
  const seen = [];
  const run = (_, { callId, attempt }) => (seen.push([callId, attempt]) === 1 ? never() : "saved");
  const worker = await testWorker(withTools({ save: { effect: "idempotent", run } }));
  const answer = worker.api("tools/s.save", {});
  await expect.poll(() => seen.length).toBe(1);
  await worker.redeploy();
  const { body } = await answer;
  expect(body.output).toBe("saved");
  expect(seen).toEqual([
    [body.callId, 1],
    [body.callId, 2],
  ]);
});

test("a run that advances outlasts many deploys, with no request to resume it", async () => {
  let step = 0;
  let reached = -1;
  const run = async ({ n }) => {
    reached = n;
    while (n >= step) await scheduler.wait(2);
    return n;
  };
  const model = scriptedModel([
    Array.from({ length: 10 }, (_, n) => ["s.step", { n }]),
    "Through.",
  ]);
  const worker = await testWorker(
    withTools({ step: { run } }, { model, limits: { concurrency: 1 } }),
  );
  await worker.api("sessions/s/runs", { agent: "a", input: "Go.", runId: "r", mode: "background" });
  for (; step < 10; step++) {
    await expect.poll(() => reached).toBe(step);
    await worker.redeploy();
  }
  await expect.poll(() => model.requests.length).toBe(2);
  await statusOf(worker, RUN).toBe("completed");
});

test.each([
  ["without progress", 7, () => never()],
  ["that makes a little progress each time", 26, (turn) => (turn % 2 ? never() : [["s.look"]])],
])(
  "a run that keeps crashing %s is given up, and the session stays usable",
  async (_, crashes, answer) => {
    let healthy = false;
    let stuck = 0;
    const model = scriptedModel(() => {
      const result = healthy ? "Fine." : answer(model.requests.length - 1);
      if (result instanceof Promise) stuck++;
      return result;
    });
    const worker = await testWorker(
      withTools({ look: { run: () => 1 } }, { model, limits: { recoveryMs: 20 } }),
    );
    await worker.api("sessions/s/runs", {
      agent: "a",
      input: "Go.",
      runId: "r",
      mode: "background",
      maxTurns: 100,
    });
    for (let count = 1; count <= crashes; count++) {
      await expect.poll(() => stuck).toBe(count);
      await worker.redeploy();
    }
    await statusOf(worker, RUN).toBe("failed");
    expect((await read(worker, RUN)).error.code).toBe("recovery_exhausted");
    expect(stuck).toBe(crashes);
    healthy = true;
    expect((await worker.api("sessions/s/runs", { agent: "a", input: "Again." })).body.text).toBe(
      "Fine.",
    );
  },
);

test("a fault in storage never gives a success that was not stored", async () => {
  world = outside();
  const worker = await testWorker({ services: [service], limits: QUICK });
  interceptCommits(() => {
    throw new Error("SQLITE_FULL");
  });
  const refused = await worker.api("tools/bank.pay", { id: "early" });
  expect([refused.status, refused.body.error.code]).toEqual([500, "storage_failed"]);

  let broken = false;
  const breaking = bank(() => ({ apply: (id) => world.apply(id).then(() => (broken = true)) }));
  await worker.redeploy({ services: [breaking] });
  interceptCommits((commit) => {
    if (broken) throw new Error("SQLITE_FULL");
    return commit();
  });
  const lost = await worker.api("tools/bank.pay", { id: "late" });
  expect([lost.status, lost.body.error.code]).toEqual([500, "storage_failed"]);
  interceptCommits(undefined);
  await expect
    .poll(() => inboxOf(worker))
    .toMatchObject([{ status: "unknown", input: { id: "late" } }]);
  expect(await world.counts()).toEqual({ late: 1 });
});

test("a caller that is waiting on a run still gets its answer after a crash", async () => {
  const gate = latch();
  const model = scriptedModel([[["s.slow"]], "Done."]);
  const worker = await testWorker(withTools({ slow: { run: gate.pass } }, { model }));
  const answer = worker.api("runs", { agent: "a", input: "Go." });
  await gate.reached();
  const crashed = crashAt(1, "before");
  gate.open();
  expect((await answer).body).toMatchObject({ status: "completed", text: "Done." });
  expect(crashed()).toBe(true);
});

test.each(["write", "idempotent"])(
  "with a crash at any step, a lost %s is not made by a run and a direct call that race for it",
  async (effect) => {
    let made;
    const run = (_, { callId }) => made.add(callId) && crash();
    const pay = { effect, run, retry: { attempts: effect === "write" ? 1 : 2 } };
    const options = withTools({ pay }, { model: scriptedModel([[["s.pay"]], "Done."]) });
    const crashes = await forEachCrash(options, async (worker) => {
      made = new Set();
      const idempotencyKey = "retry:1";
      await Promise.all([startRun(worker), worker.client.tryCall("s.pay", {}, { idempotencyKey })]);
      expect(made.size).toBeLessThan(2);
    });
    expect(crashes).toBeGreaterThan(15);
  },
);
