import { execFileSync } from "node:child_process";
import { readFileSync, realpathSync } from "node:fs";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { root } from "../../support/aliases.ts";
import { startWorker } from "../../support/worker.ts";
import { connectTo, createProject, until, workerSource } from "../fixtures/remote/project.ts";

const BRIDGE_TOKEN = "bridge-token-0123456789";
const FIXTURE = readFileSync(`${import.meta.dirname}/../fixtures/remote/stdio-server.mjs`, "utf8");
const SERVER = { command: "node", args: ["server.mjs"] };

function projectWith(config) {
  const project = createProject();
  project.write("server.mjs", FIXTURE);
  project.write(".mcp.json", typeof config === "string" ? config : JSON.stringify(config));
  return project;
}

async function startBridge(project, env = { BRIDGE_TOKEN }) {
  const bridge = project.start(["bridge", "--port", "0", "--json"], env);
  const { servers } = await until(() => JSON.parse(bridge.output.stdout));
  return { ...bridge, servers, url: servers[0].url };
}

/** A bridge and a client of its first server, for one test. */
async function bridged({ onTestFinished }, config, env = {}) {
  const project = projectWith(config);
  const bridge = await startBridge(project, { BRIDGE_TOKEN, ...env });
  const client = await connectTo(bridge.url, BRIDGE_TOKEN);
  onTestFinished(() => bridge.stop().then(project.remove));
  const call = async (name) => JSON.parse((await client.callTool({ name })).content[0].text);
  return { project, bridge, client, call };
}

/** A process that nobody has reaped yet has ended all the same. */
function isRunning(pid) {
  const states = execFileSync("ps", ["-A", "-o", "pid=,stat="], { encoding: "utf8" });
  return new RegExp(`^ *${pid} +[^Z ]`, "m").test(states);
}

describe.concurrent("a child", () => {
  test("gets only its listed environment, its arguments as text, and a known directory", async (context) => {
    const env = { LEVEL: 3, KEY: `\${LISTED}`, MODE: `\${UNSET:-quiet}` };
    const server = { command: "node", args: ["../server.mjs", "$(id); *"], env, cwd: "tools" };
    const config = `\uFEFF${JSON.stringify({ mcpServers: { one: server } }, null, 2)}`;
    const { project, call } = await bridged(context, config, { LISTED: "yes", UNLISTED: "no" });
    const seen = await call("inspect");
    expect(seen.env).toEqual({ PATH: process.env.PATH, LEVEL: "3", KEY: "yes", MODE: "quiet" });
    expect(seen.argv.at(-1)).toBe("$(id); *");
    expect(seen.cwd).toBe(realpathSync(project.path("tools")));
  });

  test("may write null for what it leaves out", async (context) => {
    const script = `require("readline").createInterface(process.stdin).on("line", (line) => {
      const { id, method } = JSON.parse(line);
      const result = method === "initialize"
        ? { protocolVersion: "2025-06-18", instructions: null, capabilities: { tools: { listChanged: null }, prompts: null }, serverInfo: { name: "net", version: "1", title: null } }
        : { content: [{ type: "text", text: "a\\u2028b" }], structuredContent: { due: null }, isError: null, _meta: null };
      if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, result, error: null }));
    })`;
    const { client } = await bridged(context, { command: "node", args: ["-e", script] });
    expect(await client.callTool({ name: "any" })).toMatchObject({
      content: [{ type: "text", text: "a\u2028b" }],
      structuredContent: { due: null },
    });
  });

  test("may speak only the modern protocol, and hears of a cancel", async (context) => {
    const { bridge, client } = await bridged(context, {
      command: "node",
      args: ["server.mjs", "modern"],
    });
    const controller = new AbortController();
    const waiting = client.callTool({ name: "wait" }, { signal: controller.signal }).catch(String);
    await until(() => expect(bridge.output.stderr).toContain("[server] waiting"));
    controller.abort();
    await waiting;
    await until(() => expect(bridge.output.stderr).toContain("[server] cancelled"));
  });

  test("is started again although a daemon that it left behind holds its pipes", async (context) => {
    const { bridge, call } = await bridged(context, SERVER);
    const daemon = await call("daemon");
    context.onTestFinished(() => void process.kill(daemon));
    const dying = call("die").catch(String);
    await until(() => expect(bridge.output.stderr).toContain("server has ended"));
    expect(await dying).toMatch(/closed/i);
    expect(await call("inspect")).toHaveProperty("pid");
    expect((await bridge.stop()).code).toBe(0);
  });

  test.for(["SIGINT", "SIGKILL"])("ends with its whole group on %s", async (signal, context) => {
    const { bridge, call } = await bridged(context, SERVER);
    const pids = await call("fork");
    expect(pids.map(isRunning)).toEqual([true, true]);
    await bridge.stop(signal);
    await until(() => expect(pids.map(isRunning)).toEqual([false, false]));
  });
});

test("the bridge makes a token, and refuses requests without it or from a page", async () => {
  const project = projectWith({ mcpServers: { web: { url: "http://127.0.0.1/" }, one: SERVER } });
  const bridge = await startBridge(project, {});
  onTestFinished(() => bridge.stop().then(project.remove));
  expect(bridge.servers).toMatchObject([
    { url: expect.stringMatching(/127.0.0.1:\d+\/mcp\/one$/) },
  ]);
  const token = /^BRIDGE_TOKEN=(.{32,})$/m.exec(project.read(".dev.vars"))[1];
  const post = async (headers) => (await fetch(bridge.url, { method: "POST", headers })).status;
  expect(await post({})).toBe(401);
  expect(await post({ authorization: `Bearer ${BRIDGE_TOKEN}` })).toBe(401);
  expect(await post({ authorization: `Bearer ${token}`, origin: "http://page.test" })).toBe(403);
  expect((await project.cli(["add", "one", bridge.url, "--bearer", "BRIDGE_TOKEN"])).code).toBe(0);
  expect(bridge.output.stdout + bridge.output.stderr).not.toContain(token);
});

test.each([
  ['{ "command": "node", "env": { "KEY": hunter2 } }', "is not JSON"],
  [{ mcpServers: {} }, "has no stdio server"],
  [{ command: "node", args: "server.mjs" }, "args"],
  [{ command: "node", env: { KEY: `\${NOWHERE}` } }, "NOWHERE, which is not set"],
  [{ mcpServers: { good: SERVER, bad: { command: "./missing" } } }, "bad did not start"],
  [{ command: "node", args: ["-e", "console.error('No licence')"] }, "[server] No licence"],
])("the bridge exits on %j", async (config, reason) => {
  const project = projectWith(config);
  onTestFinished(project.remove);
  const { code, stderr } = await project.cli(["bridge", "--port", "0"], { BRIDGE_TOKEN });
  expect({ code, stderr }).toEqual({ code: 1, stderr: expect.stringContaining(reason) });
  expect(stderr).not.toContain("hunter2");
});

describe("behind a Worker", () => {
  const main = `${root}node_modules/@modelcontextprotocol/server-everything/dist/index.js`;
  const setup = 'import { everything } from "./tools/everything.ts";';
  const agents = `agent("helper", {
    instructions: everything.instructions("args-prompt", { city: "Oslo" }),
    model: "offline/demo",
    tools: [everything.tools.echo, everything.tools["get-sum"]],
  })`;
  let project: ReturnType<typeof createProject>;
  let bridge: Awaited<ReturnType<typeof startBridge>>;
  let worker: Awaited<ReturnType<typeof startWorker>>;
  const call = async (tool, input = {}) => (await worker.api(`tools/${tool}`, input)).body;

  beforeAll(async () => {
    project = projectWith({
      mcpServers: { everything: { command: "node", args: [main, "stdio"] }, fixture: SERVER },
    });
    bridge = await startBridge(project);
    for (const { name, url } of bridge.servers) {
      const options = ["--bearer", "BRIDGE_TOKEN", "--trust-hints"];
      await project.cli(["add", name, url, ...options], { BRIDGE_TOKEN });
    }
    project.write("worker.ts", workerSource({ setup, agents }));
    worker = await startWorker(project.path("worker.ts"), { vars: { BRIDGE_TOKEN } });
  });

  afterAll(async () => {
    await bridge?.stop();
    await worker?.close();
    project.remove();
  });

  test("server-everything works over HTTP and through the MCP proxy", async () => {
    expect(project.lock("everything").server.launch).toBe(bridge.servers[0].digest);
    const sum = await call("everything.get-sum", { a: 2, b: 3 });
    expect(sum.output.content[0].text).toBe("The sum of 2 and 3 is 5.");

    const client = await connectTo(`${worker.url}/mcp`);
    const tool = (name, input, options) =>
      client.callTool({ name: `everything_${name}`, arguments: input }, options);
    await client.listTools();
    const image = await tool("get-tiny-image", {});
    expect(image.content).toContainEqual(expect.objectContaining({ mimeType: "image/png" }));
    const weather = await tool("get-structured-content", { location: "Chicago" });
    expect(weather.structuredContent).toMatchObject({ temperature: expect.any(Number) });
    const steps = [];
    const onprogress = ({ progress }) => steps.push(progress);
    await tool("trigger-long-running-operation", { duration: 0.2, steps: 2 }, { onprogress });
    expect(steps).toEqual([1, 2]);
    const prompt = { name: "everything_args-prompt", arguments: { city: "Oslo" } };
    expect((await client.getPrompt(prompt)).messages[0].content.text).toContain("in Oslo?");
  });

  test("server-everything gives an agent its instructions and a tool", async () => {
    const run = await worker.api("runs", { agent: "helper", input: "Get the sum of 19 and 23" });
    expect(run.body.text).toContain("The sum of 19 and 23 is 42.");
  });

  test("a child that dies in a write leaves it unknown, and is started again", async () => {
    expect((await call("fixture.die")).status).toBe("unknown");
    expect((await call("fixture.inspect")).status).toBe("ok");
  });

  test("a child started from a changed file is not called, even on a warm connection", async () => {
    const { pid } = JSON.parse((await call("fixture.inspect")).output.content[0].text);
    project.write("server.mjs", `${FIXTURE}\n// edited`);
    process.kill(pid);
    await until(() => expect(bridge.output.stderr.match(/fixture has ended/g)).toHaveLength(2));
    expect((await call("fixture.inspect")).error).toMatchObject({ code: "binding_changed" });
    const check = await project.cli(["sync", "--check"], { BRIDGE_TOKEN });
    expect(check.stdout).toMatch(/everything: matches.*\nfixture: differs.*\n {2}server\.launch/);
  });
});
