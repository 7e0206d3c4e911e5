import { scriptedModel, testWorker } from "toolpost/testing";
import { expect, test } from "vitest";
import { withTools } from "../support.ts";

const limits = { contextTokens: 3000, outputTokens: 500 };

async function converse(answer, settings) {
  const model = scriptedModel(answer, limits);
  const options = withTools(
    { noop: { run: () => 1 } },
    { agent: { settings }, providers: { test: model } },
  );
  const worker = await testWorker(options);
  const runs = [];
  for (let n = 0; n < 12; n++) {
    runs.push((await worker.api("sessions/s/runs", { agent: "a", input: "y".repeat(1000) })).body);
  }
  return { model, runs };
}

test("an agent with short answers can still have a long session", async () => {
  // As a reasoning model does when thinking uses up the limit.
  const { runs } = await converse(
    ({ purpose, settings }) => {
      if (purpose === "turn") return "Yes.";
      return settings.maxOutputTokens < 100 ? { text: "", stopped: "length" } : "Notes.";
    },
    { maxOutputTokens: 50 },
  );
  expect(runs.map((run) => run.error?.message ?? run.status)).toEqual(Array(12).fill("completed"));
});

test("a refusal does not replace the history", async () => {
  const { model } = await converse(({ purpose }) =>
    purpose === "turn" ? "Yes." : { text: "I cannot help with that.", stopped: "refusal" },
  );
  const turns = model.requests.filter(({ purpose }) => purpose === "turn");
  expect(turns.at(-1).messages[0].content).not.toContain("I cannot help with that.");
});
