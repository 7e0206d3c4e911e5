import { expect, test } from "vitest";
import { resolveLimits } from "../../../src/api/limits.ts";
import { createModels } from "../../../src/models/models.ts";
import { ModelError } from "../../../src/models/provider.ts";

const limits = { contextTokens: 9000, outputTokens: 1000 };
const KEY = "a-secret-of-mine";

/** Asks `mine/a`, then `mine/b`, of a user's provider. `heard` gets the attempts and the text. */
function ask(generate, { modelIdleMs = 30_000, env = { MY_KEY: KEY }, signal } = {}) {
  const heard = [];
  const providers = { mine: { keyName: "MY_KEY", limits, generate } };
  const answer = createModels(providers, resolveLimits({ retryDelayMs: 1, modelIdleMs })).generate({
    models: ["mine/a", "Mine/b"],
    instructions: "",
    messages: [{ role: "user", content: "Hi" }],
    tools: [],
    settings: {},
    purpose: "turn",
    env,
    traceparent: "",
    signal: signal ?? new AbortController().signal,
    onText: (text) => heard.push(text),
    onAttempt: (model) => heard.push(model),
  });
  return { answer, heard };
}

test("a transient failure is tried three times, and then the next model is", async () => {
  const { answer, heard } = ask(async ({ model, apiKey }) => {
    if (model === "a") throw new ModelError("transient", "Busy.");
    return { text: apiKey };
  });
  expect(await answer).toEqual({ text: KEY, model: "mine/b" });
  expect(heard).toEqual(["mine/a", "mine/a", "mine/a", "mine/b"]);
});

test("a provider that is silent and ignores its signal is left behind", async () => {
  const reports = [];
  const generate = ({ model, onText }) => {
    for (const report of reports) report("late");
    reports.push(onText);
    return model === "a" ? new Promise(() => {}) : Promise.resolve({ text: "Here." });
  };
  const { answer, heard } = ask(generate, { modelIdleMs: 20 });
  expect((await answer).model).toBe("mine/b");
  expect(heard).not.toContain("late");
});

test("a cancel ends the pause between attempts", async () => {
  const controller = new AbortController();
  const generate = async () => {
    setTimeout(() => controller.abort(new Error("Cancelled.")), 5);
    throw new ModelError("transient", "Busy.", { retryAfterMs: 59_000 });
  };
  const { answer, heard } = ask(generate, { signal: controller.signal });
  await expect(answer).rejects.toThrow("Cancelled.");
  expect(heard).toEqual(["mine/a"]);
});

test.each(["overflow", "bad_call"])("%s goes straight to the caller", async (kind) => {
  const { answer, heard } = ask(() => Promise.reject(new ModelError(kind, `No, ${KEY}.`)));
  await expect(answer).rejects.toMatchObject({ kind, message: "No, [key]." });
  expect(heard).toEqual(["mine/a"]);
});

test("an SDK's error is judged by its status, and any other stays private", async () => {
  const { answer, heard } = ask(async ({ model }) => {
    throw Object.assign(new Error(`Trouble with ${model}`), model === "a" && { status: 500 });
  });
  const { message } = await answer.catch((error) => error);
  expect(message).toContain("mine/a: HTTP 500: Trouble with a");
  expect(message).not.toContain("Trouble with b");
  expect(heard).toHaveLength(4);
});

test("a missing key is named before any attempt", async () => {
  const { answer, heard } = ask(async () => ({ text: "" }), { env: {} });
  await expect(answer).rejects.toThrow("MY_KEY is not set");
  expect(heard).toEqual([]);
});

test("limits come from the provider or a variable, and bad names are explained", () => {
  const models = createModels({ mine: { limits, generate() {} } }, resolveLimits());
  expect(models.limitsOf("mine/a", {})).toEqual(limits);
  expect(models.limitsOf("workers-ai/@cf/a/b", { WORKERS_AI_CONTEXT_TOKENS: "8,000" })).toEqual({
    contextTokens: 8000,
    outputTokens: 2000,
  });
  expect(models.limitsOf("ollama/qwen3", {}).contextTokens).toBe(4096);
  expect(models.limitsOf("gpt-5.3-chat-latest", {}).contextTokens).toBe(128_000);
  expect(() => models.limitsOf("constructor/a", {})).toThrow('no provider "constructor"');
  expect(() => models.limitsOf("", {})).toThrow("No model is named");
  expect(() => createModels({ mine: {} }, resolveLimits())).toThrow('"mine" needs limits');
});

test("a model that has marked an end before is not believed when it does not", async () => {
  const generate = async () => ({ text: "Paid ", unmarked: true });
  const models = createModels({ mine: { limits, generate } }, resolveLimits({ retryDelayMs: 1 }));
  const ask = (unmarked) =>
    models.generate({
      models: ["mine/a"],
      messages: [{ role: "assistant", content: "Hello.", model: "mine/a", unmarked }],
      env: {},
      traceparent: "",
      signal: new AbortController().signal,
      onAttempt() {},
      onText() {},
    });
  expect((await ask(true)).text).toBe("Paid ");
  await expect(ask(undefined)).rejects.toThrow("ended before the answer did");
});
