// A remote MCP server that needs OAuth. `npm run conformance` has the ways that discovery can go.
import { agent, connection, remote } from "toolpost";
import { scriptedModel } from "toolpost/testing";
import { expect, test } from "vitest";
import { LOCK_VERSION } from "../../../src/upstream/lock.ts";
import { lockPrompt, lockTool } from "../../../src/upstream/mcp/lock.ts";
import { keyOf } from "../auth/fixtures.ts";
import { statusOf } from "../support.ts";
import { browserAt, ISSUER, startNotes } from "./world.ts";

const URL_OF_SERVER = "https://mcp.test/mcp";
const TOOLS = [{ name: "read" }, { name: "add" }];
const lock = {
  lockVersion: LOCK_VERSION,
  url: URL_OF_SERVER,
  server: { name: "notes", version: "1" },
  tools: Object.fromEntries(TOOLS.map((tool) => [tool.name, lockTool(tool)])),
  prompts: { brief: lockPrompt({ name: "brief" }) },
};

/** `add` needs the scope `write`, which the server asks for only when it is called. */
async function start(options) {
  const notes = remote("notes", {
    lock,
    connection: connection("notes", { type: "mcp", url: lock.url, ...options }),
    tools: { read: { effect: "read" } },
  });
  const agents = [agent("a", { instructions: notes.instructions("brief"), model: "test/model" })];
  const started = await startNotes(undefined, {
    services: [notes],
    agents,
    model: scriptedModel(["Hi."]),
  });
  const { world, worker } = started;
  const handshakes = [];
  const challenge = (status, text) =>
    new Response(null, { status, headers: { "www-authenticate": `Bearer ${text}` } });
  world.routes["mcp.test/.well-known/oauth-protected-resource/mcp"] = () => ({
    resource: URL_OF_SERVER,
    authorization_servers: [ISSUER],
  });
  world.routes["mcp.test/mcp"] = async (request) => {
    const { sub, scope = "" } = world.grantOf(request) ?? {};
    if (!sub) return challenge(401, 'scope="read"');
    const { id, method, params } = await request.json();
    if (params.name === "add" && !scope.includes("write")) {
      return challenge(403, 'error="insufficient_scope", scope="write"');
    }
    if (method === "server/discover") handshakes.push(sub);
    if (method === "tools/call") world.served.push(`${sub}: ${params.name}`);
    const text = { type: "text", text: `${sub} sent ${request.headers.get("authorization")}` };
    const result = {
      supportedVersions: ["2026-07-28"],
      capabilities: { tools: {}, prompts: {} },
      _meta: { "io.modelcontextprotocol/serverInfo": lock.server },
      tools: TOOLS,
      prompts: [{ name: "brief" }],
      content: [text],
      messages: [{ role: "user", content: text }],
    };
    return { jsonrpc: "2.0", id, result };
  };

  /** Gives what the issuer was asked for. */
  async function connect(id, sub = id) {
    const open = browserAt(worker);
    const key = id === "admin" ? worker.key : keyOf(id);
    const { location, text } = await open("/oauth/connect/notes", { key });
    if (!location) return text;
    await open(world.allow(location, sub));
    return Object.fromEntries(new URL(location).searchParams);
  }
  return { ...started, connect, handshakes };
}

test("each caller is sent with its own token, which is renewed and revoked where it came from", async () => {
  const { world, ann, bob, connect, handshakes } = await start();
  expect(await connect("ann")).toMatchObject({
    client_id: "registered",
    scope: "read offline_access",
    resource: URL_OF_SERVER,
  });
  await connect("bob");
  for (const caller of [ann, bob, ann, bob]) await caller.call("read");
  expect(world.served).toEqual(["ann: read", "bob: read", "ann: read", "bob: read"]);
  expect(handshakes).toEqual(["ann", "bob"]);

  world.expire();
  expect((await ann.call("read")).output.content[0].text).toBe("ann sent Bearer [secret]");
  expect(world.asked.at(-1)).toMatchObject({
    grant_type: "refresh_token",
    client: "registered",
    resource: URL_OF_SERVER,
  });
  await ann.drop();
  expect(world.revoked).toHaveLength(2);
});

test("a change that lacks a scope waits for it, while the rest goes on", async () => {
  const { world, worker, ann, connect } = await start();
  await connect("ann");
  const { status, callId } = await ann.call("add");
  expect([status, (await ann.call("read")).status]).toEqual(["input_required", "ok"]);
  expect((await connect("ann")).scope).toBe("read offline_access write");
  await statusOf(worker, `calls/${callId}`).toBe("ok");
  expect(world.served).toEqual(["ann: read", "ann: add"]);
});

test("a shared connection serves every caller, after one handshake", async () => {
  const { world, worker, ann, bob, connect, handshakes } = await start({ shared: true });
  const { callId } = await ann.call("read");
  expect(await connect("ann")).toContain("only ADMIN_KEY");
  await connect("admin", "bob");
  await statusOf(worker, `calls/${callId}`).toBe("ok");
  await bob.call("read");
  expect([world.served, handshakes]).toEqual([["bob: read", "bob: read"], ["bob"]]);
});

test("the Worker names its metadata document where the issuer takes one", async () => {
  const { world, worker, connect } = await start();
  world.metadata = { client_id_metadata_document_supported: true };
  const { client_id, redirect_uri } = await connect("ann");
  expect(await (await worker.fetch(client_id)).json()).toMatchObject({
    client_id: "https://worker.test/oauth/client/notes",
    redirect_uris: [redirect_uri],
  });
});

test("a client's secret goes to no other issuer that the server names", async () => {
  const client = { clientId: "worker", clientSecret: "{{CLIENT_SECRET}}" };
  const { world, connect } = await start({ ...client, issuer: "https://other.test" });
  expect(await connect("ann")).toContain("which is not the connection&#39;s issuer");
  expect(world.asked).toEqual([]);
});

test("a prompt is read with the caller's token, or says to connect", async () => {
  const { ann, connect } = await start();
  const read = async () => (await ann.api("prompts?name=notes.brief")).body;
  expect((await read()).error.message).toContain('Connect "notes" first');
  await connect("ann");
  expect((await read()).messages[0].content.text).toBe("ann sent Bearer [secret]");
  expect((await ann.api("runs", { agent: "a", input: "Hello." })).body.text).toBe("Hi.");
});

test.for(["input_required", "deferred"])(
  "a change that is %s at another Toolpost is unknown, since it may yet be made there",
  async (status) => {
    const { world, ann, connect } = await start();
    await connect("ann");
    await ann.call("read");
    world.routes["mcp.test/mcp"] = async (request) => {
      const result = { isError: true, content: [], _meta: { "toolpost/status": status } };
      return { jsonrpc: "2.0", id: (await request.json()).id, result };
    };
    expect((await ann.call("add")).status).toBe("unknown");
  },
);
