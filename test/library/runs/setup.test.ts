import { ToolError } from "toolpost";
import { scriptedModel, testWorker } from "toolpost/testing";
import { expect, test } from "vitest";
import { RUN, read, startRun, statusOf, withTools } from "../support.ts";

function filtered(toolFilter, turns) {
  const paid = [];
  const model = scriptedModel(turns);
  const tools = {
    look: { approval: true, run: () => "seen" },
    pay: { effect: "write", run: () => paid.push(1) },
  };
  return { paid, model, options: withTools(tools, { model, agent: { toolFilter } }) };
}

test("a toolFilter is asked once for each run, and what it hid is neither shown nor made", async () => {
  const asked = [];
  const toolFilter = async ({ name, effect }, { caller, context, runId }) => {
    asked.push(`${runId} ${caller.id} ${name}`);
    return effect === "read" || context.mayPay;
  };
  const { options, model, paid } = filtered(toolFilter, [[["s.look"]], [["s.pay"]], "Done."]);
  const worker = await testWorker(options);
  const [callId] = (await startRun(worker, { context: {} })).waitingOn;
  await worker.redeploy();
  await worker.client.approve(callId);
  await statusOf(worker, RUN).toBe("completed");
  const shown = () => model.requests.map(({ tools }) => tools.map(({ name }) => name).join());
  expect(shown()).toEqual(["s_look", "s_look", "s_look"]);
  expect((await read(worker, "sessions/s/messages")).messages.at(-2).content).toContain(
    "unknown_tool",
  );
  expect([paid, asked]).toEqual([[], ["r admin s.look", "r admin s.pay"]]);

  await startRun(worker, { runId: "r2", context: { mayPay: true } });
  expect(shown().at(-1)).toBe("s_look,s_pay");
});

test.each([
  [new Error("A secret."), "tool_filter_failed"],
  [new ToolError("No plan.", { code: "no_plan" }), "no_plan"],
])("a toolFilter that throws fails the run before any model is asked", async (error, code) => {
  const { options, model } = filtered(() => Promise.reject(error), ["Hi."]);
  const run = await startRun(await testWorker(options));
  expect([run.status, run.error.code, model.requests]).toEqual(["failed", code, []]);
  expect(run.error.message).not.toContain("secret");
});

test("a model function is given the run", async () => {
  const providers = { small: scriptedModel(["Small."]), large: scriptedModel(["Large."]) };
  const model = (env, { caller, context }) =>
    env.ADMIN_KEY && caller.id === "admin" ? `${context}/m` : [];
  const worker = await testWorker(
    withTools({ look: { run: () => 1 } }, { providers, agent: { model } }),
  );
  expect((await startRun(worker, { context: "large" })).text).toBe("Large.");
  expect((await startRun(worker, { context: "small", runId: "r2" })).text).toBe("Small.");
});
