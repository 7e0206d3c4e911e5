import { ModelError } from "toolpost";
import { scriptedModel, testWorker } from "toolpost/testing";
import { describe, expect, test } from "vitest";
import { startRun, watchSlices, withTools } from "../../support.ts";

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

describe("after a long conversation with a large model", () => {
  const sizeOf = ({ messages }) => JSON.stringify(messages).length;
  const counting = (request) => ({
    text: request.purpose === "summary" ? "Notes." : "Yes.",
    usage: { inputTokens: Math.ceil(sizeOf(request) / 4) },
  });

  /** Twenty runs of 5,000 characters on `large`. The agent `a` has `agent` as its own settings. */
  async function start(
    agent,
    answer = counting,
    limits = { contextTokens: 4096, outputTokens: 500 },
  ) {
    const state = { isDown: false };
    const large = scriptedModel(() =>
      state.isDown ? Promise.reject(new ModelError("fatal", "Down.")) : "Yes.",
    );
    const small = scriptedModel(answer, limits);
    const options = withTools({ noop: { run: () => 1 } }, { agent, providers: { large, small } });
    options.agents.push({ name: "first", instructions: "Help.", model: "large/m" });
    const worker = await testWorker(options);
    const run = (input = "Go.", agent = "a") =>
      startRun(worker, { agent, input, runId: undefined });
    for (let n = 0; n < 20; n++) await run(`Fact ${n}. `.padEnd(5000, "y"), "first");
    return { worker, state, large, small, run };
  }

  test("a small fallback gets history of its own size, and the large model later gets it all", async () => {
    const { worker, state, large, small, run } = await start({ model: ["large/m", "small/m"] });
    state.isDown = true;
    expect(await run()).toMatchObject({ status: "completed", text: "Yes." });
    expect(Math.max(...small.requests.map(sizeOf))).toBeLessThan(4096 * 3.5);
    for (let n = 0; n < 20; n++) expect(JSON.stringify(small.requests)).toContain(`Fact ${n}.`);

    await worker.redeploy();
    small.requests.length = 0;
    await run("Again.");
    expect(small.requests.map(({ purpose }) => purpose)).toEqual(["turn"]);
    state.isDown = false;
    await run("Once more.");
    expect(large.requests.at(-1).messages).toHaveLength(45);
  });

  test("a message that a model has no room for is not sent to it, and goes to the next", async () => {
    const { small, large, run } = await start({ model: ["small/m", "large/m"] });
    const input = "z".repeat(50_000);
    expect((await run(input)).status).toBe("completed");
    expect(Math.max(...small.requests.map(sizeOf))).toBeLessThan(4096 * 3.5);
    expect(large.requests.at(-1).messages.at(-1).content).toBe(input);
  });

  test("summarising keeps to the budget, and the next run goes on from where it stopped", async () => {
    const { small, run } = await start({ model: "small/m", tokenBudget: 4000 });
    const { error, usage } = await run();
    expect(error.code).toBe("token_budget");
    expect(usage.inputTokens).toBeGreaterThanOrEqual(4000);
    expect(usage.inputTokens).toBeLessThan(4400);
    small.requests.length = 0;
    await run();
    expect(small.requests[0].messages[0].content).toMatch(/^Notes so far:\nNotes\.(?!.*Fact 0\.)/s);
  });

  test("summaries that are cut short, or that end inside a message, are counted too", async () => {
    let spent = 0;
    const { run } = await start({ model: "small/m" }, (request) => {
      spent += 10;
      const stopped =
        request.purpose === "summary" && sizeOf(request) > 4000 ? "length" : undefined;
      return { text: "Notes.", stopped, usage: { outputTokens: 10 } };
    });
    expect(await run()).toMatchObject({ status: "completed", usage: { outputTokens: spent } });
    expect(spent).toBeGreaterThan(400);
  });

  test("many summaries are spread over slices", async () => {
    const slices = watchSlices();
    const answer = () => slices.count() && "Notes.";
    const { small, run } = await start({ model: "small/m" }, answer, {
      contextTokens: 1000,
      outputTokens: 250,
    });
    expect((await run()).status).toBe("completed");
    expect(small.requests.length).toBeGreaterThan(50);
    expect(slices.most).toBeLessThan(30);
  });
});
