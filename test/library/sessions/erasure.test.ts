// Erasure, proved by searching all that is stored for a marker.
import { env as bindings } from "cloudflare:workers";
import { agent, connection, later, service } from "toolpost";
import { scriptedModel, testWorker } from "toolpost/testing";
import { expect, onTestFinished, test, vi } from "vitest";
import * as z from "zod";
import { ownerLog } from "../../../src/objects/addresses.ts";
import { asker } from "../../../src/objects/rpc.ts";
import { Store } from "../../../src/sessions/storage/store.ts";
import { crashAt } from "../../../src/testing/crashes.ts";
import { apiKeys, keyOf, mcp, oauthSteps } from "../auth/fixtures.ts";
import { crash, gateOfTest, inboxOf, statusOf, withTools } from "../support.ts";

/** It is in the owner's ID, and in all that the owner sends. */
const MARK = "zebra";
const USER = ["call:*", "run:*"];
const DELETE = { method: "DELETE" };

function options({ tools, ...more } = {}) {
  const input = z.object({ note: z.string() });
  const pay = { input, effect: "write", run: (given) => given };
  const all = withTools(
    {
      pay,
      wire: { ...pay, approval: true },
      lose: { ...pay, run: crash },
      track: { connection: connection("carrier", { type: "token" }), run: () => "Sent." },
      ...tools,
    },
    more,
  );
  const child = agent("child", {
    instructions: "Child.",
    model: "test/model",
    tools: all.services,
  });
  all.agents[0].tools.push(child);
  const services = [...all.services, service("desk", { tools: { child } })];
  // An input names the tools to call, each from within the last.
  const model = scriptedModel(({ messages }) => {
    const { role, content } = messages.at(-1);
    const [tool, ...rest] = content.split(" ");
    const usage = { inputTokens: 10, outputTokens: 1 };
    if (role !== "user" || rest.length === 0) return { text: `Done: ${content}`, usage };
    const input = { [tool === "agent_child" ? "input" : "note"]: rest.join(" ") };
    return { text: "", calls: [{ name: tool, input }], usage };
  });
  return { ...all, services, model };
}

const run = (who, session, input) => who.api(`sessions/${session}/runs`, { agent: "a", input });
const erase = (who, owner) => who.api(`owners/${owner}`, undefined, DELETE);
const historyOf = async (who) => (await who.api("history")).body.calls;
const tokensOf = async (who) =>
  (await who.api("usage?by=owner")).body.rows.map((row) => [row.key, row.inputTokens]).sort();
const remains = async (worker, text = MARK) =>
  (await worker.rawStorage()).filter((row) => row.includes(text)).slice(0, 50);

test("erasing an owner leaves nothing of it, and all of everyone else", async () => {
  const worker = await testWorker(options({ budgets: { owner: { tokens: 9999, per: "day" } } }));
  const boss = await worker.as({ id: "boss", grants: ["*"], tenant: "acme" });

  async function busy(id) {
    const who = await worker.as({ id, grants: USER, tenant: "acme", attributes: { name: id } });
    const call = async (tool, n, headers) =>
      (await who.api(`tools/s.${tool}`, { note: `${id} ${n}` }, { headers })).body.callId;
    await call("pay", 1);
    await call("pay", 2, { "x-session-id": `${id}-direct`, "idempotency-key": id });
    await call("wire", 3);
    await boss.client.approve(await call("wire", 4), { comment: `For ${id}` });
    const deleted = await call("wire", 5);
    await boss.client.approve(deleted);
    await who.client.deleteCall(deleted);
    await who.api("tools/desk.child", { input: `s_wire ${id} 6` });
    await run(who, `${id}-ended`, `agent_child s_pay ${id} 7`);
    await run(who, `${id}-waiting`, `agent_child s_wire ${id} 8`);
    await who.api(`sessions/${id}-waiting/runs`, {
      agent: "a",
      input: id,
      ifBusy: "queue",
      mode: "background",
    });
    await run(who, `${id}-deleted`, `s_pay ${id} 9`);
    await who.client.session(`${id}-deleted`).delete();
    const daily = { agent: "a", input: id, cron: "0 0 1 1 *", zone: "UTC" };
    expect((await who.api(`sessions/${id}-later/schedules`, daily)).body.nextAt).toBeDefined();
    await who.client.connect("carrier", { token: `token-of-${id}` });
    const { access_token } = await oauthSteps(worker).signIn(who.key);
    return { ...who, access_token };
  }
  const [gone, kept] = [await busy(MARK), await busy("lion")];
  await expect.poll(async () => (await boss.client.inbox()).calls.length).toBe(6);
  const spent = (owner) => [owner, 90];
  await expect
    .poll(() => tokensOf(boss))
    .toEqual([spent("key:acme/lion"), spent("key:acme/zebra")]);
  await expect.poll(async () => (await historyOf(kept)).length).toBe(12);
  const before = await remains(worker, "lion");

  expect(await boss.client.eraseOwner(`key:acme/${MARK}`)).toEqual({
    owner: `key:acme/${MARK}`,
    status: "erased",
    erased: { sessions: 7, calls: 4, connections: 1, oauthGrants: 1 },
    left: [],
  });
  expect(await remains(worker)).toEqual([]);
  expect(await remains(worker, "credential:")).toHaveLength(1);
  expect(await remains(worker, "budget")).toHaveLength(1);
  expect(await remains(worker, '"grant:')).toHaveLength(1);
  expect((await gone.api("me")).status).toBe(401);
  expect((await mcp(worker, gone.access_token, "tools/list")).status).toBe(401);

  expect(await remains(worker, "lion")).toEqual(before);
  expect((await mcp(worker, kept.access_token, "tools/list")).status).toBe(200);
  expect(await tokensOf(boss)).toEqual([spent("(erased)"), spent("key:acme/lion")]);
});

test("an unknown change is left, still stops its repeat, and goes once it is resolved", async () => {
  const env = { API_KEYS: apiKeys({ ann: USER }) };
  const worker = await testWorker(options({ env }));
  const ann = { api: (path, body, more) => worker.api(path, body, { key: keyOf("ann"), ...more }) };
  const lose = async (note) => (await ann.api("tools/s.lose", { note })).body.callId;
  const direct = await lose(`${MARK} 1`);
  const [inRun] = (await run(ann, "kept", `s_lose ${MARK} 2`)).body.waitingOn;
  await run(ann, "ended", "s_pay lion");
  await run(ann, "deleted", "s_pay lion");
  await ann.api("sessions/deleted", undefined, DELETE);

  const { status, left } = await worker.client.eraseOwner("ann");
  const reason = expect.stringMatching(/s\.lose is unknown.*Resolve/);
  expect([status, new Set(left)]).toEqual([
    "incomplete",
    new Set([
      { callId: direct, reason },
      { callId: inRun, sessionId: "kept", reason },
    ]),
  ]);
  expect(await remains(worker, "lion")).toEqual([]);
  expect((await historyOf(worker)).map(({ tool }) => tool)).toEqual(["s.lose", "s.lose"]);
  expect([await lose(`${MARK} 1`), await lose(`${MARK} 2`)]).toEqual([direct, inRun]);

  for (const callId of [direct, inRun]) await worker.client.resolve(callId, { status: "error" });
  expect((await worker.client.eraseOwner("ann")).status).toBe("erased");
  expect([
    await remains(worker),
    await remains(worker, '"ann'),
    await remains(worker, "claim:"),
  ]).toEqual([[], [], []]);
  expect(await tokensOf(worker)).toEqual([["(erased)", 50]]);
});

test("a direct change that is running is let finish, and is then erased", async () => {
  const gate = gateOfTest();
  const worker = await testWorker(
    options({ tools: { slow: { effect: "write", run: gate.pass } } }),
  );
  const call = worker.api("tools/s.slow", { note: MARK });
  await gate.reached();
  const erasure = worker.client.eraseOwner("admin");
  await expect.poll(() => remains(worker, '"step":3')).toHaveLength(1);
  gate.open();
  expect([(await call).body.status, (await erasure).status]).toEqual(["ok", "erased"]);
  expect(await remains(worker)).toEqual([]);
});

test("an owner with more than fits in one step is erased whole, by an ID with its slash", async () => {
  const worker = await testWorker(options());
  const who = await worker.as({ id: MARK, grants: USER, tenant: "acme" });
  // Identical calls share a log.
  const call = { jsonrpc: "2.0", id: 1, method: "s.pay", params: { note: MARK } };
  for (const _twice of [1, 2]) await who.api("execute", Array(101).fill(call));
  for (let n = 0; n < 45; n++)
    await who.client.call("s.pay", { note: MARK }, { sessionId: `s${n}` });
  const { body } = await erase(worker, `key:acme/${MARK}`);
  expect([body.erased, await remains(worker)]).toMatchObject([{ calls: 202, sessions: 45 }, []]);
});

test("an ID that is pasted with its own % is refused, not taken for another's", async () => {
  const worker = await testWorker(options());
  const who = await worker.as({ id: MARK, grants: USER, tenant: "Acme Inc" });
  await who.api("tools/s.pay", { note: MARK });
  const { id } = (await who.api("me")).body;
  expect((await erase(worker, id)).body.error.message).toContain("percent-encode all of the ID");
  expect((await worker.client.eraseOwner(id)).erased.calls).toBe(1);
});

test("erasure goes on by itself after a crash at any of its writes", async () => {
  for (let write = 1; ; write++) {
    const worker = await testWorker(options());
    const who = await worker.as({ id: MARK, grants: USER });
    await who.api("tools/s.wire", { note: MARK });
    await run(who, "s", `s_wire ${MARK}`);
    await expect.poll(async () => (await historyOf(worker)).length).toBe(2);
    const hasCrashed = crashAt(write, write % 2 ? "after" : "before");
    await erase(worker, `key:${MARK}`);
    expect(await remains(worker), `a crash at write ${write}`).toEqual([]);
    if (!hasCrashed()) return expect(write).toBeGreaterThan(10);
  }
});

test.for(["before", "after"])(
  "a session is found though its delete crashed %s its log was emptied",
  async (when) => {
    const worker = await testWorker(options());
    await run(worker, "s", MARK);
    await expect.poll(async () => (await worker.client.sessions()).sessions).toHaveLength(1);
    const { erase: empty } = Store.prototype;
    const spy = vi.spyOn(Store.prototype, "erase").mockImplementationOnce(async function () {
      if (when === "after") await empty.call(this).then(() => scheduler.wait(0));
      return crash();
    });
    onTestFinished(() => spy.mockRestore());
    expect((await worker.api("sessions/s", undefined, DELETE)).status).toBe(500);
    expect((await worker.client.sessions()).sessions).toEqual([]);
    await worker.client.eraseOwner("admin");
    expect([await remains(worker), await remains(worker, '"admin"')]).toEqual([[], []]);
  },
);

test("erasure goes on after every object has crashed, though nobody asks again", async () => {
  const gate = gateOfTest();
  const worker = await testWorker(
    options({ tools: { hold: { effect: "idempotent", run: gate.pass } } }),
  );
  await run(worker, "s", `s_pay ${MARK}`);
  const slow = worker.api("tools/s.hold", { note: MARK });
  await gate.reached();
  // Sent straight to the log, so that no Worker repeats it.
  const askOnce = asker("SESSIONS", { sentOnce: ["eraseOwner"] });
  const request = askOnce(bindings, ownerLog("admin"), "eraseOwner", "admin").catch(
    ({ code }) => code,
  );
  await expect.poll(() => remains(worker, '"step":3')).toHaveLength(1);
  await worker.redeploy();
  gate.open();
  expect(await request).toBe("storage_failed");
  await slow;
  await expect.poll(() => remains(worker, '"admin"')).toEqual([]);
});

test("a session is found though a crash cut it off before it was listed", async () => {
  const gate = gateOfTest();
  const limits = { recoveryMs: 1200, retryDelayMs: 150 };
  const worker = await testWorker(options({ tools: { hold: { run: gate.pass } }, limits }));
  await worker.api("sessions/s/runs", { agent: "a", input: `s_hold ${MARK}`, mode: "background" });
  await worker.redeploy();
  expect((await worker.client.eraseOwner("admin")).status).toBe("erased");
  expect(await remains(worker)).toEqual([]);
});

test("an owner erases a direct call that has ended, and its history entry stays", async () => {
  const worker = await testWorker(options());
  const { client, ...ann } = await worker.as({ id: "ann", grants: USER });
  const pay = async (note, sessionId) =>
    (await client.call("s.pay", { note }, { sessionId })).callId;
  const handOver = await client.tryCall("desk.child", { input: `s_pay ${MARK}` });
  await expect.poll(async () => (await client.readCall(handOver.callId)).status).toBe("ok");
  const erased = [await pay(MARK), await pay(MARK, "alone"), handOver.callId, await pay(MARK, "s")];
  const kept = [await pay("first", "s")];
  erased.push(await pay(MARK, "s"));
  kept.unshift(await pay("second", "s"));
  erased.push(await pay(MARK, "s"));

  for (const callId of erased) {
    await client.deleteCall(callId);
    await expect(client.readCall(callId)).rejects.toMatchObject({ status: 404 });
  }
  expect(await remains(worker)).toEqual([]);
  expect((await client.sessions()).sessions).toMatchObject([{ sessionId: "s" }]);
  expect((await client.session("s").calls()).calls.map(({ callId }) => callId)).toEqual(kept);
  const entries = (await historyOf(ann)).map(({ callId }) => callId);
  expect(entries).toEqual(expect.arrayContaining(erased));

  const open = [
    await client.tryCall("s.wire", { note: "" }),
    await client.tryCall("s.lose", { note: "" }),
  ];
  await run(ann, "r", "s_pay something");
  const inRun = (await client.session("r").messages()).messages.find(({ callId }) => callId);
  for (const { callId } of [...open, inRun]) {
    await expect(client.deleteCall(callId)).rejects.toMatchObject({ status: 409 });
  }
});

test("a call cannot be erased before onEvent has heard of it, but its owner can", async () => {
  const worker = await testWorker(options({ hooks: { onEvent: crash } }));
  const { callId } = await worker.client.call("s.pay", { note: MARK });
  await expect(worker.client.deleteCall(callId)).rejects.toThrow("has not yet heard");
  await worker.client.eraseOwner("admin");
  expect(await remains(worker)).toEqual([]);
});

test("nor does a child run that onEvent has not heard of hold up its owner's erasure", async () => {
  const worker = await testWorker(options({ hooks: { onEvent: crash } }));
  await run(worker, "s", `agent_child s_pay ${MARK}`);
  await statusOf(worker, "sessions/s").toBe("completed");
  expect((await worker.client.eraseOwner("admin")).status).toBe("erased");
  expect(await remains(worker)).toEqual([]);
});

test("a session can be deleted though a deferred tool's cancel keeps failing in its child", async () => {
  const render = { deferred: { cancel: crash }, run: () => later() };
  const worker = await testWorker(options({ tools: { render } }));
  const { runId } = (await run(worker, "s", `agent_child s_render ${MARK}`)).body;
  await expect.poll(() => inboxOf(worker, "?status=deferred")).toHaveLength(2);
  await worker.api(`sessions/s/runs/${runId}/cancel`, {});
  await expect.poll(() => inboxOf(worker, "?status=deferred")).toEqual([]);
  await expect
    .poll(async () => (await worker.api("sessions/s", undefined, DELETE)).status)
    .toBe(204);
  expect((await worker.client.sessions()).sessions).toEqual([]);
});
