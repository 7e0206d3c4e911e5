// A new user's first hour, in a renamed copy of this repository, against `npm run dev`.
import { existsSync, globSync, readFileSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import * as v2 from "@modelcontextprotocol/client";
import { Client as ClientV1 } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport as TransportV1 } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { afterAll, beforeAll, expect, test } from "vitest";
import {
  copyRepository,
  remove,
  sh,
  startDev,
  tempDir,
  writeFiles,
} from "../../package/project.ts";
import { root } from "../../support/aliases.ts";
import { startModelServer } from "../../support/models/server.ts";

const cwd = tempDir();
const read = (path) => readFileSync(join(cwd, path), "utf8");
const CLIENT = { name: "test", version: "1" };
const models = await startModelServer(script);
const ownVars = `\uFEFF# Mine\r\nCOMPATIBLE_BASE_URL=${models.vars.COMPATIBLE_BASE_URL}`;
let dev: Awaited<ReturnType<typeof startDev>>;

// This repository's owner may have changed these in any way. `test:package` runs the real ones.
const OWNERS_FILES = ["tools", "agents", "test/tools", "wrangler.json", "wrangler.jsonc"];
const WORKER = `import { createWorker } from "toolpost";
import agents from "./agents/index.ts";
import services from "./tools/index.ts";

const worker = createWorker({ services, agents });
export const { Session, Directory } = worker;
export default { fetch: worker.fetch };
`;
const SERVICE = `import { service, tool } from "toolpost";
import * as z from "zod";

export const stockroom = service("stockroom", {
  tools: {
    count: tool({
      description: "Count how many of a product are in the stockroom.",
      input: z.object({ sku: z.string() }),
      output: z.object({ sku: z.string(), left: z.int() }),
      effect: "read",
      run: ({ sku }) => ({ sku, left: Number(sku.slice(2)) * 11 }),
    }),
  },
});
`;
const AGENTS = `import { agent } from "toolpost";
import { stockroom } from "../tools/stockroom.ts";

const keeper = { instructions: "Keep the stock.", tools: [stockroom] };

export default [
  agent("offline", { ...keeper, model: "offline/demo" }),
  agent("loopback", { ...keeper, model: "compatible/local" }),
];
`;

/** Asks for the product that the user names, then repeats the tool's answer. */
function script({ body }) {
  const { role, content } = body.messages.at(-1);
  if (role === "tool") return { text: `The tool says ${content}` };
  return { calls: [{ name: "stockroom_count", input: { sku: /S-\d+/.exec(content)[0] } }] };
}

async function api(path, body) {
  const response = await fetch(`${dev.url}/agents/api/v1/${path}`, {
    method: body ? "POST" : "GET",
    headers: { authorization: `Bearer ${dev.key}` },
    body: JSON.stringify(body),
  });
  return response.json();
}

const ask = (agent, sku) =>
  api(`sessions/${agent}/runs`, { agent, input: `How many of ${sku} are in the stockroom?` });

beforeAll(async () => {
  copyRepository(cwd);
  symlinkSync(join(root, "node_modules"), join(cwd, "node_modules"));
  for (const path of OWNERS_FILES) remove(join(cwd, path));
  writeFiles(cwd, {
    "package.json": JSON.stringify({ ...JSON.parse(read("package.json")), name: "my-tools" }),
    ".dev.vars": ownVars,
    "tools/stockroom.ts": SERVICE,
    "tools/index.ts": `import { stockroom } from "./stockroom.ts";\nexport default [stockroom];\n`,
    "worker.ts": WORKER,
    // The AI binding must not make it ask for an account.
    "wrangler.toml": `main = "worker.ts"\n${read("examples/wrangler.toml")}\n[ai]\nbinding = "AI"\n`,
    "test/worker.ts": read("test/library/worker.ts"),
    "vitest.config.ts": read("vitest.config.ts").replace(/wrangler\.jsonc?/, "wrangler.toml"),
    "agents/index.ts": AGENTS,
  });
  dev = await startDev({ cwd });
});
afterAll(async () => {
  await dev?.stop();
  models.close();
  remove(cwd);
});

test("the first start adds a key, and its curl line discovers the new service", async () => {
  expect(dev.key).toMatch(/^[\da-f]{64}$/);
  expect(dev.console).toBe(`${dev.url}/#key=${dev.key}`);
  expect(read(".dev.vars").replace(/(?<=CONNECTIONS_KEY=)[\da-f]{64}/, "")).toBe(
    `${ownVars}\r\nADMIN_KEY=${dev.key}\r\nCONNECTIONS_KEY=\r\n`,
  );
  const { tools } = JSON.parse(await sh(dev.curl, { cwd }));
  expect(tools["stockroom.count"].parameters.required).toEqual(["sku"]);
  expect((await fetch(`${dev.url}/agents/api/v1/tools`)).status).toBe(401);
});

test("the tool answers over HTTP, over JSON-RPC and to the CLI with no flags", async () => {
  expect((await api("tools/stockroom.count", { sku: "S-1" })).output.left).toBe(11);
  const request = { jsonrpc: "2.0", id: 1, method: "stockroom.count", params: { sku: "S-2" } };
  expect((await api("execute", request)).result.left).toBe(22);
  const printed = await sh(`npm run -s toolpost -- call stockroom.count '{"sku":"S-3"}'`, { cwd });
  expect(JSON.parse(printed).left).toBe(33);
});

test.each([
  [
    "v2",
    () => new v2.Client(CLIENT, { versionNegotiation: { mode: "auto" } }),
    v2.StreamableHTTPClientTransport,
  ],
  ["v1", () => new ClientV1(CLIENT), TransportV1],
])("the printed MCP entry serves the %s client", async (_, createClient, Transport) => {
  const client = createClient();
  const { url, headers } = dev.mcp;
  await client.connect(new Transport(new URL(url), { requestInit: { headers } }));
  expect((await client.listTools()).tools.map(({ name }) => name)).toContain("stockroom_count");
  const result = await client.callTool({ name: "stockroom_count", arguments: { sku: "S-4" } });
  expect(result.structuredContent).toEqual({ sku: "S-4", left: 44 });
  await client.close();
});

test("a conversation calls the tool on both models, and goes on after a restart", async () => {
  const agents = ["offline", "loopback"];
  const answer = (left) => ({ status: "completed", text: expect.stringContaining(left) });
  for (const agent of agents) expect(await ask(agent, "S-5")).toMatchObject(answer("55"));

  const before = dev;
  await dev.stop();
  await expect(fetch(`${before.url}/health`)).rejects.toThrow();
  expect(existsSync(join(cwd, ".wrangler/toolpost-dev.json"))).toBe(false);
  dev = await startDev({ cwd });
  expect(dev.key).toBe(before.key);

  const run = ["user", "assistant", "tool", "assistant"];
  for (const agent of agents) {
    expect(await ask(agent, "S-6")).toMatchObject(answer("66"));
    const { messages } = await api(`sessions/${agent}/messages`);
    expect(messages.map(({ role }) => role)).toEqual([...run, ...run]);
  }
  expect(models.requests.at(-1).body.messages).toContainEqual(
    expect.objectContaining({ role: "tool", content: '{"sku":"S-5","left":55}' }),
  );
  expect(models.refusals).toEqual([]);
});

test("without the examples, the Worker serves, and a new service passes its test", async () => {
  await dev.stop();
  for (const folder of ["tools", "agents"]) remove(join(cwd, folder));
  writeFiles(cwd, {
    "tools/index.ts": "export default [];\n",
    "agents/index.ts": "export default [];\n",
    "worker.ts": read("worker.ts").replace("agents }", 'agents, console: false, basePath: "/v2" }'),
  });
  dev = await startDev({ cwd });
  expect(dev.console).toBeUndefined();
  expect(dev.curl).toContain(`${dev.url}/v2/tools`);
  expect(JSON.parse(await sh(dev.curl, { cwd })).tools).toEqual({});
  const listAgents = dev.curl.replace(/tools$/, "agents");
  expect(JSON.parse(await sh(listAgents, { cwd }))).toEqual({ agents: [] });
  await dev.stop();

  await sh("npm run toolpost -- new notes", { cwd });
  expect(await sh("npm run test:tools", { cwd })).toMatch(/Test Files +1 passed/);
});

test("the library's tests import no file that a clone's owner may change or delete", () => {
  const tests = globSync("test/{library,e2e,support}/**/*.ts", { cwd: root });
  const imported = tests.flatMap((path) =>
    Array.from(
      readFileSync(join(root, path), "utf8").matchAll(
        /^(?:import|export|\}).* from "(\.\..*)";$/gm,
      ),
      ([, from]) => `${join(dirname(path), from)} in ${path}`,
    ),
  );
  expect(imported.length).toBeGreaterThan(100);
  expect(
    imported.filter((line) => /^(tools|agents|bench|worker|test.(tools|worker))\b/.test(line)),
  ).toEqual([]);
});
