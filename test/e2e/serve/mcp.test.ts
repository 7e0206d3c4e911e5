// What only a real connection shows, with the clients as they run in Node.
import { hash } from "node:crypto";
import { setTimeout } from "node:timers/promises";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { Client as ClientV1 } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport as TransportV1 } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { build } from "esbuild";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { root } from "../../support/aliases.ts";
import { startWorker } from "../../support/worker.ts";

const KINDS = ["auto", "legacy", "v1"];
// A cancel names only a request's ID, so clients that work at the same time each need a key.
const keyOf = (kind) => `key-of-${kind}-0123456789abcdef0123456789`;
const keys = KINDS.map((id) => ({ id, sha256: hash("sha256", keyOf(id)), grants: ["call:*"] }));

let worker;
beforeAll(async () => {
  worker = await startWorker("test/e2e/fixtures/mcp-worker.ts", {
    vars: { API_KEYS: JSON.stringify(keys) },
  });
});
afterAll(() => worker?.close());

const PATIENT = { timeout: 20_000 };
const stateOf = async (job) => (await worker.api("tools/jobs.states", {})).body.output[job];

async function connectAs(kind) {
  const info = { name: "test", version: "1" };
  const [client, Transport] =
    kind === "v1"
      ? [new ClientV1(info), TransportV1]
      : [new Client(info, { versionNegotiation: { mode: kind } }), StreamableHTTPClientTransport];
  const requestInit = { headers: { authorization: `Bearer ${keyOf(kind)}` } };
  await client.connect(new Transport(new URL("/mcp", worker.url), { requestInit }));
  onTestFinished(() => client.close());
  await client.listTools();
  const call = (params, options) =>
    client.callTool(params, ...(kind === "v1" ? [undefined] : []), options);
  return { client, call };
}

test("a client is told that a slow write on which it gave up was made, when it sends it again", async () => {
  async function giveUpAs(kind) {
    const { call } = await connectAs(kind);
    const job = `slow-${kind}`;
    const params = { name: "jobs_move", arguments: { job } };
    const patience = new AbortController();
    const first = call(params, { signal: patience.signal });
    await expect.poll(() => stateOf(job)).toBe("started");
    // The Worker listens for a cancel only once a write has taken a quarter of a second.
    await setTimeout(1500);
    patience.abort(new Error("Timed out."));
    await expect(first).rejects.toThrow(/timed out/i);
    // A closed connection is noticed when the answer becomes a stream, on the Worker's own timer of
    // two seconds. Nothing shows that until the write has ended.
    await setTimeout(3000);
    expect((await call(params)).content[0].text, kind).toMatch(/^in_progress/);
    await worker.api("tools/jobs.release", { job });
    await expect.poll(() => stateOf(job), PATIENT).toBe("finished");
    const texts = (await call(params)).content.map(({ text }) => text);
    expect(texts, kind).toEqual([
      expect.stringMatching(/^already_made.*The change was made/),
      JSON.stringify({ job }),
    ]);
  }
  await Promise.all(KINDS.map(giveUpAs));
});

describe.each(KINDS)("a client of kind %s", (kind) => {
  const connect = () => connectAs(kind);

  /** Starts a call, and hangs up once it has reported progress. */
  async function abandon(params) {
    const { client, call } = await connect();
    await expect(call(params, { onprogress: () => client.close() })).rejects.toThrow();
  }

  test("accepts the output of a change, and its absence", async () => {
    const { call } = await connect();
    expect((await call({ name: "jobs_code" })).structuredContent).toEqual({ code: "AB-1" });
    const garbled = await call({ name: "jobs_garble" });
    expect(garbled.isError).toBeFalsy();
    expect(garbled.structuredContent["toolpost/outputError"].code).toBe("invalid_output");
  });

  test.each(["jobs_scan", "jobs_scanWithSdk"])(
    "cancels a read by hanging up, on the route of %s",
    async (name) => {
      const job = `${name}-${kind}`;
      await abandon({ name, arguments: { job } });
      await expect.poll(() => stateOf(job), PATIENT).toBe("cancelled");
    },
  );

  test("does not stop a change by hanging up", async () => {
    const job = `move-${kind}`;
    const params = {
      name: "jobs_move",
      arguments: { job },
      _meta: { "toolpost/idempotencyKey": job },
    };
    await abandon(params);
    // A read that is abandoned later and has been cancelled shows that the hang-up has arrived.
    await abandon({ name: "jobs_scan", arguments: { job: `after-${job}` } });
    await expect.poll(() => stateOf(`after-${job}`), PATIENT).toBe("cancelled");
    expect(await stateOf(job)).toBe("started");

    await worker.api("tools/jobs.release", { job });
    await expect.poll(() => stateOf(job), PATIENT).toBe("finished");
    expect((await (await connect()).call(params)).structuredContent).toEqual({ job });
  });
});

test("the library reaches the MCP SDK only through import()", async () => {
  const { metafile } = await build({
    entryPoints: ["src/index.ts"],
    absWorkingDir: root,
    bundle: true,
    write: false,
    metafile: true,
    format: "esm",
    packages: "external",
  });
  const loaded = new Set(["src/index.ts"]);
  for (const file of loaded) {
    for (const { path, kind } of metafile.inputs[file]?.imports ?? []) {
      if (kind === "import-statement") loaded.add(path);
    }
  }
  expect(loaded).toContain("src/serve/mcp/direct.ts");
  expect([...loaded].filter((path) => path.startsWith("@modelcontextprotocol"))).toEqual([]);
});
