// The servers around the Worker: a model, an upstream MCP server, a JWT issuer and a KV store.
import { randomUUID } from "node:crypto";
import { setTimeout } from "node:timers/promises";
import { exportJWK, generateKeyPair, SignJWT } from "jose";
import { LOCK_VERSION } from "../../src/upstream/lock.ts";
import { type Listed, lockTool } from "../../src/upstream/mcp/lock.ts";
import { bundle } from "../harness/bundle.ts";
import { type Listener, listen } from "../harness/http.ts";
import { askMcp } from "../harness/mcp.ts";
import { eventsOf, stream } from "../harness/model.ts";
import { startWorkerd, type WorkerdOptions } from "../harness/workerd.ts";
import { replyTo, TOOL } from "../parts/workloads.ts";

export interface Surroundings {
  options: WorkerdOptions;
  /** While this is set, the model's answer waits for it, and then comes a chunk at a time. */
  cue?: Promise<unknown>;
  newJwt(): Promise<string>;
  close(): Promise<void>;
}

export async function startSurroundings(): Promise<Surroundings> {
  const model = await listen(async (_request, body, response) => {
    const reply = replyTo(JSON.parse(body));
    const events = eventsOf(reply, body.length);
    if (!surroundings.cue || "calls" in reply) return stream(response, events).end();
    await surroundings.cue;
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

  const surroundings: Surroundings = {
    options: {
      kv: new URL(kv.url).host,
      vars: {
        TOOLS: "50",
        COMPATIBLE_BASE_URL: model.url,
        UPSTREAM_LOCK: JSON.stringify(lock),
        ISSUER: issuer.url,
      },
    },
    newJwt: () =>
      new SignJWT({ sub: randomUUID(), iss: issuer.url, aud: "bench" })
        .setProtectedHeader({ alg: "RS256" })
        .setExpirationTime("1h")
        .sign(privateKey),
    close() {
      for (const server of [model, issuer, kv]) server.close();
      return upstream.stop();
    },
  };
  return surroundings;
}

/** workerd turns a KV binding's reads and writes into these requests. */
function startKv(): Promise<Listener> {
  const values = new Map<string, string>();
  return listen(({ method, url = "" }, body, response) => {
    const [key = ""] = url.split("?");
    if (method === "PUT") values.set(key, body);
    if (method === "DELETE") values.delete(key);
    if (method !== "GET") return response.end();
    return response.writeHead(values.has(key) ? 200 : 404).end(values.get(key));
  });
}
