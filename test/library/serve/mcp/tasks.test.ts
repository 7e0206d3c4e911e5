import { TasksClientExtension } from "@modelcontextprotocol/client/ext/tasks";
import { agent, askUser, connection, later, service, ToolError } from "toolpost";
import { scriptedModel, testWorker } from "toolpost/testing";
import { describe, expect, test } from "vitest";
import * as z from "zod";
import { InputNeeded } from "../../../../src/catalog/tool.ts";
import { crash, dumpTables, gateOfTest, inLogOf, never } from "../../support.ts";
import {
  answerOf,
  CLIENTS,
  connect,
  keyOf,
  post,
  read,
  requestOf,
  textOf,
  withKeys,
  write,
} from "./support.ts";

const MODERN = "2026-07-28";
const FORMS = { elicitation: {} };
const LINKS = { elicitation: { url: {} } };
const YES = { action: "accept", content: { confirm: true } };
const CONNECT = { type: "connect", connection: "crm", url: "https://worker.test/connect/crm" };

/** A Worker whose service `s` has these tools and the usual ones. `made` lists what was paid. */
async function serve(tools = {}, options = {}) {
  const made = [];
  const pay = (input) => ({ paid: made.push(input) });
  const output = z.object({ paid: z.int() });
  const s = service("s", {
    tools: {
      pay: write(pay, { output }),
      gated: write(pay, { output, approval: true }),
      own: write(pay, { output, approval: "owner" }),
      ask: askUser,
      crm: read(() => Promise.reject(new InputNeeded(CONNECT)), { asksOwner: true }),
      ...tools,
    },
  });
  const env = withKeys({ ann: ["call:s.*"], bob: ["call:s.*", "approve:s.*", "audit"] });
  return { made, worker: await testWorker({ services: [s], env, ...options }) };
}

async function withTasks(worker, id = "ann", capabilities = FORMS) {
  const tasks = new TasksClientExtension();
  const key = id === "admin" ? worker.key : keyOf(id);
  await connect(worker, MODERN, { key, capabilities, extensions: [tasks] });
  return Object.assign(tasks, {
    call: (name, input = {}) => tasks.callTool({ name, arguments: input }),
    start: async (name, input) => (await tasks.call(name, input)).task.taskId,
    end: (taskId) => tasks.waitFor(taskId, { pollIntervalMs: 10 }),
  });
}

describe("a client with tasks", () => {
  test("gets a read's result at once, and a task for a slow change", async () => {
    const gate = gateOfTest();
    const { worker } = await serve({
      look: read(() => 1),
      slow: write(() => gate.pass().then(() => "Done.")),
    });
    const tasks = await withTasks(worker);
    expect(await tasks.call("s_look")).toMatchObject({ result: { structuredContent: 1 } });

    const { task } = await tasks.call("s_slow");
    expect(task).toMatchObject({ status: "working", ttlMs: null });
    expect((await worker.client.readCall(task.taskId)).createdAt).toBe(task.createdAt);
    gate.open();
    expect(textOf((await tasks.end(task.taskId)).result)).toBe("Done.");
    expect(gate.waiting).toBe(1);
  });

  test("gets a task for a slow read if the Worker lets every tool take long", async () => {
    const gate = gateOfTest();
    const limits = { toolTimeoutMs: 300_000 };
    const { worker } = await serve({ report: read(gate.pass) }, { limits });
    expect((await (await withTasks(worker)).call("s_report")).task.status).toBe("working");
  });

  test("follows another's approval across a crash, and is never offered it, even as the admin", async () => {
    const { worker, made } = await serve();
    const tasks = await withTasks(worker, "admin");
    const taskId = await tasks.start("s_gated");
    expect(await tasks.start("s_gated")).toBe(taskId);
    await tasks.update(taskId, { [`confirm:${taskId}`]: YES });
    await worker.redeploy();
    const waiting = await tasks.get(taskId);
    expect(waiting).toMatchObject({
      status: "working",
      statusMessage: expect.stringMatching(/^pending/),
    });
    expect(made).toEqual([]);

    await worker.api(`calls/${taskId}/approve`, {}, { key: keyOf("bob") });
    expect((await tasks.end(taskId)).result.structuredContent).toEqual({ paid: 1 });
  });

  test("has its task to itself, whatever another may read or decide", async () => {
    const { worker } = await serve();
    const ann = await withTasks(worker);
    const taskId = await ann.start("s_own");
    for (const other of [await withTasks(worker, "bob"), await withTasks(worker, "admin")]) {
      await expect(other.get(taskId)).rejects.toThrow("Task not found");
      await expect(other.update(taskId, { [`confirm:${taskId}`]: YES })).rejects.toThrow(
        "Task not found",
      );
      await expect(other.cancel(taskId)).rejects.toThrow("Task not found");
    }
    await expect(ann.get("nonsense")).rejects.toThrow("Task not found");
    expect((await ann.get(taskId)).status).toBe("input_required");
  });

  test.each([
    [YES, 1],
    [{ action: "accept", content: { confirm: false } }, 0],
    [{ action: "decline" }, 0],
    [{ action: "cancel" }, 0],
  ])("replies %j to its own confirmation", async (reply, times) => {
    const { worker, made } = await serve();
    const tasks = await withTasks(worker);
    const taskId = await tasks.start("s_own", { cents: 7 });
    const [[key, { params }]] = Object.entries((await tasks.get(taskId)).inputRequests);
    expect(params.message).toContain('"cents": 7');

    await tasks.update(taskId, { [key]: { action: "accept", content: { confirm: "yes" } } });
    expect(made).toEqual([]);
    await Promise.all([1, 2].map(() => tasks.update(taskId, { [key]: reply })));
    expect((await tasks.end(taskId)).result.isError ?? false).toBe(times === 0);
    expect(made).toHaveLength(times);
  });

  test("is sent to connect an account, and its task then goes on", async () => {
    const crm = connection("crm", { type: "token" });
    const env = { ...withKeys({ ann: ["call:s.*"] }), CONNECTIONS_KEY: "0f".repeat(32) };
    const { worker } = await serve({ crm: read(() => "Found.", { connection: crm }) }, { env });
    const tasks = await withTasks(worker, "ann", { elicitation: { form: {}, url: {} } });
    const taskId = await tasks.start("s_crm");
    const [[key, { params }]] = Object.entries((await tasks.get(taskId)).inputRequests);
    expect(params).toMatchObject({
      mode: "url",
      url: (await worker.client.readCall(taskId)).request.url,
    });

    await tasks.update(taskId, { [key]: YES });
    expect((await tasks.get(taskId)).status).toBe("input_required");
    await worker.api("connections/crm", { token: "a-token" }, { method: "PUT", key: keyOf("ann") });
    expect(textOf((await tasks.end(taskId)).result)).toBe("Found.");
  });

  test("that cannot ask its user is given the call's page", async () => {
    const { worker } = await serve();
    const tasks = await withTasks(worker, "ann", {});
    const { task } = await tasks.call("s_own");
    expect(task.status).toBe("working");
    expect(task.statusMessage).toContain(`https://worker.test/#/calls/${task.taskId}`);
  });

  test("gets a later result, and an unknown call's once there is evidence", async () => {
    let callbackUrl;
    const start = (_input, ctx) => {
      callbackUrl = ctx.callbackUrl;
      return later();
    };
    const { worker } = await serve({ render: write(start, { deferred: {} }), lost: write(crash) });
    const tasks = await withTasks(worker);
    const [render, lost] = [await tasks.start("s_render"), await tasks.start("s_lost")];
    expect((await tasks.get(lost)).statusMessage).toContain("may or may not have taken effect");

    await worker.fetch(callbackUrl, { method: "POST", body: '{"url":"u"}' });
    await worker.client.resolve(lost, { status: "ok", output: "Found." });
    expect((await tasks.end(render)).result.structuredContent).toEqual({ url: "u" });
    expect(textOf((await tasks.end(lost)).result)).toBe("Found.");
  });

  test("cancels a wait or a read, but is never told that a change under way was cancelled", async () => {
    const gate = gateOfTest();
    const { worker, made } = await serve({
      report: read(never, { timeout: 120_000 }),
      slow: write(() => gate.pass().then(() => "Done.")),
    });
    const tasks = await withTasks(worker);
    const ids = await Promise.all(
      ["s_gated", "s_report", "s_slow"].map((name) => tasks.start(name)),
    );
    await gate.reached();
    for (const id of [...ids, ...ids]) await tasks.cancel(id);
    const statuses = await Promise.all(ids.map(async (id) => (await tasks.get(id)).status));
    expect([statuses, made]).toEqual([["cancelled", "cancelled", "working"], []]);

    gate.open();
    expect(textOf((await tasks.end(ids[2])).result)).toBe("Done.");
  });

  test("sees a refusal as a result, and a fault as a failure", async () => {
    const { worker } = await serve({
      no: read(() => Promise.reject(new ToolError("No.")), { approval: true }),
      bug: read(crash, { approval: true, retry: { attempts: 1 } }),
    });
    const tasks = await withTasks(worker);
    const ids = [await tasks.start("s_no"), await tasks.start("s_bug")];
    for (const id of ids) await worker.client.approve(id);
    expect(await Promise.all(ids.map(tasks.end))).toMatchObject([
      { status: "completed", result: { isError: true } },
      { status: "failed", error: { code: -32603 } },
    ]);
  });

  test("that repeats a running change follows the first, from any session", async () => {
    const gate = gateOfTest();
    const { worker } = await serve({ slow: write(() => gate.pass().then(crash)) });
    const tasks = await withTasks(worker);
    const first = await tasks.start("s_slow");
    expect(await tasks.start("s_slow")).toBe(first);
    const elsewhere = { name: "s_slow", _meta: { "toolpost/sessionId": "other" } };
    const again = (await tasks.callTool(elsewhere)).task.taskId;
    gate.open();
    await expect
      .poll(async () => (await tasks.get(again)).statusMessage)
      .toMatch(`unknown: Call ${first}`);
    await worker.client.resolve(first, { status: "ok", output: "Found." });
    expect(textOf((await tasks.end(again)).result)).toBe("Found.");
    expect(gate.waiting).toBe(1);
  });

  test("gets the same task from the direct route and the SDK route", async () => {
    const { worker } = await serve();
    const extensions = { "io.modelcontextprotocol/tasks": {} };
    const results = [];
    for (const route of [{}, { "io.modelcontextprotocol/logLevel": "error" }]) {
      const _meta = { "io.modelcontextprotocol/clientCapabilities": { extensions }, ...route };
      const request = requestOf(MODERN, "tools/call", { name: "s_gated", _meta });
      results.push((await answerOf(await post(worker, request))).result);
    }
    expect(results[0]).toMatchObject({ resultType: "task" });
    expect(results[1]).toEqual(results[0]);
  });
});

describe("a client without tasks", () => {
  async function asking(worker, capabilities, reply, key = keyOf("ann")) {
    const asked = [];
    const { client, call } = await connect(worker, MODERN, { key, capabilities });
    client.setRequestHandler("elicitation/create", async ({ params }) => {
      asked.push(params);
      return typeof reply === "function" ? reply(params) : reply;
    });
    return { asked, call };
  }

  test("asks its user to confirm, and the call is made once", async () => {
    const { worker, made } = await serve();
    const { asked, call } = await asking(worker, FORMS, YES);
    expect((await call("s_own", { cents: 7 })).structuredContent).toEqual({ paid: 1 });
    expect([asked.length, made]).toEqual([1, [{ cents: 7 }]]);
  });

  test("is told that a confirmed call is running, before it could give up and repeat it", async () => {
    const gate = gateOfTest();
    const { worker } = await serve({ slow: write(() => gate.pass(), { approval: "owner" }) });
    const { call } = await asking(worker, FORMS, YES);
    expect(textOf(await call("s_slow"))).toMatch(/^running: .* Do not repeat it/);
  });

  test("gets an agent's answer, and is asked what that agent asks", async () => {
    const helper = agent("helper", { instructions: "Help.", model: "x/y", tools: [askUser] });
    const model = scriptedModel(({ messages }) => {
      const { role, content } = messages.at(-1);
      return content === "Ask" ? [["ask.user", { question: "Which?" }]] : `${role}: ${content}`;
    });
    const { worker } = await serve({ helper }, { model });
    const { call } = await asking(worker, FORMS, { action: "accept", content: { answer: "B" } });
    expect(textOf(await call("s_helper", { input: "Hi" }))).toBe("user: Hi");

    const callId = (await call("s_helper", { input: "Ask" }))._meta["toolpost/callId"];
    expect((await call("calls_get", { callId })).structuredContent.output).toBe("tool: B");
  });

  test("that gave up on an agent which then made its change is told so when it repeats", async () => {
    const gate = gateOfTest();
    const till = service("till", { tools: { pay: write(() => gate.pass()) } });
    const payer = agent("payer", { instructions: "Pay.", model: "x/y", tools: [till] });
    const { worker } = await serve({ payer }, { model: scriptedModel([[["till.pay"]], "Paid."]) });
    const { headers, body } = requestOf(MODERN, "tools/call", {
      name: "s_payer",
      arguments: { input: "Pay" },
    });
    const givingUp = new AbortController();
    const init = {
      method: "POST",
      headers: { ...headers, accept: "application/json", authorization: `Bearer ${worker.key}` },
      body: JSON.stringify(body),
    };
    const first = worker.fetch("/mcp", { ...init, signal: givingUp.signal });
    await gate.reached();
    const deferred = async () => (await worker.client.inbox({ status: "deferred" })).calls;
    await expect.poll(deferred).toHaveLength(1);
    const [{ callId }] = await deferred();
    givingUp.abort();
    await expect
      .poll(async () => JSON.stringify(await inLogOf(callId, dumpTables)))
      .toContain("call.left");
    gate.open();
    await first;

    expect(textOf((await answerOf(await worker.fetch("/mcp", init))).result)).toMatch(
      /^already_made/,
    );
    expect(gate.waiting).toBe(1);
  });

  test("asks its user a question", async () => {
    const { worker } = await serve();
    const { asked, call } = await asking(worker, FORMS, {
      action: "accept",
      content: { answer: "B" },
    });
    expect(textOf(await call("s_ask", { question: "Which?", choices: ["A", "B"] }))).toBe("B");
    expect(asked).toMatchObject([
      { message: "Which?", requestedSchema: { properties: { answer: { enum: ["A", "B"] } } } },
    ]);
  });

  test("is never asked for another's approval, and cannot reply for another caller", async () => {
    const { worker, made } = await serve();
    const { asked, call } = await asking(worker, FORMS, YES, worker.key);
    const gated = (await call("s_gated"))._meta["toolpost/callId"];
    const own = (await worker.api("tools/s.own", {}, { key: keyOf("ann") })).body.callId;
    expect((await call("calls_get", { callId: own })).structuredContent.status).toBe("pending");

    for (const [name, callId] of [
      ["s_gated", gated],
      ["s_own", own],
    ]) {
      const params = {
        name,
        requestState: `toolpost/call:${callId}`,
        inputResponses: { [`confirm:${callId}`]: YES },
      };
      const { result } = await answerOf(
        await post(worker, requestOf(MODERN, "tools/call", params)),
      );
      expect(textOf(result)).toMatch(/^pending/);
    }
    expect([asked, made]).toEqual([[], []]);
  });

  test("opens a link once, and makes no second call if the user confirmed there", async () => {
    const { worker, made } = await serve();
    const { asked, call } = await asking(worker, LINKS, async ({ url }) => {
      const [, callId] = url.split("#/calls/");
      if (callId) await worker.api(`calls/${callId}/approve`, {}, { key: keyOf("ann") });
      return { action: "accept" };
    });
    expect((await call("s_own")).structuredContent).toEqual({ paid: 1 });
    expect(textOf(await call("s_crm"))).toContain(`Give them this link: ${CONNECT.url}`);
    expect(asked.map(({ mode, url }) => [mode, url === CONNECT.url])).toEqual([
      ["url", false],
      ["url", true],
    ]);
    expect(made).toHaveLength(1);
  });

  test.each(CLIENTS)(
    "%s that cannot ask has its model pass on a link, and a repeat is the same call",
    async (kind) => {
      const { worker, made } = await serve();
      const { call } = await connect(worker, kind, { key: keyOf("ann") });
      const first = await call("s_own");
      expect(textOf(first)).toContain(
        `https://worker.test/#/calls/${first._meta["toolpost/callId"]}`,
      );
      expect(await call("s_own")).toEqual(first);
      expect(textOf(await call("s_crm"))).toContain(CONNECT.url);
      expect(made).toEqual([]);
    },
  );

  test("is refused a tool that requires them, before it runs", async () => {
    let runs = 0;
    const { worker } = await serve({ long: write(() => runs++, { task: "required" }) });
    const { call } = await connect(worker, MODERN);
    await expect(call("s_long")).rejects.toMatchObject({ code: -32021 });
    expect(runs).toBe(0);
  });
});
