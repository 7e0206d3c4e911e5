import { forEachCrash, scriptedModel, testWorker } from "toolpost/testing";
import { expect, test, vi } from "vitest";
import { dumpTables, gateOfTest, inLogOf, RUN, startRun, withTools } from "../../support.ts";

test("a run that is reset while its owner is being checked is not shown to the next", async () => {
  const gate = gateOfTest();
  const model = scriptedModel(({ messages }) =>
    messages.at(-1).content === "Go." ? [["s.ask"]] : "Done.",
  );
  const auth = {
    identify: () => ({ id: "ann", grants: ["*"] }),
    refresh: () => gate.pass().then(() => ["*"]),
  };
  const { api } = await testWorker(
    withTools({ ask: { approval: true, run: () => 1 } }, { model, auth }),
  );
  const post = async (path, body = {}) => (await api(path, body, { key: "token" })).body;
  const [callId] = (await post("sessions/s/runs", { agent: "a", input: "Go." })).waitingOn;
  await post(`calls/${callId}/reject`);
  await gate.reached();
  await post("sessions/s/reset");
  gate.open();
  await expect.poll(async () => (await inLogOf(callId, dumpTables)).agenda).toEqual([]);

  await post("sessions/s/runs", { agent: "a", input: "Afresh." });
  expect(model.requests.at(-1).messages).toEqual([{ role: "user", content: "Afresh." }]);
});

test("a crash at any step leaves a listener with the whole answer", async () => {
  await forEachCrash(withTools({}, { model: scriptedModel(["Done."]) }), async (worker) => {
    await startRun(worker);
    // The crash may come after the answer, and cut this stream off.
    const { body } = await vi.waitFor(() => worker.api(`${RUN}/events`), 25_000);
    expect(body.slice(body.lastIndexOf("event: message"))).not.toContain("event: reset");
  });
});

test("a model function that throws fails the run, and is not taken for a fault in storage", async () => {
  const model = (env) => env.MODELS.split(",");
  const worker = await testWorker(withTools({}, { agent: { model } }));
  const { status, error } = await startRun(worker);
  expect([status, error.code]).toEqual(["failed", "model_error"]);
});
