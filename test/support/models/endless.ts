// Streams that never end, in each part of an answer that a reader keeps.
import { chunk, frame } from "./frames.ts";

const WORDS = "on and on ";
const call = (fields) => chunk({ tool_calls: [{ index: 0, function: fields }] });
const block = (content_block) => ({ type: "content_block_start", index: 0, content_block });
const more = (delta) => ({ type: "content_block_delta", index: 0, delta });

/** What is repeated, and what comes first. An event is framed, and text is sent as it is. */
const STREAMS = {
  chat: {
    text: [chunk({ content: "x" })],
    "white space": [chunk({ content: " " })],
    "thoughts in tags": [chunk({ content: WORDS }), chunk({ content: "<think>" })],
    reasoning: [chunk({ reasoning_content: WORDS })],
    "reasoning details": [
      chunk({ reasoning_details: [{ type: "reasoning.encrypted", data: WORDS }] }),
    ],
    arguments: [call({ name: "get", arguments: '{"a":1}' }), call({ name: "get", arguments: "[" })],
    calls: [call({ name: "get", arguments: '{"a":1}' })],
    "one line": [WORDS, "data: "],
    "one event": [`data: ${WORDS}\n`],
    "JSON body": [WORDS, '{"choices":"'],
    "keep-alives": [": wait\n\n", chunk({})],
  },
  responses: {
    text: [{ type: "response.output_text.delta", delta: "x" }],
    reasoning: [{ type: "response.reasoning_text.delta", delta: WORDS }],
    arguments: [{ type: "response.function_call_arguments.delta", delta: WORDS }],
    items: [{ type: "response.output_item.done", item: { type: "reasoning" } }],
  },
  messages: {
    text: [more({ type: "text_delta", text: "x" }), block({ type: "text", text: "" })],
    reasoning: [more({ type: "thinking_delta", thinking: WORDS }), block({ type: "thinking" })],
    arguments: [
      more({ type: "input_json_delta", partial_json: WORDS }),
      block({ type: "tool_use" }),
    ],
    blocks: [block({ type: "text" })],
  },
};

const textOf = (piece) => (typeof piece === "string" ? piece : frame(piece));

export const ENDLESS = Object.entries(STREAMS).flatMap(([api, streams]) =>
  Object.entries(streams).map(([what, [repeated, first = ""]]) => ({
    api,
    what,
    *pieces() {
      const one = textOf(repeated);
      const many = one.repeat(16_000 / one.length);
      yield textOf(first) + many;
      while (true) yield many;
    },
  })),
);
