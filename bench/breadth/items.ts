import { equal } from "node:assert/strict";
import { randomUUID } from "node:crypto";
import type { Call, Run } from "../../src/api/types.ts";
import { API, ask, readInbox, repeat } from "../harness/http.ts";
import { askMcp } from "../harness/mcp.ts";
import { ADMIN_KEY } from "../harness/workerd.ts";
import { ANSWER, checkOutput, INPUT, mcpCall, run, TOOL, WORDS } from "../parts/workloads.ts";
import { newOAuthToken } from "./oauth.ts";
import type { Surroundings } from "./surroundings.ts";

type Work = (index: number) => Promise<unknown>;

export interface Item {
  what: string;
  /** The usual size. The large one is ten times it, unless it is given. */
  sizes: [usual: number, large?: number];
  /** How often the work is done in one sample. */
  count: number;
  /** Gets ready, and gives the work that is measured. */
  setUp(origin: string, size: number, around: Surroundings): Work | Promise<Work>;
}

/** Rows take 100 bytes each, so these are just under the limits of 4 and 8 MiB. */
const INPUT_ROWS = 41_000;
const OUTPUT_ROWS = 82_000;

function rowsOf(length: number): object {
  return {
    rows: Array.from({ length }, (_, id) => ({ id, name: "n".repeat(60), tags: ["a", "b"] })),
  };
}

function call<Output>(origin: string, tool: string, input: unknown): Promise<Call<Output>> {
  return ask(`${origin}${API}/tools/${tool}`, input, {
    headers: { "idempotency-key": randomUUID() },
  });
}

function sending(tool: string): Item["setUp"] {
  return (origin, size) => {
    const input = rowsOf(size);
    return async () => equal((await call(origin, tool, input)).output, size);
  };
}

function receiving(tool: string): Item["setUp"] {
  return (origin, length) => async () =>
    equal((await call<unknown[]>(origin, tool, { length })).output?.length, length);
}

function callingAs(
  newToken: (origin: string, around: Surroundings) => Promise<string>,
): Item["setUp"] {
  return async (origin, size, around) => {
    const tokens: string[] = [];
    await repeat(size, 4, async () => tokens.push(await newToken(origin, around)));
    const request = mcpCall("2026-07-28");
    return (index) =>
      request(origin, { headers: { authorization: `Bearer ${tokens[index % size]}` } });
  };
}

function batchOf(method: string, params: object, check: (result: never) => void): Item["setUp"] {
  return (origin, length) => async () => {
    const batch = Array.from({ length }, (_, id) => ({ jsonrpc: "2.0", id, method, params }));
    const replies = await ask<{ result: never }[]>(`${origin}${API}/execute`, batch);
    equal(replies.length, length);
    for (const { result } of replies) check(result);
  };
}

export const ITEMS: Record<string, Item> = {
  write: { what: "a direct write of N rows", sizes: [10], count: 100, setUp: sending("rows.save") },
  approval: {
    what: "a write of N rows, and its approval",
    sizes: [10],
    count: 50,
    setUp: (origin, size) => async () => {
      const { callId } = await call(origin, "rows.publish", rowsOf(size));
      equal((await ask<Call>(`${origin}${API}/calls/${callId}/approve`, {})).output, size);
    },
  },
  proxy: {
    what: "a proxied read with N tags",
    sizes: [100],
    count: 200,
    setUp: (origin, size) => async () => {
      const params = {
        name: `upstream_${TOOL}`,
        arguments: { ...INPUT, tags: Array(size).fill("in stock") },
      };
      const result = await askMcp(origin, "2026-07-28", "tools/call", params);
      equal(result.structuredContent?.count, INPUT.limit + size, JSON.stringify(result));
    },
  },
  oauth: {
    what: "an MCP call by one of N OAuth callers",
    sizes: [10],
    count: 500,
    setUp: callingAs(newOAuthToken),
  },
  jwt: {
    what: "an MCP call by one of N JWT callers",
    sizes: [50],
    count: 500,
    setUp: callingAs((_origin, around) => around.newJwt()),
  },
  batch: {
    what: "a batch of N reads",
    sizes: [13, 128],
    count: 40,
    setUp: batchOf(TOOL, INPUT, checkOutput),
  },
  "write-batch": {
    what: "a batch of N writes",
    sizes: [13, 128],
    count: 3,
    setUp: batchOf("rows.save", rowsOf(1), (result) => equal(result, 1)),
  },
  listeners: {
    what: "a run, streamed to N listeners",
    sizes: [50],
    count: 1,
    setUp: (origin, size, around) => async () => {
      const attached = Promise.withResolvers<void>();
      around.cue = attached.promise;
      const body = { agent: "clerk", input: "Which inserts are in stock?", mode: "background" };
      const { sessionId, runId } = await ask<Run>(`${origin}${API}/runs`, body);
      const url = `${origin}${API}/sessions/${sessionId}/runs/${runId}/events`;
      const headers = { authorization: `Bearer ${ADMIN_KEY}` };
      const streams = await Promise.all(
        Array.from({ length: size }, () => fetch(url, { headers })),
      );
      attached.resolve();
      for (const text of await Promise.all(streams.map((stream) => stream.text()))) {
        equal(text.split("event: text\n").length - 1, WORDS.length);
      }
      around.cue = undefined;
    },
  },
  chat: {
    what: "`chat/completions` after N messages",
    sizes: [20],
    count: 10,
    setUp: (origin, size) => async () => {
      const messages = Array.from({ length: size + 1 }, (_, index) =>
        index % 2 ? { role: "assistant", content: ANSWER } : { role: "user", content: "And now?" },
      );
      type Completion = { choices: { message: { content: string } }[] };
      const { choices } = await ask<Completion>(`${origin}${API}/chat/completions`, {
        model: "clerk",
        messages,
      });
      equal(choices[0]?.message.content, ANSWER);
    },
  },
  input: {
    what: "a read's input of N rows (to 4 MiB)",
    sizes: [INPUT_ROWS / 10],
    count: 1,
    setUp: sending("rows.count"),
  },
  "write-input": {
    what: "a write's input of N rows (to 4 MiB)",
    sizes: [INPUT_ROWS / 10],
    count: 1,
    setUp: sending("rows.save"),
  },
  output: {
    what: "a read's output of N rows (to 8 MiB)",
    sizes: [OUTPUT_ROWS / 10],
    count: 1,
    setUp: receiving("rows.list"),
  },
  "write-output": {
    what: "a write's output of N rows (to 8 MiB)",
    sizes: [OUTPUT_ROWS / 10],
    count: 1,
    setUp: receiving("rows.take"),
  },
  session: {
    what: "a run after N others in its session",
    sizes: [100],
    count: 40,
    async setUp(origin, size) {
      await repeat(size, 1, () => run(origin, "long"));
      return () => run(origin, "long");
    },
  },
  inbox: {
    what: "reading a whole inbox of N calls",
    sizes: [1000],
    count: 1,
    async setUp(origin, size) {
      await repeat(size, 16, () => call(origin, "rows.publish", rowsOf(1)));
      // The directory is fed after the answer, so the last calls take a moment to show.
      for (let tries = 0; tries < 20 && (await readInbox(origin)).length < size; ) tries++;
      return async () => equal((await readInbox(origin)).length, size);
    },
  },
};
