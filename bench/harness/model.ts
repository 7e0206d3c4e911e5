// Chat Completions on loopback.
import type { ServerResponse } from "node:http";

export interface ChatMessage {
  role: string;
  content: string | { text: string }[] | null;
}

export interface ChatRequest {
  messages: ChatMessage[];
  tools?: unknown[];
}

export type Reply = { calls: { name: string; input: unknown }[] } | { words: string[] };

export function contentOf({ content }: ChatMessage): string {
  return typeof content === "string" ? content : (content ?? []).map(({ text }) => text).join("");
}

/** What the user said last, and the tools' results since. */
export function latestExchange({ messages }: ChatRequest): { said: string; results: string[] } {
  const start = messages.findLastIndex(({ role }) => role === "user");
  const results = messages.slice(start).filter(({ role }) => role === "tool");
  return { said: contentOf(messages[start] as ChatMessage), results: results.map(contentOf) };
}

let lastId = 0;

/** The input is a guess from the size of the request. */
export function tokensOf(reply: Reply, requestChars: number): [input: number, output: number] {
  return [Math.ceil(requestChars / 4), ("words" in reply ? reply.words : reply.calls).length];
}

/** A reply's events, as SSE text. */
export function eventsOf(reply: Reply, requestChars: number): string[] {
  const id = `chatcmpl-${++lastId}`;
  const event = (fields: object): string =>
    `data: ${JSON.stringify({ id, object: "chat.completion.chunk", created: 1, model: "bench", ...fields })}\n\n`;
  const chunk = (delta: object, finish_reason: string | null = null): string =>
    event({ choices: [{ index: 0, delta, finish_reason }] });
  const deltas =
    "words" in reply
      ? reply.words.map((content) => ({ content }))
      : reply.calls.map(({ name, input }, index) => {
          const called = { name, arguments: JSON.stringify(input) };
          return {
            tool_calls: [
              { index, id: `call_${lastId}_${index}`, type: "function", function: called },
            ],
          };
        });
  const [prompt_tokens, completion_tokens] = tokensOf(reply, requestChars);
  const total_tokens = prompt_tokens + completion_tokens;
  return [
    chunk({ role: "assistant", content: "" }),
    ...deltas.map((delta) => chunk(delta)),
    chunk({}, "words" in reply ? "stop" : "tool_calls"),
    event({ choices: [], usage: { prompt_tokens, completion_tokens, total_tokens } }),
    "data: [DONE]\n\n",
  ];
}

/** Writes each event as an HTTP chunk of its own, as real servers do. The caller ends the response. */
export function stream(response: ServerResponse, events: string[]): ServerResponse {
  if (!response.headersSent) response.writeHead(200, { "content-type": "text/event-stream" });
  for (const event of events) response.write(event);
  return response;
}
