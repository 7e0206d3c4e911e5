// The requests of the tool and run workloads. Each one checks its answer.
import { equal, ok } from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { setTimeout } from "node:timers/promises";
import { API, ask, type Listener, listen, repeat, type Sent, send } from "../harness/http.ts";
import { askMcp, type Revision } from "../harness/mcp.ts";
import type { Case } from "../harness/measure.ts";
import {
  type ChatRequest,
  eventsOf,
  latestExchange,
  type Reply,
  stream,
} from "../harness/model.ts";
import type { Workerd } from "../harness/workerd.ts";

export const TOOLPOST = "bench/workers/toolpost.ts";
export const DEFERRED = "bench/workers/deferred.ts";
export const MIXED = "bench/workers/mixed.ts";
export const TOOL = "records_search3";
export const INPUT = {
  query: "carbide inserts",
  limit: 20,
  tags: ["lathe", "stock"],
  order: "best",
};
export const WORDS = Array.from({ length: 200 }, (_, index) => `word${index} `);

const CONNECTIONS = 8;
export const ANSWER = WORDS.join("");

type Output = { summary?: unknown; count?: unknown } | undefined;
export type Request = (origin: string, sent?: Sent) => Promise<void>;

export function checkOutput(output: Output): void {
  equal(output?.summary, "found carbide inserts");
  equal(output?.count, 22);
}

export const post: Request = async (origin, sent) =>
  checkOutput((await ask<{ output: Output }>(`${origin}${API}/tools/${TOOL}`, INPUT, sent)).output);

export const write: Request = (origin) =>
  post(origin, { headers: { "idempotency-key": randomUUID() } });

export const keylessWrite: Request = async (origin) => {
  const input = { ...INPUT, tags: ["lathe", randomUUID()] };
  checkOutput((await ask<{ output: Output }>(`${origin}${API}/tools/${TOOL}`, input)).output);
};

/** Sends the result of the call that `DEFERRED` deferred last. */
export const callBack: Request = async (origin) => {
  const { text: address } = await send(`${origin}/address`);
  equal((await ask<{ status: string }>(address, "done")).status, "ok");
};

export const execute: Request = async (origin) => {
  const body = { jsonrpc: "2.0", id: 1, method: TOOL, params: INPUT };
  checkOutput((await ask<{ result: Output }>(`${origin}${API}/execute`, body)).result);
};

export function mcpCall(revision: Revision): Request {
  const params = { name: TOOL, arguments: INPUT };
  return async (origin, sent) =>
    checkOutput((await askMcp(origin, revision, "tools/call", params, sent)).structuredContent);
}

export function mcpList(revision: Revision): Request {
  return async (origin) => {
    const { tools = [] } = await askMcp(origin, revision, "tools/list");
    ok(tools.length >= 50);
  };
}

export const initialize: Request = async (origin) => {
  const protocolVersion = "2025-06-18";
  const params = { protocolVersion, capabilities: {}, clientInfo: { name: "bench", version: "1" } };
  const answer = await askMcp(origin, protocolVersion, "initialize", params);
  equal(answer.protocolVersion, protocolVersion);
};

export function getPrompt(revision: Revision): Request {
  const params = { name: "help_apology", arguments: { orderId: "A-1" } };
  return async (origin) => {
    const { messages } = await askMcp(origin, revision, "prompts/get", params);
    equal(messages?.[0]?.content.text, "Apologise for the delay of A-1.");
  };
}

export function readResource(revision: Revision): Request {
  const params = { uri: "help://receipts/A-1" };
  return async (origin) => {
    const { contents } = await askMcp(origin, revision, "resources/read", params);
    equal(contents?.[0]?.text, "Receipt for A-1.");
  };
}

export const remoteRead: Request = async (origin) => {
  const params = { name: `upstream_${TOOL}`, arguments: INPUT };
  checkOutput((await askMcp(origin, "2026-07-28", "tools/call", params)).structuredContent);
};

export function requests(server: Workerd, count: number, request: Request): Case {
  return { server, count, load: () => repeat(count, CONNECTIONS, () => request(server.url)) };
}

/** Three turns of two parallel calls, then an answer in 200 chunks. It checks the tools' results. */
export function replyTo(request: ChatRequest): Reply {
  if (!request.tools) return { words: ["The records were searched."] };
  const { results } = latestExchange(request);
  for (const result of results) checkOutput(JSON.parse(result));
  if (results.length === 6) return { words: WORDS };
  const names = [0, 1].map((offset) => `records_search${results.length + offset}`);
  return { calls: names.map((name) => ({ name, input: INPUT })) };
}

export function startModel(delayMs = 0): Promise<Listener> {
  return listen(async (_request, body, response) => {
    if (delayMs > 0) await setTimeout(delayMs);
    stream(response, eventsOf(replyTo(JSON.parse(body)), body.length)).end();
  });
}

export async function run(origin: string, session: string = randomUUID()): Promise<void> {
  const body = { agent: "clerk", input: "Which inserts are in stock?" };
  const answer = await ask<{ text: string }>(`${origin}${API}/sessions/${session}/runs`, body);
  equal(answer.text, ANSWER, JSON.stringify(answer));
}

export function firstRuns(server: Workerd, count: number): Case {
  return { server, count, load: () => repeat(count, 1, () => run(server.url)) };
}

/** Runs 51 to 60 of a session. */
export function laterRuns(server: Workerd): Case {
  let session = "";
  const runs = (count: number): Promise<void> => repeat(count, 1, () => run(server.url, session));
  return {
    server,
    count: 10,
    prepare() {
      session = randomUUID();
      return runs(50);
    },
    load: () => runs(10),
  };
}
