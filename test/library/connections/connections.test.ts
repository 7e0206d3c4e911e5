import { inputRequired } from "@modelcontextprotocol/server";
import {
  agent,
  connection,
  content,
  createCatalog,
  later,
  service,
  TokenRefused,
  ToolError,
  tool,
} from "toolpost";
import { checkTool, forEachCrash, scriptedModel } from "toolpost/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { keyOf } from "../auth/fixtures.ts";
import { connect } from "../serve/mcp/support.ts";
import { historyOf, linesOf, Page } from "../serve/ui-chat/support.ts";
import { crash, gateOfTest, statusOf } from "../support.ts";
import { allStorage, ENV, ISSUER, notesOn, OAUTH, startNotes, startWorld } from "./world.ts";

const inMs = (ms) => new Date(Date.now() + ms).toISOString();
const expired = (tokens) => ({ ...tokens, expiresAt: inMs(-1) });
const UNCONNECTED = { status: "input_required", request: { type: "connect", connection: "notes" } };

describe("a definition", () => {
  test.for([
    ["bad name", { type: "token" }, "a name is"],
    ["a", {}, "it needs a type"],
    ["a", { type: "token", scopes: [] }, 'no option "scopes"'],
    ["a", { ...OAUTH, scope: ["x"] }, 'did you mean "scopes"'],
    ["a", { ...OAUTH, scopes: "x y" }, "scopes must be a list"],
    ["a", { ...OAUTH, clientId: undefined }, "it needs a clientId"],
    ["a", { type: "oauth", clientId: "c", tokenUrl: ISSUER }, "both authorizeUrl and tokenUrl"],
    ["a", { ...OAUTH, issuer: "http://issuer.test" }, "its issuer must be an https URL"],
    ["a", { type: "mcp", url: ISSUER, clientId: "c", clientSecret: "s" }, "and its issuer"],
  ])("%s %j is refused", ([name, options, problem]) => {
    expect(() => connection(name, options)).toThrow(problem);
  });

  test("must be what connection() made, under a name of its own", () => {
    const on = (name, connection) =>
      service(name, {
        tools: { t: tool({ description: "T.", effect: "read", connection, run() {} }) },
      });
    const twins = ["a", "b"].map((name) => on(name, connection("c", { type: "token" })));
    expect(() => createCatalog({ services: twins })).toThrow('two connections are named "c"');
    expect(() => createCatalog({ services: [on("a", "c")] })).toThrow("what connection() returns");
  });
});

describe("the routes", () => {
  test("store each caller's own token, list it without showing it, and drop it", async () => {
    const { world, ann, bob } = await startNotes({ type: "token", description: "Paste it." });
    expect(await ann.standing()).toEqual({
      name: "notes",
      type: "token",
      description: "Paste it.",
      connected: false,
      url: expect.stringMatching(/^https:\/\/worker\.test\/oauth\/connect\/notes\?for=\w+$/),
    });
    expect((await ann.put({ token: ` ${world.tokensFor("ann").token}\n` })).status).toBe(204);
    await bob.put();
    expect(await ann.standing()).toMatchObject({
      connected: true,
      connectedAt: expect.any(String),
    });
    for (const caller of [ann, bob, ann]) await caller.call("read", "look");
    await bob.call("add", "write");
    expect(world.served).toEqual(["ann: look", "bob: look", "ann: look", "bob: write"]);

    expect((await ann.drop()).status).toBe(204);
    expect(await ann.call("read")).toMatchObject(UNCONNECTED);
    expect((await ann.standing()).connected).toBe(false);
    expect((await bob.call("read")).output).toBe("bob");
  });

  test("show a connection only to those whose tools or agents need it", async () => {
    const { as } = await startNotes();
    expect((await as("runner").put()).status).toBe(204);
    expect(await as("stranger").standing()).toBeUndefined();
    expect([(await as("stranger").put()).status, (await as("stranger").drop()).status]).toEqual([
      404, 404,
    ]);
  });

  test("refuse a token that could not be sent, without quoting it", async () => {
    const { ann } = await startNotes();
    for (const body of [
      {},
      { token: " " },
      { token: "secret-\nx" },
      { token: "x", expiresAt: 1 },
    ]) {
      const answer = await ann.put(body);
      expect([answer.status, JSON.stringify(answer.body).includes("secret-")]).toEqual([
        400,
        false,
      ]);
    }
  });

  test("are in the client", async () => {
    const { world, worker } = await startNotes();
    const { client } = worker;
    await client.connect("notes", world.tokensFor("ann"));
    expect((await client.call("notes.read", {})).output).toBe("ann");
    await client.disconnect("notes");
    expect((await client.connections()).connections).toMatchObject([{ connected: false }]);
  });

  test("let only an operator set a shared connection, which then serves everyone", async () => {
    const { world, as, ann, bob } = await startNotes({ type: "token", shared: true });
    expect([(await ann.put()).status, (await ann.drop()).status]).toEqual([403, 403]);
    await as("admin").put(world.tokensFor("team"));
    expect([(await ann.call("read")).output, (await bob.call("add")).output]).toEqual([
      "team",
      "team",
    ]);
    expect(await bob.standing()).toMatchObject({ shared: true, connected: true });
  });

  test("reach the connections of an agent that is another's tool", async () => {
    const AGENT = { description: "Helps.", instructions: "Help.", model: "offline/demo" };
    const front = agent("a", {
      ...AGENT,
      tools: [agent("b", { ...AGENT, tools: notesOn(OAUTH).services })],
    });
    const { as } = await startNotes(OAUTH, { services: [], agents: [front] });
    expect((await as("runner").put()).status).toBe(204);
  });

  test("lose a key's connections when someone else rotates it, or it is withdrawn", async () => {
    const { world, worker } = await startNotes();
    const isConnected = async (key) =>
      (await worker.api("connections", undefined, { key })).body.connections[0].connected;
    const connect = (key) =>
      worker.api("connections/notes", world.tokensFor("ann"), { key, method: "PUT" });
    const made = await worker.client.keys.create({ id: "k", grants: ["*"] });
    await connect(made.key);
    const own = (await worker.api("keys/k/rotate", {}, { key: made.key })).body;
    expect(await isConnected(own.key)).toBe(true);
    const { key } = await worker.client.keys.rotate("k");
    expect([await isConnected(key), world.revoked.length]).toEqual([false, 2]);
    await connect(key);
    await worker.api("keys/k", undefined, { method: "DELETE" });
    expect(world.revoked).toHaveLength(4);
  });

  test("revoke a dropped token upstream, and drop it even if the issuer is down", async () => {
    const { world, ann, bob } = await startNotes();
    const tokens = world.tokensFor("ann");
    await ann.put(tokens);
    await ann.drop();
    expect(world.revoked).toEqual([tokens.refreshToken, tokens.token]);
    await bob.put();
    world.isDown = true;
    expect((await bob.drop()).status).toBe(204);
    expect((await bob.standing()).connected).toBe(false);
  });
});

describe("a call without a connection", () => {
  test.for(["read", "add"])(
    "to %s waits, and goes on once when its owner connects",
    async (name) => {
      const { world, worker, ann, bob } = await startNotes();
      const { status, body: call } = await ann.api(`tools/notes.${name}`, { text: "x" });
      expect([status, call]).toMatchObject([202, UNCONNECTED]);
      expect(call.request.url).toBe((await ann.standing()).url);
      expect((await ann.call(name, "x")).callId).toBe(call.callId);

      await bob.put();
      await worker.redeploy();
      expect((await ann.api(`calls/${call.callId}`)).body).toMatchObject(UNCONNECTED);
      await Promise.all([ann.put(), ann.put()]);
      await statusOf(worker, `calls/${call.callId}`).toBe("ok");
      expect(world.served).toEqual(["ann: x"]);
    },
  );

  test("has a link under publicUrl", async () => {
    const { ann } = await startNotes(OAUTH, { publicUrl: "https://tools.test" });
    expect((await ann.call("read")).request.url).toMatch(
      /^https:\/\/tools\.test\/oauth\/connect\//,
    );
  });

  test("makes its run wait, and the run then ends", async () => {
    const model = scriptedModel([
      [
        ["notes.read", { text: "a" }],
        ["notes.add", { text: "b" }],
      ],
      "Done.",
    ]);
    const { world, worker, as } = await startNotes(OAUTH, { model });
    const { body: run } = await as("runner").api("sessions/s/runs", { agent: "a", input: "Go." });
    expect([run.status, run.waitingOn.length]).toEqual(["waiting", 2]);
    await as("runner").put(world.tokensFor("ann"));
    await statusOf(worker, `sessions/s/runs/${run.runId}?owner=runner`).toBe("completed");
    expect(world.served.sort()).toEqual(["ann: a", "ann: b"]);
  });

  test("gives a useChat page the link, and the chat goes on for that caller", async () => {
    const model = scriptedModel([[["notes.add", { text: "x" }]], "Added."]);
    const { world, worker, ann } = await startNotes(OAUTH, { model });
    const key = keyOf("ann");
    const page = new Page(worker, { key });
    await page.say("Add x.");
    const { url } = await ann.standing();
    expect(page.part("data-call").data).toMatchObject({ ...UNCONNECTED, request: { url } });
    expect([page.status, page.askedToRun, page.sent.length]).toEqual(["ready", [], 1]);

    await ann.put();
    await expect
      .poll(async () => linesOf(await historyOf(worker, { key })))
      .toEqual(["user: Add x.", "assistant: notes_add output-available | Added."]);
    expect(world.served).toEqual(["ann: x"]);
  });

  test("asks for approval afterwards, and keeps that if it must connect again", async () => {
    const { world, worker, ann } = await startNotes();
    const { callId } = await ann.call("share", "x");
    await ann.put();
    await statusOf(worker, `calls/${callId}`).toBe("pending");
    await ann.drop();
    expect(await worker.client.approve(callId)).toMatchObject(UNCONNECTED);
    await ann.put();
    await statusOf(worker, `calls/${callId}`).toBe("ok");
    expect(world.served).toEqual(["ann: x"]);
  });

  test("is not made if it was cancelled or has expired by then", async () => {
    const { world, worker, ann } = await startNotes();
    const cancelled = await ann.call("add", "a");
    await ann.api(`calls/${cancelled.callId}/cancel`, {});
    await worker.redeploy({ limits: { approvalMs: 1 } });
    await statusOf(worker, `calls/${(await ann.call("add", "b")).callId}`).toBe("error");
    expect((await ann.put()).status).toBe(204);
    await ann.call("add", "c");
    expect(world.served).toEqual(["ann: c"]);
  });

  test("is neither lost nor made twice, wherever a crash falls", async () => {
    const world = startWorld();
    await forEachCrash({ ...notesOn(OAUTH), env: ENV }, async ({ api, client }) => {
      world.served = [];
      const send = async () =>
        (await api("tools/notes.add", {}, { headers: { "idempotency-key": "k" } })).body.status;
      await expect.poll(send).toBe("input_required");
      await client.connect("notes", world.tokensFor("ann"));
      await expect.poll(send).toMatch(/^(ok|unknown)$/);
      expect((await send()) === "ok" ? [1] : [0, 1]).toContain(world.served.length);
    });
  });
});

test("the testing kit connects the admin, so that a tool can be crashed", async () => {
  const tokens = [];
  const add = { effect: "write", run: (_input, { token }) => tokens.push(token) };
  const { crashes } = await checkTool({
    ...notesOn({ type: "token" }, { add }),
    connections: { notes: "pasted" },
    tool: "notes.add",
    input: {},
    countEffects: () => tokens.length,
  });
  expect([crashes > 0, new Set(tokens)]).toEqual([true, new Set(["pasted"])]);
});

describe("a revoked token", () => {
  test.for(["read", "add"])("makes a call to %s that has not run wait again", async (name) => {
    const { world, worker, ann } = await startNotes();
    await ann.put();
    world.expire("secret");
    const call = await ann.call(name, "x");
    expect([call, await ann.standing()]).toMatchObject([UNCONNECTED, { connected: false }]);
    await ann.put();
    await statusOf(worker, `calls/${call.callId}`).toBe("ok");
    expect(world.served).toEqual(["ann: x"]);
  });

  test("leaves a change unknown if an earlier attempt gave no answer", async () => {
    const run = vi.fn().mockImplementationOnce(crash).mockRejectedValue(new TokenRefused());
    const { worker, ann } = await startNotes(OAUTH, {
      tools: { set: { effect: "idempotent", run } },
    });
    await ann.put();
    const { status, callId } = await ann.call("set");
    const attempts = run.mock.calls.length;
    await ann.put();
    expect([status, (await worker.client.readCall(callId)).status]).toEqual(["unknown", "unknown"]);
    expect(run).toHaveBeenCalledTimes(attempts);
  });

  test("does not fail work that has begun, nor does an issuer that is down", async () => {
    const first = { token: "the-first-token", refreshToken: "its-refresh-token" };
    const poll = vi.fn((_state, { token }) => {
      if (token === first.token) throw new TokenRefused();
      return "Rendered.";
    });
    const render = { effect: "write", deferred: { poll, pollMs: 10 }, run: () => later() };
    const { world, worker, ann } = await startNotes(OAUTH, { tools: { render } });
    await ann.put(first);
    world.isDown = true;
    const { callId } = await ann.call("render");
    await expect.poll(() => poll.mock.calls.length).toBeGreaterThan(1);
    world.isDown = false;
    await expect.poll(async () => (await ann.standing()).connected).toBe(false);
    expect((await worker.client.readCall(callId)).status).toBe("deferred");
    await ann.put();
    await statusOf(worker, `calls/${callId}`).toBe("ok");
  });
});

test("work that is cancelled while there is no token is told once there is one", async () => {
  const errors = vi.spyOn(console, "error");
  onTestFinished(() => errors.mockRestore());
  const cancel = vi.fn(() => ({ status: "never" }));
  const deferred = { poll: () => later(), pollMs: 60_000, cancel };
  const { world, worker, ann } = await startNotes(OAUTH, {
    tools: { render: { effect: "write", deferred, run: () => later() } },
  });
  await ann.put();
  const { callId } = await ann.call("render");
  await ann.drop();
  await ann.api(`calls/${callId}/cancel`, {});
  await expect.poll(() => errors.mock.calls.join()).toContain("deferred.cancel has no token");
  const tokens = world.tokensFor("ann");
  await ann.put(tokens);
  await statusOf(worker, `calls/${callId}`).toBe("error");
  expect(cancel.mock.calls.map(([, { token }]) => token)).toEqual([tokens.token]);
});

test.for([{ type: "token" }, OAUTH])(
  "one caller's refused call leaves a shared $type connection to the others",
  async (options) => {
    const run = () => Promise.reject(new TokenRefused());
    const { world, as, ann, bob } = await startNotes(
      { ...options, shared: true },
      { tools: { refused: { run } } },
    );
    const { token, refreshToken } = world.tokensFor("ann");
    await as("admin").put(options === OAUTH ? { token, refreshToken } : { token });
    expect(await ann.call("refused")).toMatchObject(UNCONNECTED);
    expect((await bob.standing()).connected).toBe(false);
    expect((await bob.call("add")).output).toBe("ann");
    expect((await bob.standing()).connected).toBe(true);
  },
);

test("a shared token that was revoked is not listed as connected until it is replaced", async () => {
  const { world, as, ann } = await startNotes({ type: "token", shared: true });
  const paste = () => as("admin").put({ token: world.tokensFor("team").token });
  await paste();
  world.expire();
  for (const name of ["read", "add"]) {
    expect([await ann.call(name), await ann.standing()]).toMatchObject([
      UNCONNECTED,
      { connected: false },
    ]);
  }
  await paste();
  expect((await ann.standing()).connected).toBe(true);
});

test("tokens that are dropped after a second refusal are revoked", async () => {
  const run = vi.fn().mockRejectedValue(new TokenRefused());
  const { world, ann } = await startNotes(OAUTH, { tools: { refused: { run } } });
  await ann.put();
  expect(await ann.call("refused")).toMatchObject(UNCONNECTED);
  expect(world.revoked).toEqual([expect.stringContaining("refresh"), run.mock.lastCall[1].token]);
});

describe("renewal", () => {
  test.for([[null], [""]])(
    "keeps the refresh token if the issuer sends %j for a new one",
    async ([none]) => {
      const { world, ann } = await startNotes();
      const sent = [];
      world.routes["issuer.test/token"] = async (request) => {
        sent.push((await request.formData()).get("refresh_token"));
        const access_token = world.tokensFor("ann").token;
        return { token_type: "bearer", access_token, refresh_token: none, scope: none };
      };
      await ann.put({ token: "unknown", refreshToken: "lasting" });
      expect((await ann.call("add", "a")).output).toBe("ann");
      world.expire();
      expect((await ann.call("add", "b")).output).toBe("ann");
      expect(sent).toEqual(["lasting", "lasting"]);
    },
  );

  test("works if the issuer was written with a slash too many", async () => {
    const { world, ann } = await startNotes({ ...OAUTH, issuer: `${ISSUER}/` });
    await ann.put(expired(world.tokensFor("ann")));
    expect((await ann.call("add")).output).toBe("ann");
  });

  test("happens once for many calls, and the rotated token outlives a restart", async () => {
    const { world, worker, ann } = await startNotes();
    await ann.put(expired(world.tokensFor("ann")));
    const calls = await Promise.all(
      Array.from({ length: 12 }, (_, n) => ann.call(n % 2 ? "read" : "add", `${n}`)),
    );
    expect(calls.map(({ output }) => output)).toEqual(Array(12).fill("ann"));
    expect(world.asked).toHaveLength(1);

    await worker.redeploy();
    world.expire();
    await Promise.all(["a", "b", "c"].map((text) => ann.call("add", text)));
    expect([world.asked.length, world.served.length]).toEqual([2, 15]);
  });

  test("that a crash cut off leaves the caller to connect again", async () => {
    const { world, worker, ann } = await startNotes();
    const gate = gateOfTest();
    world.beforeAnswer = gate.pass;
    await ann.put(expired(world.tokensFor("ann")));
    const call = ann.call("read");
    await gate.reached();
    await worker.redeploy();
    await call;
    expect(await ann.call("add")).toMatchObject(UNCONNECTED);
    expect(world.served).toEqual([]);
  });

  test("does not undo a disconnect that comes meanwhile", async () => {
    const { world, ann } = await startNotes();
    const gate = gateOfTest();
    world.beforeAnswer = gate.pass;
    const first = world.tokensFor("ann");
    await ann.put(expired(first));
    const call = ann.call("read");
    await gate.reached();
    const dropped = ann.drop();
    gate.open();
    await Promise.all([call, dropped]);
    expect((await ann.standing()).connected).toBe(false);
    expect(world.revoked).toHaveLength(2);
    expect(world.revoked).not.toContain(first.refreshToken);
  });

  test("keeps the connection while the issuer is down or our secret is wrong", async () => {
    const { world, worker, ann } = await startNotes();
    await ann.put(expired(world.tokensFor("ann")));
    world.isDown = true;
    expect((await ann.call("add")).error).toMatchObject({
      code: "upstream_error",
      message: expect.stringContaining("issuer.test is not answering"),
    });
    world.isDown = false;
    await worker.redeploy({ env: { ...ENV, CLIENT_SECRET: "wrong" } });
    expect((await ann.call("add")).error.message).toContain("invalid_client");
    await worker.redeploy({ env: { ...ENV, CLIENT_SECRET: "" } });
    expect((await ann.call("add")).error.message).toContain("CLIENT_SECRET, which is not set");
    await worker.redeploy({ env: ENV });
    expect((await ann.call("add")).output).toBe("ann");
  });

  test("works at an issuer that has only its two URLs, and refuses with 200", async () => {
    const urls = { authorizeUrl: `${ISSUER}/authorization`, tokenUrl: `${ISSUER}/token` };
    const { world, ann } = await startNotes({
      ...OAUTH,
      ...urls,
      issuer: undefined,
      clientAuth: "post",
    });
    await ann.put(expired(world.tokensFor("ann")));
    expect((await ann.call("add")).output).toBe("ann");
    expect(world.asked).toMatchObject([{ client_secret: ENV.CLIENT_SECRET }]);
    world.routes["issuer.test/token"] = () => ({ error: "bad_refresh_token" });
    world.expire();
    expect(await ann.call("add")).toMatchObject(UNCONNECTED);
  });

  test("is not tried for a token that cannot be renewed", async () => {
    const { world, ann } = await startNotes();
    await ann.put(expired({ token: world.tokensFor("ann").token }));
    expect((await ann.standing()).connected).toBe(false);
    expect(await ann.call("read")).toMatchObject(UNCONNECTED);
    expect([world.asked, world.served]).toEqual([[], []]);
  });
});

describe("CONNECTIONS_KEY", () => {
  const [OLD, NEW] = ["a".repeat(64), "B".repeat(64)];
  const keyed = (CONNECTIONS_KEY) => ({ env: { ...ENV, CONNECTIONS_KEY } });

  test.for([
    ["", "is not set"],
    ["abc", "is not 64 hex digits"],
  ])("of %j is named", async ([key, problem]) => {
    const { ann } = await startNotes(OAUTH, keyed(key));
    for (const { error } of [(await ann.put()).body, await ann.call("add")]) {
      expect(error.code).toBe("misconfigured");
      expect(error.message).toContain(`CONNECTIONS_KEY, which ${problem}`);
    }
  });

  test("can be rotated, and a wrong one destroys nothing", async () => {
    const { worker, ann, bob } = await startNotes(OAUTH, keyed(OLD));
    await Promise.all([ann.put(), bob.put()]);
    await worker.redeploy(keyed(`${NEW}, ${OLD}`));
    expect((await ann.call("read")).output).toBe("ann");
    await worker.redeploy(keyed(NEW));
    expect((await ann.call("read")).output).toBe("ann");
    expect(await bob.call("read")).toMatchObject(UNCONNECTED);
    await worker.redeploy(keyed(`${NEW},${OLD}`));
    expect((await bob.call("read")).output).toBe("bob");
  });

  test.for([
    { issuer: "https://other.test" },
    { authorizeUrl: "https://other.test/a", tokenUrl: "https://other.test/t" },
  ])("opens no token for a connection that now points at %j", async (elsewhere) => {
    const { worker, ann } = await startNotes();
    await ann.put();
    await worker.redeploy(notesOn({ ...OAUTH, ...elsewhere }));
    expect(await ann.call("read")).toMatchObject(UNCONNECTED);
  });
});

test("a token that a tool gives away reaches no caller, model, hook, log or storage", async () => {
  const logs = [vi.spyOn(console, "log"), vi.spyOn(console, "error")];
  onTestFinished(() => logs.forEach((spy) => void spy.mockRestore()));
  const leaks = {
    echo: (_, { token }) => ({ sent: `Bearer ${token}` }),
    show: (_, { token }) => content([{ type: "text", text: token }]),
    refuse: (_, { token }) => Promise.reject(new ToolError(`Bad token ${token}.`)),
    fail: (_, { token }) => Promise.reject(new Error(`GET /?token=${token}`)),
    report: (_, { token, progress }) => progress({ progress: 1, message: token }),
  };
  const names = Object.keys(leaks);
  const model = scriptedModel([names.map((name) => [`notes.${name}`]), "Done."]);
  const seen = [];
  const see = (...given) => void seen.push(given.map((one) => ({ ...one, env: undefined })));
  const { ann } = await startNotes(OAUTH, {
    model,
    hooks: { beforeToolCall: see, afterToolCall: see },
    tools: Object.fromEntries(names.map((name) => [name, { run: leaks[name] }])),
  });
  await ann.put();
  const calls = await Promise.all(names.map((name) => ann.call(name)));
  expect(calls.slice(0, 3)).toMatchObject([
    { output: { sent: "Bearer [secret]" } },
    { outputType: "content", output: { content: [{ text: "[secret]" }] } },
    { error: { message: "Bad token [secret]." } },
  ]);
  const run = await ann.api("sessions/s/runs", { agent: "a", input: "Go.", mode: "stream" });
  expect(run.body).toContain("Done.");

  const all = JSON.stringify([
    calls,
    run.body,
    model.requests,
    seen,
    logs.map((spy) => spy.mock.calls),
  ]);
  const storage = await allStorage();
  expect([all, storage]).toEqual([
    expect.stringContaining("[secret]"),
    expect.stringContaining("credential:notes"),
  ]);
  expect(all + storage).not.toContain("secret-");
});

test("nor does one that reconcile quotes as its reason", async () => {
  const reconcile = (_, { token }) => ({ status: "never", reason: `Nothing for ${token}.` });
  const { worker, ann } = await startNotes(OAUTH, {
    tools: { pay: { effect: "write", run: crash, reconcile } },
  });
  await ann.put();
  const { callId } = await ann.call("pay");
  await statusOf(worker, `calls/${callId}`).toBe("error");
  expect((await worker.client.readCall(callId)).error.message).toBe("Nothing for [secret].");
  expect(await allStorage()).not.toContain("secret-");
});

test("nor does one in a tool's own request for input", async () => {
  const run = (_, { token }) =>
    inputRequired({
      inputRequests: { go: inputRequired.elicitUrl({ message: token, url: ISSUER }) },
    });
  const { worker, ann } = await startNotes(OAUTH, {
    tools: { ask: { mcp: true, run } },
  });
  await ann.put();
  const capabilities = { elicitation: { url: {} } };
  const { client, call } = await connect(worker, "2026-07-28", { capabilities, key: keyOf("ann") });
  const shown = [];
  client.setRequestHandler("elicitation/create", ({ params }) => {
    shown.push(params.message);
    return crash();
  });
  await call("notes_ask").catch(() => {});
  expect(shown).toEqual(["[secret]"]);
});

test("one in the state of later() is not stored, and is read back as the present one", async () => {
  const stateWith = (token) => ({ token, url: `/job?key=${encodeURIComponent(token)}` });
  const poll = vi.fn((state) => later({ ...state, isPolled: true }));
  const run = (_, { token }) => later(stateWith(token));
  const cancel = vi.fn();
  const { ann } = await startNotes(
    { type: "token" },
    { tools: { render: { effect: "write", deferred: { poll, cancel, pollMs: 10 }, run } } },
  );
  await ann.put({ token: "secret-first/+=" });
  const { callId } = await ann.call("render");
  await expect.poll(() => poll.mock.calls.length).toBeGreaterThan(1);
  expect(poll.mock.calls[0][0]).toEqual(stateWith("secret-first/+="));
  await ann.put({ token: "secret-next/+=$&" });
  await ann.api(`calls/${callId}/cancel`, {});
  await expect
    .poll(() => cancel.mock.lastCall?.[0])
    .toEqual({ ...stateWith("secret-next/+=$&"), isPolled: true });
  expect(await allStorage()).not.toContain("secret-");
});
