import { scriptedModel, testWorker } from "toolpost/testing";
import { describe, expect, test, vi } from "vitest";
import {
  crash,
  gateOfTest,
  inboxOf,
  inSession,
  RUN,
  read,
  startRun,
  statusOf,
  withTools,
} from "../../support.ts";

describe("a slow or failing onWaiting", () => {
  test("does not hold up reconcile", async () => {
    const gate = gateOfTest();
    const pay = { effect: "write", run: crash, reconcile: () => ({ status: "done" }) };
    const worker = await testWorker(withTools({ pay }, { hooks: { onWaiting: gate.pass } }));
    const { callId } = (await worker.api("tools/s.pay", {})).body;
    await expect.poll(() => read(worker, `calls/${callId}`)).toMatchObject({ status: "ok" });
  });

  test("does not hold up a run's next slice", async () => {
    const gate = gateOfTest();
    const look = vi.fn(() => 1);
    const model = scriptedModel([[["s.ask"], ...Array(40).fill(["s.look"])], "Done."]);
    const tools = { ask: { approval: true, run: () => 1 }, look: { run: look } };
    const worker = await testWorker(withTools(tools, { model, hooks: { onWaiting: gate.pass } }));
    await startRun(worker, { mode: "background" });
    await expect.poll(() => look.mock.calls.length).toBe(40);
  });

  test("does not keep the run's next waiting call out of the inbox", async () => {
    const gate = gateOfTest();
    const model = scriptedModel([[["s.ask"]], [["s.ask"]], "Done."]);
    const tools = { ask: { approval: true, run: () => 1 } };
    const worker = await testWorker(withTools(tools, { model, hooks: { onWaiting: gate.pass } }));
    const [first] = (await startRun(worker)).waitingOn;
    await gate.reached();
    await worker.api(`calls/${first}/approve`, {});
    await statusOf(worker, RUN).toBe("waiting");
    await expect.poll(() => inboxOf(worker)).toHaveLength(1);
  });

  test("does not leave an old status in the list of sessions", async () => {
    const gate = gateOfTest();
    const tools = { ask: { approval: true, run: () => 1 }, look: { run: () => 1 } };
    const hooks = { onWaiting: () => gate.pass().then(crash) };
    const worker = await testWorker(
      withTools(tools, { model: scriptedModel([[["s.ask"]]]), hooks }),
    );
    const listed = async () => (await read(worker, "sessions")).sessions[0];
    await startRun(worker);
    await gate.reached();
    await worker.api(`${RUN}/cancel`, {});
    await scheduler.wait(5);
    await worker.api("tools/s.look", {}, { headers: { "x-session-id": "s" } });
    const { updatedAt } = await read(worker, "sessions/s");
    await expect.poll(listed).toMatchObject({ updatedAt });
    gate.open();
    await expect.poll(listed).toMatchObject({ status: "cancelled" });
  });
});

test.each([
  ["one of them is approved", { approval: true, run: () => 1 }, (id) => `calls/${id}/approve`, 1],
  ["the run is cancelled", { run: crash }, () => "sessions/s/runs/r/cancel", 2],
])(
  "onWaiting, after it threw, still hears of a run's calls when %s",
  async (_, pay, pathOf, left) => {
    const heard = new Set();
    let isBroken = true;
    const onWaiting = ({ callId }) => (isBroken ? crash() : heard.add(callId));
    const model = scriptedModel([
      [
        ["s.pay", { n: 1 }],
        ["s.pay", { n: 2 }],
      ],
      "Done.",
    ]);
    const options = { model, hooks: { onWaiting }, limits: { retryDelayMs: 60_000 } };
    const worker = await testWorker(withTools({ pay: { effect: "write", ...pay } }, options));
    const { waitingOn } = (
      await worker.api("sessions/s/runs", { agent: "a", input: "Go.", runId: "r" })
    ).body;
    const busy = ({ sql }) => sql.exec("SELECT sum(busy) AS n FROM agenda").one().n;
    await expect.poll(() => inSession("s", busy)).toBe(0);
    isBroken = false;
    await worker.api(pathOf(waitingOn[0]), {});
    await expect.poll(() => heard.size).toBe(left);
  },
);
