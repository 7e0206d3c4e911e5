// The servers around the Worker: a model, an MCP server, a REST API, a JWT issuer and a KV store.
import { randomUUID } from "node:crypto";
import { setTimeout } from "node:timers/promises";
import { exportJWK, generateKeyPair, SignJWT } from "jose";
import { LOCK_VERSION } from "../../src/upstream/lock.ts";
import { type Listed, lockTool } from "../../src/upstream/mcp/lock.ts";
import { bundle } from "../harness/bundle.ts";
import { type Listener, listen } from "../harness/http.ts";
import { askMcp } from "../harness/mcp.ts";
import {
  type ChatRequest,
  eventsOf,
  latestExchange,
  type Reply,
  stream,
} from "../harness/model.ts";
import { startWorkerd, type WorkerdOptions } from "../harness/workerd.ts";
import { replyTo, TOOL } from "../parts/workloads.ts";

/** The model answers this with the same, in one turn. */
export const GREETING = "Hello.";

/** A message that is a JSON list of these has the model make those calls. */
export interface ScriptedCall {
  name: string;
  input: unknown;
}

export interface Surroundings {
  options: WorkerdOptions;
  /** An API that answers with as many rows as its query's first parameter says. */
  restUrl: string;
  /** The model's answers wait until `work` is done. The one that waited comes a chunk at a time. */
  holdingAnswers<Result>(work: () => Promise<Result>): Promise<Result>;
  newJwt(): Promise<string>;
  close(): Promise<void>;
}

export async function startSurroundings(): Promise<Surroundings> {
  let held: Promise<unknown> | undefined;
  const model = await listen(async (_request, body, response) => {
    const reply = answerTo(JSON.parse(body));
    const events = eventsOf(reply, body.length);
    if (!held || "calls" in reply) return stream(response, events).end();
    await held;
    for (const event of events) await setTimeout(1, stream(response, [event]));
    return response.end();
  });

  const upstream = await startWorkerd(await bundle("bench/workers/sdk.ts"), {
    vars: { TOOLS: "5" },
  });
  const listed = (await askMcp(upstream.url, "2026-07-28", "tools/list")).tools as Listed[];
  const lock = {
    lockVersion: LOCK_VERSION,
    url: `${upstream.url}/mcp`,
    server: { name: "records", version: "1.0.0" },
    tools: { [TOOL]: lockTool(listed.find(({ name }) => name === TOOL) as Listed) },
    prompts: {},
  };

  const { publicKey, privateKey } = await generateKeyPair("RS256");
  const keySet = JSON.stringify({ keys: [await exportJWK(publicKey)] });
  const issuer = await listen((_request, _body, response) => response.end(keySet));
  const kv = await startKv();
  const rest = await listen(({ url = "" }, _body, response) => {
    const { rows } = rowsOf(Number(url.split("=")[1]));
    response.setHeader("content-type", "application/json").end(JSON.stringify(rows));
  });

  return {
    options: {
      kv: new URL(kv.url).host,
      vars: {
        TOOLS: "50",
        COMPATIBLE_BASE_URL: model.url,
        UPSTREAM_LOCK: JSON.stringify(lock),
        ISSUER: issuer.url,
      },
    },
    restUrl: rest.url,
    holdingAnswers(work) {
      const done = work().finally(() => {
        held = undefined;
      });
      held = done;
      return done;
    },
    newJwt: () =>
      new SignJWT({ sub: randomUUID(), iss: issuer.url, aud: "bench" })
        .setProtectedHeader({ alg: "RS256" })
        .setExpirationTime("1h")
        .sign(privateKey),
    close() {
      for (const server of [model, issuer, kv, rest]) server.close();
      return upstream.stop();
    },
  };
}

/** After scripted calls, the answer is how many of them succeeded. */
function answerTo(request: ChatRequest): Reply {
  const { said, results } = latestExchange(request);
  if (said.endsWith(GREETING)) return { words: [GREETING] };
  if (!said.startsWith("[{")) return replyTo(request);
  if (results.length === 0) return { calls: JSON.parse(said) };
  return { words: [`${results.filter((result) => !result.startsWith("Error")).length}`] };
}

export function rowsOf(length: number): { rows: object[] } {
  return {
    rows: Array.from({ length }, (_, id) => ({ id, name: "n".repeat(60), tags: ["a", "b"] })),
  };
}

/** workerd turns a KV binding's reads, writes and lists into these requests. */
function startKv(): Promise<Listener> {
  const values = new Map<string, string>();
  return listen(({ method, url = "" }, body, response) => {
    const [path = "", query] = url.split("?");
    const key = decodeURIComponent(path.slice(1));
    if (!key) {
      const prefix = new URLSearchParams(query).get("prefix") ?? "";
      const names = [...values.keys()].filter((name) => name.startsWith(prefix));
      return response.end(
        JSON.stringify({ keys: names.map((name) => ({ name })), list_complete: true }),
      );
    }
    if (method === "PUT") values.set(key, body);
    if (method === "DELETE") values.delete(key);
    if (method !== "GET") return response.end();
    return response.writeHead(values.has(key) ? 200 : 404).end(values.get(key));
  });
}
