import { ModelError } from "toolpost";
import { scriptedModel, testWorker } from "toolpost/testing";
import { expect, test } from "vitest";
import { parseEvents, RUN, read, startRun, withTools } from "../support.ts";

const echo = { run: () => "Done." };
const start = (model, agent) => testWorker(withTools({ echo }, { model, agent }));
const down = () => Promise.reject(new ModelError("fatal", "Down."));

test("each model is tried in turn, and each one's reason is given", async () => {
  const model = scriptedModel(({ model }) =>
    Promise.reject(new ModelError("transient", `Busy ${model}.`)),
  );
  const agent = { model: ["test/a", "nope/b", "test/c"] };
  const { error } = await startRun(
    await testWorker(withTools({ echo }, { agent, providers: { test: model } })),
  );
  expect(model.requests.map(({ model }) => model).join("")).toBe("aaaccc");
  expect(error).toEqual({
    code: "model_error",
    message: expect.stringMatching(
      /^test\/a: Busy a\.\nnope\/b: There is no provider.*\ntest\/c: Busy c\.$/,
    ),
  });
});

test.each([
  [{ text: "" }, 3, "empty"],
  [{ text: null }, 3, "empty"],
  [{ text: ["Hi"] }, 1, "answer.text"],
])(
  "a model that answers %j fails the run, and its tokens count",
  async (answer, attempts, cause) => {
    const worker = await start(scriptedModel(() => ({ ...answer, usage: { inputTokens: 7 } })));
    expect(await startRun(worker)).toMatchObject({
      error: { code: "model_error", message: expect.stringContaining(cause) },
      usage: { inputTokens: 7 * attempts },
    });
    const { spans } = await read(worker, `${RUN}/trace`);
    expect(spans.filter(({ kind }) => kind === "model").map(({ status }) => status)).toEqual(
      Array(attempts).fill("error"),
    );
  },
);

test("a retry is not begun once the budget is spent", async () => {
  const model = scriptedModel(() => ({ text: "", usage: { inputTokens: 60 } }));
  const { error } = await startRun(await start(model, { tokenBudget: 100 }));
  expect([error.code, model.requests.length]).toEqual(["token_budget", 2]);
});

test("a warning is given once, in the last event, after a restart and to a chat client", async () => {
  const model = { ...scriptedModel([[["s.echo"]], "I cannot see it."]), reads: () => false };
  const worker = await start(model);
  const input = [{ type: "image", mimeType: "image/png", data: "aGk=" }];
  const { run } = parseEvents(await startRun(worker, { input, mode: "stream" })).at(-1);
  const message = "test/model: It answered without images that it cannot read.";
  expect(run.warnings).toEqual([{ code: "attachments_dropped", message }]);
  await worker.redeploy();
  expect(await read(worker, RUN)).toEqual(run);

  const content = [{ type: "image_url", image_url: "data:image/png;base64,aGk=" }];
  const chat = async (stream) =>
    (
      await worker.api("chat/completions", {
        model: "a",
        messages: [{ role: "user", content }],
        stream,
      })
    ).body;
  expect((await chat(false)).warnings).toEqual(run.warnings);
  expect((await chat(true)).split(message)).toHaveLength(2);
});

test("an answer that runs away leaves few events, and nothing for the next run to read", async () => {
  const model = scriptedModel(({ onText, signal }) => {
    while (model.requests.length === 1 && !signal.aborted) onText("on ");
    return "Hello.";
  });
  const worker = await start(model);
  const events = parseEvents(await startRun(worker, { mode: "stream" }));
  expect(events.at(-1).run).toMatchObject({
    text: "",
    error: { message: expect.stringContaining("answerChars") },
  });
  expect(events.length).toBeLessThan(15_000);
  await startRun(worker, { runId: "next" });
  expect(model.requests[1].messages).toEqual([{ role: "user", content: "Go." }]);
});

test.each([
  ["the same message replaces it", ["Refund 100"], ["Refund 100"]],
  ["a third try does too", ["Refund 100", "Refund 100"], ["Refund 100"]],
  [
    "another is kept apart from it",
    ["Refund 50"],
    ["Refund 100", expect.stringContaining("only if asked again"), "Refund 50"],
  ],
])("after a message whose run failed, %s", async (_, inputs, seen) => {
  const model = scriptedModel(() => (model.requests.length > inputs.length ? "Yes." : down()));
  const worker = await start(model);
  for (const input of ["Refund 100", ...inputs])
    await startRun(worker, { input, runId: undefined });
  const contents = ({ messages }) => messages.map(({ content }) => content);
  expect(contents(model.requests.at(-1))).toEqual(seen);

  await worker.redeploy();
  await startRun(worker, { input: "Thanks" });
  expect(contents(model.requests.at(-1))).toEqual([...seen, "Yes.", "Thanks"]);
  const transcript = await read(worker, "sessions/s/messages");
  expect(contents(transcript)).toEqual(["Refund 100", ...inputs, "Yes.", "Thanks", "Yes."]);
});
