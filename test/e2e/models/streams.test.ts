// The ways in which servers that call themselves compatible bend Chat Completions.
import { describe, expect, test } from "vitest";
import { chunk, frame } from "../../support/models/frames.ts";
import { startModelSuite } from "../../support/models/suite.ts";

const { models, session, complete, lastBody } = await startModelSuite();

const A = '{"orderId":"A"}';
const B = '{"orderId":"B"}';
const NAME = "shop_get";
const part = (index, id, name, json) => ({ index, id, function: { name, arguments: json } });
const calling = (parts, finish = "tool_calls") => ({
  events: [...parts.map((it) => chunk({ tool_calls: [it].flat() })), chunk({}, finish), "[DONE]"],
});
const saying = (...pieces) => pieces.map((content) => chunk({ content }));
const _ = undefined;

describe("calls are put together when", () => {
  test.each([
    ["both are at index 0", [part(0, "a", NAME, A), part(0, "b", NAME, B)]],
    ["neither has an index", [part(_, "a", NAME, A), part(_, "b", NAME, B)]],
    ["neither has an index or an ID", [part(_, "", NAME, A), part(_, "", NAME, B)]],
    ["both are at index 0 with no ID", [part(0, _, NAME, A), part(0, _, NAME, B)]],
    ["both have the same ID", [part(0, "null", NAME, A), part(1, "null", NAME, B)]],
    ["both have the same ID and index", [part(0, "null", NAME, A), part(0, "null", NAME, B)]],
    ["they come in one chunk", [[part(0, "a", NAME, A), part(1, "b", NAME, B)]]],
    ["indexes start at 1", [part(1, "a", NAME, A), part(2, "b", NAME, B)]],
    [
      "they interleave",
      [part(0, "a", NAME), part(1, "b", NAME), part(1, _, _, B), part(0, _, _, A)],
    ],
    [
      "they interleave by ID alone",
      [part(_, "a", NAME), part(_, "b", NAME), part(_, "a", _, A), part(_, "b", _, B)],
    ],
    [
      "the second starts under the first one's index",
      [part(0, "a", NAME, A), part(0, "b", NAME), part(1, _, _, B)],
    ],
  ])("%s", async (_title, parts) => {
    const { results } = await complete("compatible", [calling(parts, "stop")]);
    expect(results.map(({ content }) => content)).toEqual([A, B]);
  });

  const [head, tail] = [A.slice(0, 6), A.slice(6)];
  test.each([
    ["the ID and name repeat", [part(0, "a", NAME, head), part(0, "a", NAME, tail)]],
    [
      "later fields are empty",
      [part(0, "a", NAME, head), part(0, "", "", tail), part(1, "", "", "")],
    ],
    ["later fields are null", [part(0, "a", NAME, null), part(null, null, null, A)]],
    ["each piece has a new ID", [part(0, "a", NAME, head), part(0, "b", _, tail)]],
    ["the name comes in pieces", [part(0, "a", "shop"), part(0, _, "_get"), part(0, _, _, A)]],
    ["the name comes last", [part(0, "a", _, A), part(0, _, NAME)]],
    ["arguments are an object", [part(0, "a", NAME, { orderId: "A" })]],
    ["arguments are encoded twice", [part(0, "a", NAME, JSON.stringify(A))]],
    ["arguments accumulate", [part(0, "a", NAME, head), part(0, _, _, A)]],
    ["{} comes first", [part(0, "a", NAME, "{}"), part(0, _, _, head), part(0, _, _, tail)]],
    ["{} comes last", [part(0, "a", NAME, A), part(0, _, _, "{}")]],
    [
      "a last piece restates them",
      [part(0, "a", NAME, head), part(0, _, _, tail), part(0, "a", NAME, JSON.stringify(A))],
    ],
    ["the call is sent again at another index", [part(0, "a", NAME, A), part(1, "a", NAME, A)]],
  ])("%s, and run once", async (_title, parts) => {
    const { results } = await complete("compatible", [calling(parts)]);
    expect(results.map(({ content }) => content)).toEqual([A]);
  });

  test("two equal calls have their own IDs", async () => {
    const reply = calling([part(0, "a", NAME, A), part(1, "b", NAME, A)]);
    expect((await complete("compatible", [reply])).results).toHaveLength(2);
  });

  test("a nested object starts like the whole", async () => {
    const pieces = ['{"filter":', '{"tags":[]}', "}"];
    const reply = calling(pieces.map((json) => part(0, "a", "shop_list_all", json)));
    expect((await complete("compatible", [reply])).results[0].content).toBe(pieces.join(""));
  });
});

describe("a call is not run when", () => {
  test("two different sets of arguments are joined", async () => {
    const reply = calling([part(0, "a", NAME, A), part(0, _, _, B)]);
    expect((await complete("compatible", [reply])).results).toMatchObject([{ isError: true }]);
  });

  test("the token limit was reached, whatever the finish reason", async () => {
    const chat = session();
    const calls = [{ name: "shop_refund", input: { orderId: "A", cents: 12 } }];
    await chat.run("compatible-tuned", [{ calls, usage: { output: 4000 } }]);
    expect(await chat.results()).toMatchObject([{ isError: true }]);
  });

  test("the stream ends unmarked before its arguments", async () => {
    const events = [chunk({ tool_calls: [part(0, "a", "shop_list_all", "")] })];
    expect((await complete("compatible", [{ events }])).results).toEqual([]);
  });
});

describe("the text is whole when", () => {
  const stream = [...saying("Né 10"), chunk({}, "stop"), "[DONE]"].map(frame).join("");
  const message = { role: "assistant", content: "Né 10" };
  test.each([
    ["no finish reason comes", { events: saying("Né ", "10") }],
    ["the server stays on after [DONE]", { raw: [stream], fault: "hang" }],
    ["digits come as numbers", { events: saying("Né ", 1, 0) }],
    [
      "it comes in parts",
      { events: saying([{ type: "thinking" }, { type: "text", text: "Né 10" }]) },
    ],
    ["thoughts come first in tags", { events: saying("\n<th", "ink>Hm</thi", "nk>\n\n", "Né 10") }],
    ["only a tag ends the thoughts", { events: saying("Hm.\n</thi", "nk>\n\n", "Né 10") }],
    [
      "chunks lack choices or a delta",
      { events: [{ choices: [] }, { choices: null }, { choices: [{}] }, ...saying(null, "Né 10")] },
    ],
    ["the last chunk repeats it", { events: [...saying("Né 10"), { choices: [{ message }] }] }],
    [
      "there is a BOM, comments and CRLF",
      { raw: [`\uFEFF: hi\n\n${stream}`.replaceAll("\n", "\r\n")] },
    ],
    ["it comes byte by byte", { raw: [...Buffer.from(stream)].map((byte) => Buffer.of(byte)) }],
    [
      "the last blank line is missing",
      { raw: [frame(chunk({ content: "Né 10" }, "stop")).trim()] },
    ],
    ["the server does not stream", { status: 200, body: { choices: [{ message }] } }],
  ])("%s", async (_title, reply) => {
    const ended = reply.events ? { events: [...reply.events, "[DONE]"] } : reply;
    expect((await complete("compatible", [ended])).text).toBe("Né 10");
    expect(models.requests).toHaveLength(1);
  });

  test("the server never marks its end", async () => {
    models.script = () => ({ events: saying("Né ", "10") });
    expect(await complete("compatible")).toMatchObject({
      text: "Né 10",
      warnings: [{ code: "answer_maybe_cut" }],
    });
  });

  test.each(["<", "<thing> and <think>"])("it is %j", async (text) => {
    expect((await complete("compatible", [{ text }])).text).toBe(text);
  });
});

test.each([
  ["Groq", { x_groq: { usage: { prompt_tokens: 9, completion_tokens: 4 } } }, 0],
  [
    "DeepSeek",
    { usage: { prompt_tokens: 9, completion_tokens: 4, prompt_cache_hit_tokens: 5 } },
    5,
  ],
  ["Gemini", { usage: { prompt_tokens: 9, completion_tokens: 1, total_tokens: 13 } }, 0],
])("usage is read as %s reports it", async (_title, fields, cachedTokens) => {
  const events = [
    { ...chunk({ content: "Hi" }), ...fields },
    { ...chunk({}, "stop"), usage: null },
  ];
  const { usage } = await complete("compatible", [{ events }]);
  expect(usage).toEqual({ inputTokens: 9, outputTokens: 4, cachedTokens });
});

test("a server that sends reasoning or signatures gets them back without a preset", async () => {
  const extra_content = { vertex: { thought_signature: "abc" } };
  const { events } = calling([{ ...part(0, "a", NAME, A), extra_content }]);
  await complete("compatible", [{ events: [chunk({ reasoning_content: "Hm." }), ...events] }]);
  expect(lastBody().messages[2]).toMatchObject({
    reasoning_content: "Hm.",
    tool_calls: [{ id: "a", extra_content }],
  });
});

test.each([
  ["an error chunk without choices", { events: [{ error: { code: 502, message: "Upstream" } }] }],
  ["an error in a choice", { events: [{ choices: [{ error: { code: 429, message: "Slow" } }] }] }],
  ["an error event in plain text", { raw: ["event: error\ndata: Worker died\n\n"] }],
  ["an error as the finish reason", { events: [...saying("Ha"), chunk({}, "error"), "[DONE]"] }],
  ["an error as the body of a 200", { status: 200, body: { error: "Model is loading" } }],
  ["an empty stream", { events: [] }],
  ["nothing but [DONE]", { events: ["[DONE]"] }],
  ["half an event", { raw: [frame(saying("Ha")[0]), 'data: {"choi'] }],
])("%s is tried again", async (_title, reply) => {
  expect((await complete("compatible", [reply])).text).toBe("Done.");
});

test.each([
  [
    "No credit",
    { status: 429, body: { error: { code: "insufficient_quota", message: "No credit" } } },
  ],
  ["Bad field", { status: 400, body: [{ error: { code: 400, message: "Bad field" } }] }],
  ["extra_forbidden", { status: 422, body: { detail: [{ type: "extra_forbidden" }] } }],
  [
    "The cause",
    { events: [{ error: { code: 402, message: "Error", metadata: { raw: "The cause" } } }] },
  ],
  ["wait 3600 s", { status: 429, headers: { "retry-after": "3600" } }],
  ["web page", { status: 200, body: "<!doctype html>" }],
])("a run fails at once with %j", async (cause, reply) => {
  expect((await session().run("compatible", [reply])).error.message).toContain(cause);
  expect(models.requests).toHaveLength(1);
});

describe("Groq's refusal of the model's own call", () => {
  const error = { code: "tool_use_failed", message: "missing properties: 'orderId'" };

  test.each([
    ["as a 400", { status: 400, body: { error } }],
    ["inside the stream", { raw: [`event: error\ndata: ${JSON.stringify({ error })}\n\n`] }],
  ])("is fed back when it comes %s", async (_title, reply) => {
    await complete("groq", [reply]);
    expect(JSON.stringify(lastBody().messages)).toContain("missing properties");
  });

  test("ends the run if it never stops", async () => {
    models.script = () => ({ status: 400, body: { error } });
    expect((await session().run("groq")).status).toBe("failed");
    expect(models.requests.length).toBeLessThanOrEqual(10);
  });
});

test.each([
  ["text", '{"orderId":812345678901234567}'],
  ["text encoded twice", JSON.stringify('{"orderId":812345678901234567}')],
  ["an object", { orderId: JSON.rawJSON("812345678901234567") }],
])("arguments sent as %s are refused if a number would lose digits", async (_title, sent) => {
  const { results } = await complete("compatible", [calling([part(0, "a", NAME, sent)])]);
  expect(results[0].content).toContain("orderId: the number 812345678901234567 ");
});
