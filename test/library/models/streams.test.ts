// Putting streams together, on generated answers. VITE_FUZZ_RUNS and VITE_FUZZ_SEED widen it.
import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { readAnswer as readMessages } from "../../../src/models/anthropic/answer.ts";
import { readAnswer as readChat } from "../../../src/models/chat/answer.ts";
import { readAnswer as readResponses } from "../../../src/models/openai/answer.ts";
import { ModelError } from "../../../src/models/provider.ts";
import { ENDLESS } from "../../support/models/endless.ts";
import { chunk, frame } from "../../support/models/frames.ts";
import { responseOf } from "./support.ts";

const { VITE_FUZZ_RUNS = 150, VITE_FUZZ_SEED = 20270102 } = import.meta.env;
const check = (property) =>
  fc.assert(property, { numRuns: Number(VITE_FUZZ_RUNS), seed: Number(VITE_FUZZ_SEED) });

const NAMES = ["get", "get_all", "pay"];

async function read(api, response, more) {
  const deltas = [];
  const request = {
    provider: "p",
    model: "m",
    messages: [],
    tools: NAMES.map((name) => ({ name })),
    settings: {},
    maxChars: 1_000_000,
    onText: (delta) => deltas.push(delta),
    onUsage() {},
    ...more,
  };
  const reader = {
    chat: () => readChat(response, request, {}),
    responses: () => readResponses(response, request),
    messages: () => readMessages(response, request),
  }[api];
  return { ...(await reader()), streamed: deltas.join("") };
}

const readEvents = (api, events, more) => read(api, responseOf(events.map(frame)), more);

/** A function that cuts text or bytes into pieces of generated sizes. */
const cutter = (max) =>
  fc.array(fc.integer({ min: 1, max }), { minLength: 1, maxLength: 6 }).map((sizes) =>
    Object.assign(
      (whole) => {
        const pieces = [];
        for (let at = 0; at < whole.length; at += pieces.at(-1).length) {
          pieces.push(whole.slice(at, at + sizes[pieces.length % sizes.length]));
        }
        return pieces;
      },
      { [fc.toStringMethod]: () => `cut(${sizes})` },
    ),
  );

const awkward = [
  "a",
  "0",
  " ",
  "\n",
  "\r",
  "é",
  "😀",
  "\u2028",
  "{",
  "}",
  "{}",
  "}{",
  '"',
  "\\",
  "<",
  "<th",
  "[",
  "data: ",
  "[DONE]",
];
const words = fc.string({ unit: fc.constantFrom(...awkward), maxLength: 12 });
const { object } = fc.letrec((tie) => ({
  object: fc.dictionary(fc.constantFrom("a", "b", "{", ""), tie("value"), {
    maxKeys: 3,
    noNullPrototype: true,
  }),
  value: fc.oneof(
    { maxDepth: 2 },
    words,
    fc.integer(),
    fc.constant(null),
    tie("object"),
    fc.array(tie("value"), { maxLength: 2 }),
  ),
}));
const answers = fc.record({
  text: words.map((text) => `${text}.`),
  thoughts: words,
  calls: fc.array(fc.record({ name: fc.constantFrom(...NAMES), input: object }), { maxLength: 3 }),
  cut: cutter(9),
  // How a Chat Completions server labels the pieces of its calls.
  labels: fc.constantFrom("both", "no index", "no ID", "index 0", "repeated", "repeated, no ID"),
});

const WRITERS = {
  chat({ text, thoughts, calls, cut, labels }) {
    const deltas = calls.flatMap(({ name, input }, n) => {
      const index = labels === "index 0" ? 0 : n;
      const head = {
        index: labels === "no index" ? undefined : index,
        id: labels.endsWith("no ID") ? undefined : `id${n}`,
      };
      return cut(JSON.stringify(input)).map((piece, place) =>
        place === 0 || labels.startsWith("repeated")
          ? { ...head, function: { name, arguments: piece } }
          : { index: head.index, function: { arguments: piece } },
      );
    });
    return [
      ...cut(thoughts).map((reasoning_content) => chunk({ reasoning_content })),
      ...cut(text).map((content) => chunk({ content })),
      ...deltas.map((delta) => chunk({ tool_calls: [delta] })),
      chunk({}, "stop"),
      "[DONE]",
    ];
  },
  responses({ text, thoughts, calls, cut }) {
    const deltas = (kind, whole) =>
      cut(whole).map((delta) => ({ type: `response.${kind}.delta`, output_index: 0, delta }));
    const output = [
      { type: "message", content: [{ type: "output_text", text }] },
      ...calls.map(({ name, input }) => ({
        type: "function_call",
        name,
        arguments: JSON.stringify(input),
      })),
    ];
    return [
      ...deltas("reasoning_text", thoughts),
      ...output.flatMap((item) => [
        ...(item.name
          ? deltas("function_call_arguments", item.arguments)
          : deltas("output_text", text)),
        { type: "response.output_item.done", item },
      ]),
      { type: "response.completed", response: { status: "completed", output } },
    ];
  },
  messages({ text, thoughts, calls, cut, labels }) {
    const blocks = [
      [{ type: "thinking" }, "thinking_delta", "thinking", thoughts],
      [{ type: "text", text: "" }, "text_delta", "text", text],
      ...calls.map(({ name, input }) => [
        { type: "tool_use", name, input: {} },
        "input_json_delta",
        "partial_json",
        JSON.stringify(input),
      ]),
    ];
    return [
      { type: "message_start", message: {} },
      ...blocks.flatMap(([content_block, type, field, whole], n) => {
        const index = labels === "index 0" ? 0 : n;
        const deltas = cut(whole).map((piece) => ({
          type: "content_block_delta",
          index,
          delta: { type, [field]: piece },
        }));
        return [{ type: "content_block_start", index, content_block }, ...deltas];
      }),
      { type: "message_delta", delta: { stop_reason: "end_turn" } },
      { type: "message_stop" },
    ];
  },
};

const runnable = ({ calls }) =>
  calls.filter(({ problem }) => !problem).map(({ name, input }) => ({ name, input }));

describe.each(Object.keys(WRITERS))("%s", (api) => {
  const write = WRITERS[api];

  test("an answer comes out whole, however its deltas, lines and bytes are cut", () =>
    check(
      fc.asyncProperty(
        answers,
        cutter(300),
        fc.constantFrom("\n", "\r\n", "\r"),
        fc.constantFrom("", ": ping\n\n"),
        async (sent, cutBytes, newline, filler) => {
          const body = write(sent).map(frame).join(filler).replaceAll("\n", newline);
          const answer = await read(api, responseOf(cutBytes(new TextEncoder().encode(body))));
          expect([answer.text, answer.streamed]).toEqual([sent.text, sent.text]);
          expect(runnable(answer)).toEqual(sent.calls);
          expect(answer.unmarked ?? false).toBe(false);
        },
      ),
    ));

  test("one that ends early is never taken as whole, and no call has other arguments", () =>
    check(
      fc.asyncProperty(answers, fc.nat(), async (sent, end) => {
        const body = write(sent).map(frame).join("");
        const answer = await read(api, responseOf([body.slice(0, end % body.length)])).catch(
          (error) => error,
        );
        if (answer instanceof Error) return void expect(answer.kind).toBe("transient");
        const calls = runnable(answer);
        expect(calls).toEqual(answer.unmarked ? sent.calls.slice(0, calls.length) : sent.calls);
        if (!answer.unmarked) expect(answer.text).toBe(sent.text);
      }),
    ));

  const junk = fc.constantFrom(undefined, null, 0, 7, "", "x", true, [], [null], {}, { a: 1 });
  test("a field of the wrong type gives text and named calls, or a failure that says so", () =>
    check(
      fc.asyncProperty(answers, fc.nat(), junk, async (sent, place, value) => {
        const events = JSON.parse(JSON.stringify(write(sent)));
        const fields = [];
        JSON.stringify(events, function (key, member) {
          if (key && this !== events) fields.push([this, key]);
          return member;
        });
        const [holder, key] = fields[place % fields.length];
        holder[key] = value;
        const answer = await readEvents(api, events).catch((error) => error);
        if (answer instanceof Error) return void expect(answer).toBeInstanceOf(ModelError);
        expect(answer.text).toBeTypeOf("string");
        expect(answer.text).not.toMatch(/undefined|\[object/);
        for (const { name } of answer.calls) expect(name).toBeTypeOf("string");
      }),
    ));
});

describe("thoughts in the text", () => {
  const saying = (pieces) => [...pieces.map((content) => chunk({ content })), chunk({}, "stop")];
  const tags = fc.constantFrom(
    ["<think>", "</think>"],
    ["\n<think>\n", "\n</think>\n\n"],
    ["<thought>", "</thought>"],
    ["[THINK]", "[/THINK]"],
  );
  const reply = words.map((text) => `Yes${text}`);

  test("are never shown when a tag opens them", () =>
    check(
      fc.asyncProperty(
        tags,
        words,
        reply,
        cutter(9),
        async ([open, close], thoughts, text, cut) => {
          const answer = await readEvents("chat", saying(cut(open + thoughts + close + text)));
          expect([answer.text, answer.streamed]).toEqual([text, text]);
        },
      ),
    ));

  test("are left out of the answer when only a tag closes them, and next time are not streamed", () =>
    check(
      fc.asyncProperty(words, reply, cutter(9), async (thoughts, text, cut) => {
        const events = saying(cut(`${thoughts}\n</think>\n\n${text}`));
        const { text: first, replay } = await readEvents("chat", events);
        const messages = [{ role: "assistant", content: first, model: "p/m", replay }];
        const second = await readEvents("chat", events, { messages });
        expect([first, second.text, second.streamed]).toEqual([text, text, text]);
      }),
    ));

  test("are not streamed from a model that is known for it, whose plain answer still comes", async () => {
    const model = "deepseek-ai/DeepSeek-R1";
    const thinking = await readEvents("chat", saying(["Hm.", "</think>", "Yes"]), { model });
    expect(thinking.streamed).toBe("Yes");
    expect((await readEvents("chat", saying(["Y", "es"]), { model })).text).toBe("Yes");
  });

  test.each([
    "End them with `</think>`.",
    "They sit between <think> and </think>.",
    '{"tag":"a</think>b"}',
    "Like this:\n```\n</think>\n```",
  ])("%j is text", async (text) => {
    expect((await readEvents("chat", saying([...text]))).text).toBe(text);
  });
});

test.each(ENDLESS)("$api: a stream of endless $what is given up on", async ({ api, pieces }) => {
  const state = { pulled: 0 };
  const answer = read(api, responseOf(pieces(), state), { maxChars: 20_000 });
  await expect(answer).rejects.toMatchObject({
    kind: "fatal",
    message: expect.stringMatching(/answerChars|calls/),
  });
  expect(state.pulled).toBeLessThan(17_000_000);
});
