import { scriptedModel, testWorker } from "toolpost/testing";
import { describe, expect, test, vi } from "vitest";
import { interceptCommits } from "../../../../src/testing/objects.ts";
import { gateOfTest, startRun, withTools } from "../../support.ts";

describe("a passing fault in storage as the alarm rings", () => {
  /** Fails the first commit for which `isDue` holds. */
  function failOnce(isDue) {
    const fault = vi.fn(() => {
      throw new Error("disk busy");
    });
    interceptCommits((commit, { storage }) =>
      fault.mock.calls.length === 0 && isDue(storage) ? fault() : commit(),
    );
    return fault;
  }

  test("does not strand the caller of a run that is between two slices", async () => {
    const look = vi.fn(() => 1);
    const model = scriptedModel([Array(40).fill(["s.look"]), "Done."]);
    const worker = await testWorker(withTools({ look: { run: look } }, { model }));
    const isShelved = ({ sql }) => sql.exec("SELECT busy FROM agenda").one().busy === 0;
    const fault = failOnce((storage) => look.mock.calls.length > 0 && isShelved(storage));
    expect((await startRun(worker)).status).toBe("completed");
    expect(fault).toHaveBeenCalled();
  });

  test("does not lose the result of a change in flight", async () => {
    const gate = gateOfTest();
    const { api } = await testWorker(withTools({ pay: { effect: "write", run: gate.pass } }));
    const fault = failOnce(() => gate.waiting > 0);
    const answer = api("tools/s.pay", {});
    await expect.poll(() => fault).toHaveBeenCalled();
    gate.open();
    expect((await answer).body.status).toBe("ok");
  });
});
