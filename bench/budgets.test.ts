// The costs that do not depend on the machine. `npm run bench` measures the rest.
import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { aliases, root } from "../test/support/aliases.ts";
import { bundle } from "./harness/bundle.ts";
import { API, ask, repeat } from "./harness/http.ts";
import { REVISIONS } from "./harness/mcp.ts";
import { scratch } from "./harness/project.ts";
import { startWorkerd, TOOLPOST_OBJECTS } from "./harness/workerd.ts";
import { meterEach, readMeter, serveMetered } from "./parts/rows.ts";
import {
  execute,
  keylessWrite,
  mcpCall,
  mcpList,
  post,
  run,
  startModel,
  TOOLPOST,
} from "./parts/workloads.ts";

const LAZY = [
  "openai",
  "@anthropic-ai/sdk",
  "@modelcontextprotocol/client",
  "@modelcontextprotocol/server",
  "@cloudflare/workers-oauth-provider",
  "jose",
  "oauth4webapi",
];

const model = await startModel();
afterAll(() => model.close());

test("a minified Worker with every SDK is under 2.1 MB", async () => {
  const { size } = statSync(await bundle("bench/workers/every-sdk.ts"));
  expect(size).toBeLessThan(2_100_000);
});

test("a run writes at most 22 rows and 40 KB in a new session, and 16 rows later", async () => {
  const server = await serveMetered(TOOLPOST, model.url);
  onTestFinished(() => server.stop());
  // The directory's tables and the shared contracts are written here, once for all sessions.
  await ask(`${server.url}${API}/sessions`);
  await meterRun(server, "earlier");

  const { sessionBytes } = await readMeter(server);
  expect(await meterRun(server, "session")).toBeLessThanOrEqual(22);
  expect((await readMeter(server)).sessionBytes - sessionBytes).toBeLessThan(40_000);
  expect(await meterRun(server, "session")).toBeLessThanOrEqual(16);
  expect(await meterRun(server, "session")).toBeLessThanOrEqual(16);
});

/** The rows that a run writes. The last clears the alarm, and comes after its answer. */
async function meterRun(server, session) {
  await run(server.url, session);
  const readings = [];
  await expect
    .poll(async () => readings.push(await readMeter(server)) && readings.at(-1).isAlarmSet)
    .toBe(false);
  const total = (name) => readings.reduce((sum, reading) => sum + reading[name], 0);
  expect(total("directory")).toBeGreaterThan(0);
  return total("written");
}

test("under steady traffic, a write without a key takes 8 rows", async () => {
  const server = await serveMetered(TOOLPOST, model.url, "write");
  onTestFinished(() => server.stop());
  const write = () => keylessWrite(server.url);
  // Each of the caller's logs makes its tables once.
  await repeat(200, 4, write);
  const { written, directory } = await meterEach(server, 300, write);
  expect([Math.round(written), directory > 0]).toEqual([8, true]);
});

test("a plain tool call evaluates no SDK that it does not use", async () => {
  const { script, marked } = await bundleWithMarks();
  expect([...marked].sort()).toEqual(LAZY.toSorted());
  const vars = { TOOLS: "50", COMPATIBLE_BASE_URL: model.url };
  const server = await startWorkerd(script, { vars, objects: TOOLPOST_OBJECTS });
  onTestFinished(() => server.stop());
  const evaluated = () => ask(`${server.url}/evaluated`);

  for (const request of [post, execute, ...REVISIONS.map(mcpCall), ...REVISIONS.map(mcpList)]) {
    await request(server.url);
  }
  expect(await evaluated()).toEqual([]);
  await run(server.url);
  expect(await evaluated()).toEqual(["openai"]);

  // A Worker with a remote service loads its client at start, where CPU is not a request's.
  const proxy = await startWorkerd(script, { vars: { ...vars, REMOTE: "" } });
  onTestFinished(() => proxy.stop());
  expect(await ask(`${proxy.url}/evaluated`)).toEqual(["@modelcontextprotocol/client"]);
});

/** A bundle in which each module of those packages notes that it was evaluated. */
async function bundleWithMarks() {
  const script = join(scratch(), "marked.js");
  const marked = new Set();
  const mark = ({ path }) => {
    const name = LAZY.find((name) => path.includes(`/node_modules/${name}/`));
    if (!name) return undefined;
    marked.add(name);
    return { contents: `${readFileSync(path, "utf8")}\n;globalThis.evaluated.add("${name}");` };
  };
  await build({
    entryPoints: [join(root, "bench/workers/every-sdk.ts")],
    outfile: script,
    bundle: true,
    format: "esm",
    conditions: ["workerd", "worker", "browser"],
    external: ["cloudflare:*", "node:*"],
    alias: aliases,
    banner: { js: "globalThis.evaluated = new Set();" },
    plugins: [{ name: "mark", setup: (build) => build.onLoad({ filter: /\.m?js$/ }, mark) }],
  });
  return { script, marked };
}
