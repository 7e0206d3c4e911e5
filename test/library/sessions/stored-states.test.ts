// As stored-session.test.ts, for all that format 1 could not hold: a tenant's session with a call in
// each way of waiting, a child run, a steered message, a queued run and a schedule.
import { listDurableObjectIds, runInDurableObject } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { agent, askUser, connection, later, service, tool } from "toolpost";
import { createClient } from "toolpost/client";
import { scriptedModel, testWorker } from "toolpost/testing";
import { expect, test } from "vitest";
import { LOG_FORMAT } from "../../../src/sessions/storage/store.ts";
import { bank, dumpTables, expectPaired, outside } from "../support.ts";

const files = import.meta.glob("./stored/states-*.json", { eager: true, import: "default" });
const CENTURY = 100 * 365 * 86_400_000;
const WAITS = ["pending", "input_required", "deferred"];

function options(world, onCallbackUrl) {
  const change = (name, fields) =>
    tool({
      description: name,
      effect: "write",
      async run(_input, { token }) {
        await world.apply(name);
        return { done: name, hadToken: token === "a-token" };
      },
      ...fields,
    });
  const shop = service("shop", {
    tools: {
      confirm: change("confirm", { approval: "owner" }),
      post: change("post", { connection: connection("blog", { type: "token" }) }),
      render: change("render", {
        deferred: { timeoutMs: CENTURY },
        async run(_input, { callbackUrl }) {
          await world.apply("render");
          onCallbackUrl?.(callbackUrl);
          return later({});
        },
      }),
    },
  });
  const agentOf = (name, tools) =>
    agent(name, { description: name, instructions: "Help.", model: "test/model", tools });
  const model = scriptedModel(({ messages }) => {
    const { role, content } = messages.at(-1);
    if (content === "Wire.") return [["bank.wire", { id: "wire" }]];
    if (content === "Ask me.") return [["ask.user", { question: "Which?" }]];
    if (content !== "Begin.") return role === "user" ? `Heard: ${content}` : "Done.";
    return [["shop.confirm"], ["shop.post"], ["shop.render"], ["agent.child", { input: "Wire." }]];
  });
  return {
    agents: [agentOf("a", [shop, askUser, agentOf("child", [bank(() => world)])])],
    model,
    limits: { approvalMs: CENTURY },
  };
}

async function waitingFor(client) {
  const pages = await Promise.all(WAITS.map((status) => client.inbox({ status })));
  return Object.fromEntries(pages.flatMap(({ calls }) => calls).map((call) => [call.tool, call]));
}

/** Each object that holds anything, as `[binding, id, contents]`. */
async function dumpObjects() {
  const dump = [];
  for (const binding of ["SESSIONS", "DIRECTORY"]) {
    for (const id of await listDurableObjectIds(env[binding])) {
      const contents = await runInDurableObject(env[binding].get(id), async (_, { storage }) => ({
        schema: [
          ...storage.sql.exec("SELECT sql FROM sqlite_master WHERE sql NOT GLOB '* _cf_*'").raw(),
        ].flat(),
        rows: dumpTables(storage),
        values: [...storage.kv.list()],
        alarm: await storage.getAlarm(),
      }));
      if (contents.schema.length + contents.values.length > 0)
        dump.push([binding, `${id}`, contents]);
    }
  }
  return dump;
}

async function restoreObjects(dump) {
  for (const [binding, id, { schema, rows, values, alarm }] of dump) {
    const stub = env[binding].get(env[binding].idFromString(id));
    await runInDurableObject(stub, async (_, { storage }) => {
      for (const statement of schema) storage.sql.exec(statement);
      for (const [table, list] of Object.entries(rows)) {
        for (const row of list)
          storage.sql.exec(`INSERT INTO ${table} VALUES (${row.map(() => "?")})`, ...row);
      }
      for (const [key, value] of values) storage.kv.put(key, value);
      // An alarm that is overdue would fire before the other objects are back.
      if (alarm > Date.now()) await storage.setAlarm(alarm);
    });
  }
}

const path = `./stored/states-${LOG_FORMAT.length}.json`;

// Only when its file is missing, since it opens every object that this process has ever made.
if (!files[path])
  test("the current format's states are stored", async () => {
    let callbackUrl;
    const worker = await testWorker(options(outside(), (url) => (callbackUrl = url)));
    const { client, key } = await worker.as({ id: "ann", tenant: "acme", grants: ["run:a"] });
    const session = client.session("s");
    await session.start({ agent: "a", input: "Begin.", runId: "first" });
    await expect.poll(async () => Object.keys(await waitingFor(client))).toHaveLength(5);
    await session.start({ agent: "a", input: "Ask me.", runId: "steered", ifBusy: "steer" });
    await expect.poll(() => waitingFor(client)).toHaveProperty(["ask.user"]);
    await session.start({ agent: "a", input: "Next.", runId: "queued", ifBusy: "queue" });
    await session.schedule({ agent: "a", input: "Later.", at: "2120-01-01T00:00:00Z" });

    // It is stored at rest, once no log has anything left to deliver.

    const hasWorkDue = ([, , { rows }]) =>
      rows.agenda?.some(([, due, busy]) => busy || (due && due < Date.now() + CENTURY / 2));
    await expect.poll(async () => (await dumpObjects()).some(hasWorkDue)).toBe(false);
    const objects = await dumpObjects();
    await expect(JSON.stringify({ key, callbackUrl, objects })).toMatchFileSnapshot(path);
  });

test.each(Object.keys(files))("%s opens whole, and all its work goes on", async (path) => {
  const { key, callbackUrl, objects } = files[path];
  const world = outside();
  const worker = await testWorker(options(world));
  await restoreObjects(objects);
  await worker.redeploy();
  const ann = createClient({ url: worker.url, key, fetch: worker.fetch });
  const session = ann.session("s");
  const managerOf = async (tenant) =>
    (await worker.as({ id: "boss", tenant, grants: ["*"] })).client;

  expect(await waitingFor(await managerOf("other"))).toEqual({});
  const calls = await waitingFor(ann);
  expect(calls).toMatchObject({
    "shop.confirm": { status: "pending", approver: "owner", owner: "key:acme/ann", tenant: "acme" },
    "shop.post": { status: "input_required", request: { type: "connect", connection: "blog" } },
    "shop.render": { status: "deferred" },
    "ask.user": { status: "input_required", request: { type: "question", question: "Which?" } },
    "agent.child": { status: "deferred" },
    "bank.wire": { status: "pending" },
  });
  expect(await session.readRun("steered")).toMatchObject({ runId: "first", status: "waiting" });
  expect((await session.readRun("queued")).status).toBe("queued");

  await ann.approve(calls["shop.confirm"].callId);
  await ann.connect("blog", { token: "a-token" });
  await worker.fetch(callbackUrl, { method: "POST", body: '"a video"' });
  await ann.answer(calls["ask.user"].callId, "The blue one.");
  await (await managerOf("acme")).approve(calls["bank.wire"].callId);

  await expect
    .poll(() => session.readRun("queued"))
    .toMatchObject({ status: "completed", text: "Heard: Next." });
  expect((await session.readRun("first")).status).toBe("completed");
  const outputs = {};
  for (const { tool, callId } of Object.values(calls)) {
    outputs[tool] = (await worker.client.readCall(callId)).output;
  }
  expect(outputs).toEqual({
    "shop.confirm": { done: "confirm", hadToken: false },
    "shop.post": { done: "post", hadToken: true },
    "shop.render": "a video",
    "ask.user": "The blue one.",
    "agent.child": "Done.",
    "bank.wire": { done: "wire" },
  });
  expect(await world.counts()).toEqual({ confirm: 1, post: 1, wire: 1 });

  await worker.fireSchedules("s", { owner: "key:acme/ann" });
  const messages = async () => (await session.messages()).messages;
  await expect.poll(async () => (await messages()).at(-1).content).toBe("Heard: Later.");
  expectPaired(await messages());
});
