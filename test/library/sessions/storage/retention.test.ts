import { scriptedModel, testWorker } from "toolpost/testing";
import { describe, expect, test } from "vitest";
import {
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

  test("a deploy that switches it on also erases the sessions from before", async () => {
    const worker = await testWorker(withTools({}, { model: scriptedModel(["Done."]) }));
    await startRun(worker);
    await expect.poll(() => inSession("s", (storage) => storage.getAlarm())).toBeNull();
    await worker.redeploy({ retention: days(50) });
    await read(worker, "sessions");
    await read(worker, "sessions/s");
    await expect.poll(async () => Object.keys(await dumpSession("s"))).toEqual([]);
  });
});
