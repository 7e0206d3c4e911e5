// Python's servers as remote services, from `toolpost add` to the answer.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { startDevWorker } from "../e2e/fixtures/remote/dev-worker.ts";
import { connectTo, createProject, workerSource } from "../e2e/fixtures/remote/project.ts";
import { PYTHON } from "./python.ts";

const KINDS = ["sdk", "sdk-2025", "fastmcp"];
const TOOLS = ["add", "book", "crash", "decline", "draw", "find", "place", "watch"];

const project = createProject();
const servers = [];
const added = {};
let worker;
let client;

async function startServer(kind) {
  const env = { PATH: process.env.PATH, FASTMCP_CHECK_FOR_UPDATES: "off" };
  const server = spawn(PYTHON, [`${import.meta.dirname}/server.py`, kind], { env });
  servers.push(server);
  server.stderr.on("data", (text) => console.error(`[${kind}] ${text}`));
  const [port] = await once(server.stdout, "data");
  return `http://127.0.0.1:${Number(port)}/mcp`;
}

beforeAll(async () => {
  const urls = await Promise.all(KINDS.map(startServer));
  for (const [index, kind] of KINDS.entries()) {
    added[kind] = await project.cli(["add", kind, urls[index], "--json"]);
  }
  project.write("worker.ts", workerSource());
  worker = await startDevWorker(project.path("worker.ts"));
  client = await connectTo(`${worker.url}/mcp`);
});

afterAll(async () => {
  for (const server of servers) server.kill("SIGKILL");
  await client?.close();
  await worker?.close();
  project.remove();
});

const order = {
  id: "0b9c8d2e-5f1a-4c3b-9a7d-6e5f4a3b2c1d",
  speed: "fast",
  payment: { kind: "card", last4: "0042" },
  part: { name: "bike", parts: [{ name: "wheel", parts: [] }] },
  position: [46.9, 7.4],
  counts: { wheel: 2 },
  note: null,
};

describe.each(KINDS)("a server on %s", (kind) => {
  const call = async (tool, input = {}) => (await worker.api(`tools/${kind}.${tool}`, input)).body;

  test("is added whole", () => {
    expect(added[kind]).toMatchObject({ code: 0, stderr: "" });
    expect(JSON.parse(added[kind].stdout).tools.map(({ name }) => name)).toEqual(TOOLS);
  });

  test.each([
    ["nested models", "place", { order }, order],
    [
      "times without an offset",
      "book",
      { start: "2027-01-02T10:00:00", length: "PT1.5S" },
      { start: "2027-01-02T10:00:01.500000", length: "PT1.5S", day: "2027-01-02", at: "10:00:00" },
    ],
    [
      "decimals",
      "add",
      { amounts: ["812345678901234567.10", 0.2] },
      { total: "812345678901234567.30" },
    ],
    ["a union's text", "find", { key: "7", limit: null }, { result: ["7", null] }],
    ["a union's number", "find", { key: 7, limit: 1 }, { result: [7, 1] }],
  ])("takes and gives %s, over HTTP and MCP", async (_what, tool, input, metadata) => {
    expect(await call(tool, input)).toMatchObject({ status: "ok", output: { metadata } });
    const result = await client.callTool({ name: `${kind}_${tool}`, arguments: input });
    expect(result.structuredContent).toEqual(metadata);
  });

  test("has its schemas enforced before it is called", async () => {
    const payment = { kind: "card", iban: "CH93" };
    for (const refused of [
      await call("place", { order: { ...order, payment } }),
      await call("watch", { url: "https://shop.test/", slot: "noon" }),
    ]) {
      expect(refused.error.code).toBe("invalid_input");
    }
  });

  test("may return nothing", async () => {
    const { status, outputError } = await call("watch", { url: "s3://shop/a b", slot: "10:30" });
    expect([status, outputError]).toEqual(["ok", undefined]);
  });

  test("has its progress and its image relayed", async () => {
    const updates = [];
    const onprogress = (update) => updates.push(update);
    const { content } = await client.callTool({ name: `${kind}_draw` }, { onprogress });
    expect(updates).toEqual([{ progress: 1, total: 2 }]);
    expect(content).toEqual([{ type: "image", mimeType: "image/png", data: btoa("picture") }]);
  });

  test("ends a write that it declines as an error, and one that crashes as unknown", async () => {
    const declined = { code: "tool_error", message: expect.stringContaining("No funds.") };
    expect((await call("decline")).error).toEqual(declined);
    expect((await call("book", { start: "soon", length: "PT1S" })).error.code).toBe("tool_error");
    expect((await call("crash")).status).toBe("unknown");
  });

  test("serves its prompt", async () => {
    const { messages } = await client.getPrompt({
      name: `${kind}_brief`,
      arguments: { topic: "x" },
    });
    expect(messages).toEqual([{ role: "user", content: { type: "text", text: "Brief on x." } }]);
  });
});

test("the servers still match their locks", async () => {
  expect(await project.cli(["sync", "--check"])).toMatchObject({ code: 0, stderr: "" });
});
