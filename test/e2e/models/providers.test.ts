import { describe, expect, test } from "vitest";
import { PROVIDERS } from "../../support/models/names.ts";
import { MODEL_KEY } from "../../support/models/server.ts";
import { startModelSuite } from "../../support/models/suite.ts";

const { models, worker, session, complete, lastBody } = await startModelSuite();

const APIS = ["openai", "anthropic", "compatible"];
const get = (orderId, more) => ({ name: "shop_get", input: { orderId }, ...more });
const sent = () => JSON.stringify(lastBody());
const image = { type: "image", mimeType: "image/png", data: "cGhvdG8=" };

test.each(["openai", "anthropic", "deepseek", "openrouter"])(
  "%s: a useChat page gets the reasoning before the text",
  async (agent) => {
    models.queue.push({ thinking: "They greet me, so I greet them.", text: "Hello." });
    const messages = [{ id: "m", role: "user", parts: [{ type: "text", text: "Hi" }] }];
    await worker.api(`chat/ui/${agent}`, { id: agent, messages });
    const { body } = await worker.api(`chat/ui/${agent}/${agent}/messages`);
    expect(body.messages[1].parts.slice(1)).toMatchObject([
      { type: "reasoning", text: "They greet me, so I greet them." },
      { type: "text", text: "Hello." },
    ]);
  },
);

describe.each(PROVIDERS)("%s", (provider) => {
  test("calls tools in parallel, counts usage and keeps a stable prefix", async () => {
    const run = await complete(provider, [
      { text: "Looking.", calls: [get("A-1"), get("B-2")] },
      { text: "Both found. ✓" },
    ]);
    expect(run.text).toBe("Both found. ✓");
    expect(run.usage).toEqual({ inputTokens: 200, outputTokens: 20, cachedTokens: 80 });
    expect(run.results.map(({ content }) => JSON.parse(content).orderId)).toEqual(["A-1", "B-2"]);
    const [first, second] = models.requests;
    expect(first.headers.traceparent).toContain(run.traceId);
    expect(second.body.tools).toEqual(first.body.tools);
    const history = ({ body }) => body.messages ?? body.input;
    expect(history(second).slice(0, history(first).length)).toEqual(history(first));
  });

  test("searches for a tool, and calls it", async () => {
    const { results } = await complete(`${provider}-search`, [
      { thinking: "Which?", calls: [{ name: "searchTools", input: { query: "get" } }] },
      {
        thinking: "That.",
        calls: [{ name: "callTool", input: { name: "shop_get", input: { orderId: "A" } } }],
      },
    ]);
    expect(results[1]).toMatchObject({ name: "shop_get", content: '{"orderId":"A"}' });
    expect(lastBody().tools).toHaveLength(2);
  });

  test("takes the agent's settings in its own terms", async () => {
    await complete(`${provider}-tuned`);
    const expected = {
      openai: { max_output_tokens: 4000, reasoning: { effort: "low" }, service_tier: "flex" },
      anthropic: { max_tokens: 4000, output_config: { effort: "low" } },
      mistral: { max_tokens: 4000, temperature: 0.2, reasoning_effort: "high" },
    }[provider] ?? { max_tokens: 4000, temperature: 0.2, reasoning_effort: "low" };
    expect(lastBody()).toMatchObject(expected);
    if (provider === "groq") expect(lastBody()).not.toHaveProperty("stream_options");
  });

  test("sees images, or a note where they were", async () => {
    const input = [{ type: "text", text: "What is this?" }, image];
    const run = await session().run(provider, [{ calls: [{ name: "shop_picture" }] }], { input });
    expect(run.status).toBe("completed");
    const isBlind = ["deepseek", "workers-ai"].includes(provider);
    expect(sent().includes("cGhvdG8=")).toBe(!isBlind);
    expect(sent().includes("Y2hhcnQ=")).toBe(!isBlind);
    expect(sent().includes("cannot see")).toBe(isBlind);
    expect(models.refusals.length > 0).toBe(provider === "workers-ai");
    expect(run.warnings?.map(({ code }) => code)).toEqual(
      isBlind ? ["attachments_dropped"] : undefined,
    );
  });

  test("reads a PDF in its own form, or the run says that it did not", async () => {
    const pdf = {
      type: "file",
      mimeType: "application/pdf",
      filename: "bill.pdf",
      data: "JVBERi0=",
    };
    const run = await session().run(provider, [], { input: [{ type: "text", text: "Sum?" }, pdf] });
    expect(run.status).toBe("completed");
    const url = "data:application/pdf;base64,JVBERi0=";
    const file = { type: "file", file: { filename: "bill.pdf", file_data: url } };
    const source = { type: "base64", media_type: "application/pdf", data: "JVBERi0=" };
    const form = {
      openai: { type: "input_file", filename: "bill.pdf", file_data: url },
      anthropic: { type: "document", source, title: "bill.pdf" },
      gemini: { type: "image_url", image_url: { url } },
      mistral: { type: "document_url", document_url: url },
      openrouter: file,
      compatible: file,
    }[provider];
    const { content } = (lastBody().messages ?? lastBody().input).at(-1);
    if (form) expect([content[1], run.warnings]).toEqual([form, undefined]);
    else {
      expect(content).toBe("Sum?\n[A file that you cannot read: bill.pdf]");
      expect(run.warnings).toMatchObject([{ code: "attachments_dropped" }]);
    }
  });

  test("is sent valid history after ill-formed names, reused IDs and blank text", async () => {
    const chat = session();
    const calls = ["shop.get", "", "x".repeat(99), "get<|channel|>", "shop_blank"].map((name) => ({
      name,
      id: name ? undefined : "call_0",
    }));
    await chat.run("compatible", [
      { calls },
      { calls: [get("A", { id: "a|b c" })] },
      { text: " " },
    ]);
    const repeat = { calls: [get("A", { id: "call00001" })] };
    const run = await chat.run(provider, [repeat, repeat], { input: "Half a pair: \ud83d" });
    expect(models.refusals).toEqual([]);
    expect(run.status).toBe("completed");
    expect(await chat.results()).toHaveLength(8);
  });

  test("is sent valid history after a cancel between a call and its result", async () => {
    const chat = session();
    const calls = [get("A"), { name: "shop_wait" }];
    const { runId } = await chat.run(provider, [{ calls }], { mode: "background" });
    await expect
      .poll(async () => (await chat.messages()).length, { timeout: 30_000 })
      .toBeGreaterThan(1);
    await worker.api(`${chat.path}/runs/${runId}/cancel`, {});
    expect((await chat.run(provider)).status).toBe("completed");
    expect(models.refusals).toEqual([]);
    expect(sent()).toMatch(/cancel/i);
  });
});

describe.each(APIS)("arguments from %s", (api) => {
  const resultOf = async (reply) => (await complete(api, [reply])).results[0];

  test.each(["", " ", "null"])("%j counts as {}", async (json) => {
    const result = await resultOf({ calls: [{ name: "shop_list_all", json }] });
    expect(result).toMatchObject({ content: "{}", isError: false });
  });

  test("an object sent as JSON text is decoded", async () => {
    const input = { filter: '{"tags":["a"]}' };
    const result = await resultOf({ calls: [{ name: "shop_list_all", input }] });
    expect(JSON.parse(result.content)).toEqual({ filter: { tags: ["a"] } });
  });

  test.each(['{"orderId":"A","cents":12', "[1]", "{orderId: A}"])("%s never runs", async (json) => {
    const result = await resultOf({ calls: [{ name: "shop_refund", json }] });
    expect(result.isError).toBe(true);
    expect(sent()).toContain("not a whole JSON object");
  });

  test("a length stop spoils the last call even though it parses", async () => {
    const chat = session();
    const calls = [get("A"), { name: "shop_refund", input: { orderId: "A", cents: 12 } }];
    await chat.run(api, [{ calls, stop: "length" }]);
    expect((await chat.results()).at(-1)).toMatchObject({ name: "shop_refund", isError: true });
    expect((await chat.run(api)).status).toBe("completed");
    expect(models.refusals).toEqual([]);
  });
});

describe("schemas", () => {
  const schemaOf = (name) => {
    const tool = lastBody()
      .tools.map((t) => t.function ?? t)
      .find((t) => t.name === name);
    return tool.parameters ?? tool.input_schema;
  };

  test.each([...APIS, "gemini"])("are loosened for %s and enforced in full", async (provider) => {
    const { results } = await complete(provider, [
      {
        calls: [
          { name: "odd_pay", input: { kind: "card", last4: "1234" } },
          { name: "odd_pay", input: { kind: "card", iban: "DE1" } },
          { name: "odd_mail", input: { to: ".a@example.com" } },
          { name: "odd_query", input: { $top: 10 } },
          { name: "odd_query", input: { $top: 11 } },
        ],
      },
    ]);
    expect(results.map(({ isError }) => isError)).toEqual([false, true, true, false, true]);
    expect(schemaOf("odd_pay")).toMatchObject({
      required: ["kind"],
      properties: { kind: { enum: ["card", "bank"] }, last4: {}, iban: {} },
    });
    expect(Object.keys(schemaOf("odd_page").properties)).toEqual(["id", "url"]);
    expect(JSON.stringify(schemaOf("odd_query"))).toContain("$top");
    expect(sent()).not.toContain("draft-07");
  });

  test("a long name has a short alias that calls the tool", async () => {
    await complete("openai");
    const { name } = lastBody().tools.find(({ name }) => name.includes("very_"));
    const { results } = await complete("openai", [{ calls: [{ name }] }]);
    expect(results[0].isError).toBe(false);
  });
});

describe("reasoning", () => {
  const turn = { text: "One moment.", thinking: "A private thought.", calls: [get("A")] };

  test.each([
    ["deepseek", '"reasoning_content":"A private thought."'],
    ["openrouter", '"text":"A private thought."'],
    ["anthropic", '"thinking":"A private thought."'],
    ["gemini", /"thought_signature":"[^"]+="/],
    ["openai", /"encrypted_content":.*"phase":"commentary"/],
  ])("goes back to %s, and to no one else", async (provider, trace) => {
    const chat = session();
    await chat.run(provider, [turn]);
    expect(sent()).toMatch(trace);
    for (const other of PROVIDERS.filter((name) => name !== provider)) {
      expect((await chat.run(other)).status).toBe("completed");
      expect(sent()).not.toContain("A private thought");
    }
    expect(models.refusals).toEqual([]);
  });

  test("a block that holds only a signature goes back too", async () => {
    await complete("anthropic", [{ ...turn, thinking: "" }]);
    expect(lastBody().messages[1].content[0]).toMatchObject({ type: "thinking", thinking: "" });
  });

  test.each([
    ["nothing changes", "anthropic", {}, 3],
    ["the instructions change", "anthropic", { instructions: "Be brief." }, 1],
    ["the tools change", "anthropic-tuned", {}, 1],
    ["the model changes", "other-claude", {}, 1],
  ])("signed thinking is kept only while valid when %s", async (_, agent, request, kept) => {
    const chat = session();
    await chat.run("anthropic", [turn]);
    await chat.run(agent, [turn], request);
    expect(models.refusals).toEqual([]);
    expect(sent().match(/"signature"/g)).toHaveLength(kept);
  });

  test("each model in a fallback gets the history by its own rules", async () => {
    const down = { status: 403 };
    const run = await complete("fallback", [turn, down, turn, down, down, turn]);
    expect(models.requests.map(({ provider }) => provider).join(" ")).toBe(
      "deepseek deepseek mistral deepseek mistral anthropic deepseek",
    );
    expect(run.results).toHaveLength(3);
  });

  test("reasoning that its provider no longer accepts is dropped", async () => {
    const body = { error: { message: "The encrypted content could not be verified." } };
    await complete("openai", [turn, { status: 400, body }]);
    expect(sent()).not.toContain('"encrypted_content":');
  });

  test("an OpenAI model behind a gateway gets what it takes, by its name or by its complaint", async () => {
    await complete("gateway");
    expect(lastBody()).toMatchObject({ max_completion_tokens: 4000, reasoning_effort: "low" });
    const message = "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.";
    await complete("compatible-tuned", [{ status: 400, body: { error: { message } } }]);
    expect(lastBody().max_completion_tokens).toBe(4000);
    expect(lastBody()).not.toHaveProperty("max_tokens");
  });

  test("older models get only what they take", async () => {
    await complete("unprefixed", [turn]);
    expect(lastBody()).toMatchObject({ model: "gpt-4.1", temperature: 0.2, store: false });
    await complete("haiku", [turn]);
    expect(lastBody().thinking).toEqual({ type: "enabled", budget_tokens: 1024 });
  });
});

test("offline/demo calls a tool and quotes it, with no request to any model", async () => {
  const { text } = await complete("demo", [], { input: "Refund 1200 cents of order A-1001" });
  expect(text).toContain('{"orderId":"A-1001","cents":1200}');
  expect(models.requests).toEqual([]);
});

test("cache markers go where they are wanted", async () => {
  const cache_control = { type: "ephemeral" };
  await complete("anthropic");
  expect(lastBody()).toMatchObject({ cache_control, system: [{ cache_control }] });
  await complete("openrouter");
  expect(lastBody()).toMatchObject({ cache_control });
  await complete("latest-claude");
  expect(lastBody()).toMatchObject({ cache_control });
  await complete("groq");
  expect(sent()).not.toContain("cache_control");
});

test("a request past Groq's allowance for a minute goes to the next model, whole", async () => {
  const message = "Request too large for model `m` on tokens per minute (TPM): Limit 8000";
  const chat = session();
  await chat.run("fallback");
  const run = await chat.run("fallback", [{ status: 413, body: { error: { message } } }]);
  expect(run.status).toBe("completed");
  expect(models.requests.map(({ provider }) => provider)).toEqual([
    "deepseek",
    "deepseek",
    "mistral",
  ]);
});

describe.each(APIS)("failures of %s", (api) => {
  test.each(["end", "error"])(
    "a stream that breaks off with an %s is tried again",
    async (fault) => {
      const text = "The first try goes on for quite a while before it breaks.";
      const run = await complete(api, [{ text, fault, at: 0.7 }, { text: "Second try." }]);
      expect(run.text).toBe("Second try.");
    },
  );

  test("Retry-After is waited for", async () => {
    await complete(api, [{ status: 429, headers: { "retry-after": "0.3" } }]);
    expect(models.requests[1].time - models.requests[0].time).toBeGreaterThan(250);
  });

  test.each([
    [
      "Gemini's details",
      {
        status: 429,
        body: [{ error: { message: "Slow down.", details: [{ retryDelay: "0.3s" }] } }],
      },
    ],
    [
      "an error in the stream",
      { events: [{ type: "error", code: "rate_limit_exceeded", message: "Try again in 300ms." }] },
    ],
  ])("so is a wait in %s", async (_, reply) => {
    await complete(api, [reply]);
    expect(models.requests[1].time - models.requests[0].time).toBeGreaterThan(250);
  });

  test("a lasting failure is named after three attempts, and the session goes on", async () => {
    const chat = session();
    const down = { status: 503, body: "<html>Down for repairs</html>" };
    const run = await chat.run(api, [down, down, down, down]);
    expect(run.status).toBe("failed");
    expect(run.error.message).toMatch(/503.*repairs/);
    expect(models.requests).toHaveLength(3);
    expect((await chat.run(api)).status).toBe("completed");
  });

  test("an overflow is summarised away, never between a call and its result", async () => {
    const chat = session();
    for (const id of ["A", "B", "C"]) await chat.run(api, [{ calls: [get(id)] }]);
    const run = await chat.run(api, [{ calls: [get("D")] }, { overflow: true }, { text: "Gist." }]);
    expect(run).toMatchObject({ status: "completed", text: "Done." });
    expect(sent()).toContain("Gist.");
    expect(models.refusals).toEqual([]);
  });
});

// These come last, since they restart the Worker with other variables.
describe("variables", () => {
  const failureOf = async (agent) => (await session().run(agent)).error.message;

  test("a missing or wrong one is named, and no key is shown", async () => {
    const vars = {
      ANTHROPIC_API_KEY: "",
      GROQ_API_KEY: "a-wrong-secret-key",
      COMPATIBLE_BASE_URL: "",
      MISTRAL_BASE_URL: "127.0.0.1:1/v1",
      GEMINI_CONTEXT_TOKENS: "lots",
    };
    await worker.redeploy({ vars });
    expect(await failureOf("anthropic")).toContain("ANTHROPIC_API_KEY is not set");
    expect(await failureOf("own")).toContain("MY_KEY is not set");
    expect(await failureOf("compatible")).toContain("COMPATIBLE_BASE_URL is not set");
    expect(await failureOf("mistral")).toContain("MISTRAL_BASE_URL must be a URL");
    expect(await failureOf("gemini")).toContain("GEMINI_CONTEXT_TOKENS must be");
    expect(await failureOf("groq")).toMatch(/provided: \[key\].*GROQ_API_KEY/);
    expect(models.requests).toHaveLength(1);
  });

  test("they work as people paste them, and OpenAI's go only to OpenAI", async () => {
    const vars = {
      MY_KEY: ` ${MODEL_KEY}\n`,
      MY_SERVER_BASE_URL: `${models.url}/mine/chat/completions`,
      ANTHROPIC_BASE_URL: `${models.url}/anthropic/v1/`,
      COMPATIBLE_BASE_URL: `${models.url}/compatible/`,
      COMPATIBLE_API_KEY: "",
      OPENAI_ORG_ID: "org-private",
      OPENAI_CUSTOM_HEADERS: "X-Gateway-Key: private",
    };
    await worker.redeploy({ vars });
    for (const agent of ["own", "anthropic", "compatible"]) await complete(agent);
    const { headers } = models.requests.at(-1);
    expect(headers.authorization).toBeUndefined();
    expect(JSON.stringify(headers)).not.toContain("private");
  });

  test("a gateway's headers go to that provider alone, and may stand in for its key", async () => {
    const headers = `cf-aig-authorization: Bearer gate\nAuthorization: Bearer ${MODEL_KEY}`;
    const vars = {};
    for (const name of ["OPENAI", "ANTHROPIC", "GROQ"]) {
      Object.assign(vars, { [`${name}_HEADERS`]: headers, [`${name}_API_KEY`]: "" });
    }
    await worker.redeploy({ vars });
    for (const agent of ["openai", "anthropic", "groq", "mistral"]) await complete(agent);
    const seen = models.requests.map(({ headers }) => headers["cf-aig-authorization"]);
    expect(seen).toEqual([...Array(3).fill("Bearer gate"), undefined]);
  });

  test("a small context is summarised before it overflows", async () => {
    await worker.redeploy({ vars: { COMPATIBLE_CONTEXT_TOKENS: 6000 } });
    models.script = ({ body }) => ({
      text: body.tools ? "Done." : "Gist.",
      usage: { input: JSON.stringify(body).length >> 2 },
    });
    const chat = session();
    for (let n = 0; n < 8; n++) await chat.run("compatible", [], { input: "word ".repeat(600) });
    expect(sent()).toContain("Gist.");
  });
});
