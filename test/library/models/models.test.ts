import { describe, expect, onTestFinished, test, vi } from "vitest";
import { resolveLimits } from "../../../src/api/limits.ts";
import { compatible } from "../../../src/models/built-in.ts";
import { createModels } from "../../../src/models/models.ts";
import { ModelError } from "../../../src/models/provider.ts";
import { ask, KEY } from "./support.ts";

const limits = { contextTokens: 9000, outputTokens: 1000 };

/** A provider that gives these answers, or throws these errors, and then repeats the last. */
function giving(...replies) {
  const requests = [];
  async function generate(request) {
    requests.push(request);
    const reply = replies[requests.length - 1] ?? replies.at(-1);
    if (reply instanceof Error) throw reply;
    return reply;
  }
  return { generate, requests };
}

const http = (status, error, headers) =>
  Object.assign(new Error("Refused."), { status, error, headers: new Headers(headers) });

/** Makes every pause end at once, and gives the list of how long each would have been. */
function watchPauses() {
  const pauses = [];
  const spy = vi.spyOn(scheduler, "wait").mockImplementation(async (ms) => void pauses.push(ms));
  onTestFinished(() => spy.mockRestore());
  return pauses;
}

describe("attempts", () => {
  test("a transient failure is tried three times", async () => {
    const busy = new ModelError("transient", "Busy.");
    const { answer } = ask(giving(busy, busy, { text: "Here." }));
    expect(await answer).toMatchObject({ text: "Here.", model: "mine/a", warnings: [] });
    await expect(ask(giving(busy, busy, busy, { text: "Here." })).answer).rejects.toThrow("Busy.");
  });

  test("a provider that is silent and ignores its signal is left behind", async () => {
    const reports = [];
    const generate = async ({ onText }) => {
      for (const report of reports) report("late");
      return reports.push(onText) < 3 ? new Promise(() => {}) : { text: "Here." };
    };
    const { answer, seen } = ask({ generate }, { limits: { modelIdleMs: 20 } });
    expect((await answer).text).toBe("Here.");
    expect(seen.text).toBe("");
  });

  test("an answer that trickles for ever is ended, and not asked for again", async () => {
    const generate = async ({ onText, signal }) => {
      while (!signal.aborted) onText(await scheduler.wait(2).then(() => "."));
    };
    const { answer, seen } = ask({ generate }, { limits: { modelTimeoutMs: 60 } });
    await expect(answer).rejects.toThrow("limits.modelTimeoutMs");
    expect(seen.attempts).toBe(1);
  });

  test("a cancel ends the pause between attempts", async () => {
    const controller = new AbortController();
    const generate = async () => {
      setTimeout(() => controller.abort(new Error("Cancelled.")), 5);
      throw new ModelError("transient", "Busy.", { retryAfterMs: 59_000 });
    };
    const { answer, seen } = ask({ generate }, { signal: controller.signal });
    await expect(answer).rejects.toThrow("Cancelled.");
    expect(seen.attempts).toBe(1);
  });

  test.each(["overflow", "bad_call"])("%s goes straight to the caller", async (kind) => {
    const { answer, seen } = ask(giving(new ModelError(kind, `No, ${KEY}.`)));
    await expect(answer).rejects.toMatchObject({ kind, message: "No, [key]." });
    expect(seen.attempts).toBe(1);
  });

  test("an SDK's error is judged by its status, and any other stays private", async () => {
    await expect(ask(giving(http(500))).answer).rejects.toThrow("HTTP 500: Refused.");
    const { message } = await ask(giving(new Error("Private."))).answer.catch((error) => error);
    expect(message).toBe("The provider threw an exception, which is in the Worker's log.");
  });

  test("the tokens of every attempt are told, once", async () => {
    let count = 0;
    const generate = async ({ onUsage }) => {
      onUsage({ inputTokens: ++count });
      if (count === 1) throw new ModelError("transient", "Cut.");
      return count === 2
        ? { text: " ", usage: { inputTokens: 2, outputTokens: 9 } }
        : { text: "Hi" };
    };
    const { answer, seen } = ask({ generate });
    expect((await answer).usage).toEqual({ inputTokens: 3 });
    expect(seen.discarded).toEqual([{ inputTokens: 1 }, { inputTokens: 2, outputTokens: 9 }]);
  });
});

describe("answers", () => {
  test.each([{ text: "" }, { text: " \n" }, { text: null }, { calls: [] }])(
    "%j is no answer to a person, but may follow a result",
    async (reply) => {
      const { answer, seen } = ask(giving(reply));
      await expect(answer).rejects.toThrow("answer was empty");
      expect(seen.attempts).toBe(3);
      const messages = [{ role: "tool", callId: "c", name: "n", content: "ok", isError: false }];
      expect((await ask(giving(reply), { messages }).answer).text.trim()).toBe("");
    },
  );

  const circle = {};
  circle.self = circle;
  test.each([
    ["answer:", null],
    ["answer:", "Just text."],
    ["answer.text", { text: 7 }],
    ["answer.calls", { text: "", calls: {} }],
    ["answer.calls.0", { text: "", calls: [null] }],
    ["answer.calls.0.name", { text: "", calls: [{ input: {} }] }],
    ["answer.calls", { text: "", calls: [{ name: "a", input: { n: 1n } }] }],
    ["answer.stopped", { text: "Hi", stopped: "max_tokens" }],
    ["answer.replay", { text: "Hi", replay: circle }],
    ["answerChars", { text: "x".repeat(1_000_001) }],
    ["answerChars", { text: "Hi", replay: "x".repeat(1_000_001) }],
    ["over 1000 calls", { text: "", calls: Array(1001).fill({ name: "a" }) }],
  ])("one that cannot be stored fails at once, naming %s", async (cause, reply) => {
    const { answer, seen } = ask({ generate: () => reply });
    await expect(answer).rejects.toThrow(cause);
    expect(seen.attempts).toBe(1);
  });

  test("nulls and odd counts do not spoil one", async () => {
    const usage = { inputTokens: "12", outputTokens: Number.NaN, cachedTokens: -1 };
    const calls = [{ name: "a", input: {}, providerId: null }];
    const answer = await ask(giving({ text: null, calls, stopped: null, usage })).answer;
    expect(answer).toMatchObject({ text: "", calls: [{ name: "a" }], stopped: undefined });
    expect(answer.usage).toEqual({ inputTokens: 12 });
  });

  test("arguments that are nested too deeply are not run", async () => {
    const input = JSON.parse(`${'{"a":'.repeat(65)}1${"}".repeat(65)}`);
    const calls = [input, input.a].map((input) => ({ name: "a", input }));
    const answer = await ask(giving({ text: "", calls })).answer;
    expect(answer.calls.map(({ problem }) => problem)).toEqual([
      expect.stringContaining("64"),
      undefined,
    ]);
  });

  test.each([
    ["answerChars", "x".repeat(1000)],
    ["onText", { text: "x" }],
  ])("streamed text is held to its size and type: %s", async (cause, delta) => {
    const generate = async ({ onText, signal }) => {
      while (!signal.aborted) onText(delta);
    };
    const { answer, seen } = ask({ generate });
    await expect(answer).rejects.toThrow(cause);
    expect(seen.text.length).toBeLessThanOrEqual(1_000_000);
  });

  test("one whose end is twice unmarked comes with a warning, unless this model has marked one", async () => {
    const following = (unmarked) => {
      const messages = [{ role: "assistant", content: "Hello.", model: "mine/a", unmarked }];
      return ask(giving({ text: "Paid ", unmarked: true }), { messages }).answer;
    };
    expect(await following(true)).toMatchObject({
      text: "Paid ",
      warnings: [{ code: "answer_maybe_cut" }],
    });
    await expect(following(undefined)).rejects.toThrow("ended before the answer did");
  });
});

describe("what providers say", () => {
  const retryInfo = { "@type": "type.googleapis.com/google.rpc.RetryInfo", retryDelay: "12.5s" };
  test.each([
    [12_500, [{ error: { code: 429, message: "Quota exceeded.", details: [retryInfo] } }]],
    [45_800, { message: "You exceeded your current quota. Please retry in 45.8s." }],
    [11_054, { message: "Rate limit reached. Please try again in 11.054s. Visit the site." }],
    [820, { message: "Rate limit reached. Please try again in 820ms." }],
    [45_000, { message: "Over the token rate limit. Please retry after 45 seconds." }],
    [7000, { message: "Please retry after 45 seconds." }, { "x-ms-retry-after-ms": "7000" }],
  ])("a wait of %i ms is kept", async (ms, body, headers) => {
    const pauses = watchPauses();
    await ask(giving(http(429, body, headers), { text: "Hi" })).answer;
    expect(pauses).toEqual([expect.closeTo(ms)]);
  });

  test.each([
    [429, true],
    [529, true],
    [500, false],
  ])("with no wait stated, %i is left alone for seconds: %s", async (status, isLong) => {
    const pauses = watchPauses();
    await ask(giving(http(status)), { limits: { retryDelayMs: 250 } }).answer.catch(() => {});
    expect(pauses.map((ms) => ms >= 3000)).toEqual([isLong, isLong]);
  });

  const tooMuch =
    "Request too large for model `m` on tokens per minute (TPM): Limit 8000, Requested 8590";
  const violations = [{ quotaId: "GenerateRequestsPerDayPerProjectPerModel-FreeTier" }];
  test.each([
    ["fatal", 413, { message: tooMuch, code: "rate_limit_exceeded" }],
    ["fatal", 429, { message: tooMuch, code: "rate_limit_exceeded" }],
    ["fatal", 429, { message: "Quota exceeded.", details: [{ violations }, retryInfo] }],
    ["fatal", 429, { description: "You have used up your daily free allocation of neurons." }],
    ["transient", 429, { message: "Please try again in 2m59.5s." }],
    ["overflow", 413, { type: "request_too_large", message: "Request exceeds the maximum size" }],
    ["overflow", 400, "input length and max_tokens exceed context limit"],
    ["overflow", 400, "Input length 131393 exceeds the maximum allowed input length of 131040"],
    ["overflow", 400, "tokens in request more than max tokens allowed"],
  ])("%s at once: %i %j", async (kind, status, body) => {
    const { answer, seen } = ask(giving(http(status, body)));
    await expect(answer).rejects.toMatchObject({ kind });
    expect(seen.attempts).toBe(1);
  });

  test.each([
    ["temperature", "Unsupported value: 'temperature' does not support 0.2 with this model."],
    ["reasoning", "`reasoning_effort` is not supported with this model"],
    ["reasoning", '"llama3" does not support thinking'],
  ])("a refused %s is left out, with a warning", async (name, complaint) => {
    const provider = giving(http(400, complaint), { text: "Hi" });
    const settings = { temperature: 0.2, reasoning: "low" };
    const { warnings } = await ask(provider, { settings }).answer;
    expect(provider.requests[1].settings).toEqual({ ...settings, [name]: undefined });
    expect(warnings).toEqual([{ code: "setting_dropped", message: expect.stringContaining(name) }]);
  });

  test.each([
    ["image input is not supported", ["text", "file"]],
    ["'input_file' is not supported by llamacpp at this moment", ["image", "text"]],
    ["messages[1].content must be a string", ["text", "text"]],
  ])("after %j only that is left out, with a warning", async (complaint, types) => {
    const provider = giving(http(400, complaint), { text: "Hi" });
    const content = [
      { type: "image", mimeType: "image/png", data: "aGk=" },
      { type: "file", mimeType: "application/pdf", data: "aGk=" },
    ];
    const { warnings } = await ask(provider, { messages: [{ role: "user", content }] }).answer;
    expect(provider.requests[1].messages[0].content.map(({ type }) => type)).toEqual(types);
    expect(warnings).toMatchObject([{ code: "attachments_dropped" }]);
  });
});

describe("variables", () => {
  test("a missing key is named before any attempt", async () => {
    const { answer, seen } = ask(giving({ text: "Hi" }), { env: {} });
    await expect(answer).rejects.toThrow("MY_KEY is not set");
    expect(seen.attempts).toBe(0);
  });

  test.each([
    "\uFEFFX-Gate: Bearer a:gateway-secret\r\n\r\nX-Space : w1\r\n",
    ' {"X-Gate":"Bearer a:gateway-secret","x-space":"w1"}',
    { "X-Gate": "Bearer a:gateway-secret", "X-Space": "w1" },
  ])("headers may be written as %j, and are never quoted", async (MINE_HEADERS) => {
    const provider = giving(http(403, "Bad token a:gateway-secret"));
    const { answer } = ask(provider, { env: { MINE_HEADERS } });
    await expect(answer).rejects.toMatchObject({ message: "HTTP 403: Bad token [key]" });
    expect(provider.requests[0].headers).toEqual({
      "x-gate": "Bearer a:gateway-secret",
      "x-space": "w1",
    });
  });

  test.each(["a-secret-alone", '{"x-gate":"a-secret"', "bad name: a-secret"])(
    "headers written as %j are refused by name",
    async (MINE_HEADERS) => {
      const { answer } = ask(giving({ text: "Hi" }), { env: { MY_KEY: KEY, MINE_HEADERS } });
      await expect(answer).rejects.toThrow(/^MINE_HEADERS must be (?!.*secret)/);
    },
  );

  test("limits come from the provider or a variable, and bad names are explained", () => {
    const generate = () => {};
    const providers = {
      mine: { limits, generate },
      vague: { limits: () => ({}), generate },
      broken: { limits: () => undefined.size, generate },
    };
    const models = createModels(providers, resolveLimits());
    expect(models.limitsOf("mine/a", {})).toEqual(limits);
    expect(models.limitsOf("workers-ai/@cf/a/b", { WORKERS_AI_CONTEXT_TOKENS: "8,000" })).toEqual({
      contextTokens: 8000,
      outputTokens: 2000,
    });
    expect(models.limitsOf("ollama/qwen3", {}).contextTokens).toBe(4096);
    expect(models.limitsOf("gpt-5.3-chat-latest", {}).contextTokens).toBe(128_000);
    expect(() => models.limitsOf("constructor/a", {})).toThrow('no provider "constructor"');
    expect(() => models.limitsOf("", {})).toThrow("No model is named");
    expect(() => models.limitsOf("vague/a", {})).toThrow("need contextTokens");
    expect(() => models.limitsOf("broken/a", {})).toThrow(ModelError);
    expect(() => createModels({ mine: {} }, resolveLimits())).toThrow('"mine" needs limits');
  });
});

test("code that is put around a compatible provider's generate keeps its messages", async () => {
  const sent = [];
  const server = vi.spyOn(globalThis, "fetch").mockImplementation(async (_url, { body }) => {
    sent.push(JSON.parse(body).messages);
    return Response.json({ choices: [{ message: { content: "Yes." }, finish_reason: "stop" }] });
  });
  onTestFinished(() => server.mockRestore());
  const provider = compatible({ baseUrl: "http://127.0.0.1/v1" });
  const { generate } = provider;
  provider.generate = (request) => generate(request).then(() => generate(request));
  await ask(provider).answer;
  expect(sent).toEqual(Array(2).fill([{ role: "user", content: "Hi" }]));
});
