import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { afterAll, describe, expect, onTestFinished, test } from "vitest";
import { ADMIN_KEY, startWorker } from "../../support/worker.ts";
import { CLI, createProject, until } from "../fixtures/remote/project.ts";
import { startUpstream, TOKEN } from "../fixtures/remote/upstream.ts";

const worker = await startWorker("test/e2e/fixtures/remote/stdio-worker.ts");
const project = createProject();

afterAll(async () => {
  await worker.close();
  project.remove();
});

/** Pipes requests in, closes the input at once, and gives the answers. */
async function pipe(url, key, ...requests) {
  const proxy = project.start(["stdio", url], { TOOLPOST_KEY: key });
  const lines = requests.map((request, id) => JSON.stringify({ jsonrpc: "2.0", id, ...request }));
  proxy.child.stdin.end(`${lines.join("\r\n")}\r\n`);
  const { code, stderr } = await proxy.done;
  expect(code).toBe(0);
  expect(stderr).not.toContain(key);
  return proxy.lines().sort((a, b) => a.id - b.id);
}

describe.each([
  ["legacy", "legacy"],
  ["modern", "auto"],
])("a %s client", (era, mode) => {
  async function connect(url) {
    const client = new Client({ name: "test", version: "1" }, { versionNegotiation: { mode } });
    const server = { command: process.execPath, args: [CLI, "stdio", url], cwd: project.dir };
    await client.connect(new StdioClientTransport({ ...server, env: { TOOLPOST_KEY: ADMIN_KEY } }));
    onTestFinished(() => client.close());
    expect(client.getProtocolEra()).toBe(era);
    return client;
  }

  test("lists and calls tools, with progress", async () => {
    const client = await connect(`${worker.url}/`);
    const { tools } = await client.listTools();
    expect(tools.map(({ name }) => name)).toContain("desk_echo");
    const text = "two\u2028lines\nof tëxt";
    const updates = [];
    const onprogress = (update) => updates.push(update);
    const result = await client.callTool(
      { name: "desk_echo", arguments: { text } },
      { onprogress },
    );
    expect(result.content).toEqual([{ type: "text", text }]);
    expect(updates).toEqual([{ progress: 1 }]);
    await expect(client.callTool({ name: "nothing" })).rejects.toMatchObject({ code: -32602 });
  });

  test("cancels a call", async () => {
    const client = await connect(`${worker.url}/mcp`);
    const controller = new AbortController();
    const options = { signal: controller.signal, onprogress: () => controller.abort() };
    await client.callTool({ name: "desk_wait" }, options).catch(String);
    const states = [];
    await until(async () => {
      states.push(...(await worker.api("tools/desk.states", {})).body.output);
      expect(states).toEqual(["waiting", "cancelled"]);
    });
  });
});

test("requests are answered after the input has ended", async () => {
  const answers = await pipe(
    worker.url,
    ADMIN_KEY,
    { method: "tools/list" },
    { method: "nothing" },
  );
  expect(answers).toMatchObject([{ result: { tools: {} } }, { error: { code: -32601 } }]);
});

test("null stands for params and arguments that are left out", async () => {
  const answers = await pipe(
    worker.url,
    ADMIN_KEY,
    { method: "ping", params: null },
    { method: "tools/call", params: { name: "desk_states", arguments: null } },
  );
  expect(answers.map(({ result }) => result.isError ?? false)).toEqual([false, false]);
});

test("a number that would lose digits is refused, not relayed", async () => {
  const params = { name: "desk_echo", arguments: { n: JSON.rawJSON("812345678901234567") } };
  const [{ error }] = await pipe(worker.url, ADMIN_KEY, { method: "tools/call", params });
  expect(error.message).toContain("params.arguments.n: the number 812345678901234567 ");
});

test("a wrong key is an error that says so", async () => {
  const [{ error }] = await pipe(worker.url, "not-the-key", { method: "tools/list" });
  expect(error.message).toContain("HTTP 401");
});

const CRASH = JSON.stringify({ jsonrpc: "2.0", id: 0, error: { code: -32603, message: "Oops" } });

test.each([
  ["a cut connection", (response) => response.destroy()],
  ["a 500", (response) => response.writeHead(500).end(CRASH)],
])("after %s a call is not sent again, and its error says it may have run", async (_, deal) => {
  const upstream = await startUpstream("stateless", []);
  onTestFinished(upstream.stop);
  upstream.intercept = (_seen, response) => deal(response);
  const call = { method: "tools/call", params: { name: "pay" } };
  const [{ error }] = await pipe(upstream.url, TOKEN, call);
  expect(error.message).toContain("may have run");
  expect(upstream.methods()).toEqual(["tools/call"]);
});
