import { runInDurableObject } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { testWorker } from "toolpost/testing";
import { expect, onTestFinished, test, vi } from "vitest";
import { DirectoryObject } from "../../../src/directory/object.ts";
import { keyShard } from "../../../src/objects/addresses.ts";
import { mcp, oauthSteps, shop } from "../auth/fixtures.ts";

const USER = ["call:orders.*"];
const HOUR = 3_600_000;
const inHours = (hours) => new Date(Date.now() + hours * HOUR).toISOString();

async function open(options) {
  const { definitions, paid } = shop();
  const worker = await testWorker({ ...definitions, ...options });
  const statusOf = async ({ key }) => (await worker.api("me", undefined, { key })).status;
  return { worker, keys: worker.client.keys, paid, statusOf };
}

/** Stops the clock, and gives a way to move it on. */
function clock() {
  let now = Date.now();
  const spy = vi.spyOn(Date, "now").mockImplementation(() => now);
  onTestFinished(() => spy.mockRestore());
  return (ms) => {
    now += ms;
  };
}

const inShard = (caller, work) =>
  runInDurableObject(env.DIRECTORY.getByName(keyShard(caller)), (_, ctx) => work(ctx.storage.kv));

test("a key works at once and after a deploy, is stored as a hash, and its ID is used once", async () => {
  const { worker, keys, statusOf } = await open();
  const request = { id: "ci", grants: USER, tenant: "acme" };
  const { key, ...info } = await keys.create(request);
  await worker.redeploy();
  const me = await worker.api("me", undefined, { key });
  expect(me.body).toEqual({ ...request, id: "key:acme/ci" });
  expect(await keys.list()).toEqual({ keys: [info] });
  const stored = await inShard(info.caller, (kv) => JSON.stringify([...kv.list()]));
  expect([stored.includes("key:acme/ci"), stored.includes(key.slice(40, 60))]).toEqual([
    true,
    false,
  ]);

  await keys.delete("ci");
  expect([await statusOf({ key }), await keys.list()]).toEqual([401, { keys: [] }]);
  await expect(keys.create(request)).rejects.toMatchObject({ status: 409 });
  await expect(keys.rotate("ci")).rejects.toMatchObject({ status: 404 });
  expect((await keys.create({ ...request, tenant: "beta" })).caller).toBe("key:beta/ci");
  await expect(keys.delete("ci")).rejects.toMatchObject({ status: 409 });
  await keys.delete("key:beta/ci");
  expect(await keys.list()).toEqual({ keys: [] });
});

test("made-up keys cost no storage request, and real or withdrawn ones one in 15 s", async () => {
  const { worker, keys, statusOf } = await open();
  const wait = clock();
  const real = await keys.create({ id: "ci", grants: USER });
  await worker.redeploy();
  const invoke = vi.spyOn(DirectoryObject.prototype, "invoke");
  onTestFinished(() => invoke.mockRestore());
  const asked = () => invoke.mock.calls.splice(0).map(([, operation]) => operation);
  const thrice = async (key) => [await statusOf(key), await statusOf(key), await statusOf(key)];

  for (let n = 0; n < 40; n++) {
    const id = btoa(`key:${n % 2 ? "ci" : n}`).replaceAll("=", "");
    const key = `${real.key.slice(0, 90)}${String(n).padStart(9, "0")}_${id}`;
    expect(await statusOf({ key })).toBe(401);
  }
  const first = asked();
  expect([new Set(first), first.length <= 8]).toEqual([new Set(["keySecret"]), true]);
  expect([await thrice(real), asked()]).toEqual([[200, 200, 200], ["readKey"]]);

  // As if another isolate had withdrawn it.
  await inShard("key:ci", (kv) => kv.delete("key:/ci"));
  wait(15_000);
  expect([await thrice(real), asked()]).toEqual([[401, 401, 401], ["readKey"]]);
});

test("a rotation can overlap and keeps the key's work, and an expiry stops both", async () => {
  const { worker, keys, paid, statusOf } = await open();
  const first = await keys.create({ id: "ci", grants: USER, expiresAt: inHours(2) });
  const pay = async (cents) => (await worker.api("tools/orders.pay", { cents }, first)).body;
  const [kept, late] = [await pay(1), await pay(2)];
  const wait = clock();
  const second = await keys.rotate("ci", { overlapSeconds: 60 });
  expect([await statusOf(first), await statusOf(second)]).toEqual([200, 200]);
  wait(60_000);
  expect([await statusOf(first), await statusOf(second)]).toEqual([401, 200]);
  const third = await keys.rotate("ci");
  expect([await statusOf(second), await statusOf(third)]).toEqual([401, 200]);
  await worker.client.approve(kept.callId);

  wait(2 * HOUR);
  expect(await statusOf(third)).toBe(401);
  await expect(keys.rotate("ci")).rejects.toThrow("has expired");
  expect((await worker.client.approve(late.callId)).error.code).toBe("binding_changed");
  expect(paid).toEqual([{ cents: 1, by: "key:ci" }]);
});

test("a key signs in by OAuth, and its tokens end with its value", async () => {
  const { worker, keys } = await open();
  const { key } = await keys.create({ id: "app", grants: ["*"], tenant: "acme" });
  const steps = oauthSteps(worker);
  const renewed = await (await steps.refresh(await steps.signIn(key))).json();
  const whoami = () => mcp(worker, renewed.access_token, "tools/call", { name: "orders_whoami" });
  const caller = { id: "key:acme/app", tenant: "acme", grants: ["call:*"] };
  expect((await whoami()).result.structuredContent).toMatchObject(caller);
  await keys.rotate("app");
  expect((await whoami()).status).toBe(401);
});

test("a key cannot give more than its maker has, by making or by rotating", async () => {
  const { worker, keys } = await open();
  const own = { tenant: "acme", attributes: { plan: "free" }, expiresAt: inHours(1) };
  const boss = (await worker.as({ id: "boss", grants: ["*"], ...own })).client.keys;
  const star = (await worker.as({ id: "star", grants: ["*"] })).client.keys;
  expect(await boss.create({ id: "a", grants: ["*"] })).toMatchObject(own);

  const more = [
    [boss, { attributes: { plan: "pro" } }],
    [boss, { attributes: {} }],
    [boss, { expiresAt: inHours(2) }],
    [star, { grants: ["operator"], tenant: undefined }],
  ];
  for (const [index, [maker, change]] of more.entries()) {
    const request = { id: `k${index}`, grants: USER, ...(maker === boss && own), ...change };
    await expect(maker.create(request)).rejects.toMatchObject({ status: 403 });
    await keys.create(request);
    await expect(maker.rotate(request.id)).rejects.toMatchObject({ status: 403 });
  }
  for (const maker of [boss, star]) {
    const request = { id: "b", grants: USER, tenant: "beta" };
    await expect(maker.create(request)).rejects.toMatchObject({ status: 403 });
  }
  const staff = { id: "staff", grants: ["*", "operator"], attributes: { plan: "staff" } };
  const operator = (await worker.as(staff)).client.keys;
  const forCustomer = await operator.create({ id: "d", grants: USER, tenant: "acme" });
  expect(forCustomer).not.toHaveProperty("attributes");
  const both = { id: "c", grants: ["operator"], tenant: "acme" };
  await expect(keys.create(both)).rejects.toThrow("no tenant");
});

test("a list pages through one tenant's keys, or an operator's through all", async () => {
  const { worker, keys } = await open();
  const ids = ["a", "b", "c", "d", "e"];
  for (const tenant of ["acme", "acme2", undefined]) {
    await Promise.all(ids.map((id) => keys.create({ id, grants: [], tenant })));
  }
  async function listed(client, query) {
    const { keys, nextCursor: cursor } = await client.list({ ...query, limit: 2 });
    const rest = cursor ? await listed(client, { ...query, cursor }) : [];
    return [...keys.map(({ caller }) => caller), ...rest];
  }
  expect(new Set(await listed(keys)).size).toBe(15);
  expect(await listed(keys, { tenant: "" })).toEqual(ids.map((id) => `key:${id}`));
  const boss = (await worker.as({ id: "f", grants: ["*"], tenant: "acme" })).client.keys;
  const acme = [...ids, "f"].map((id) => `key:acme/${id}`);
  expect(await listed(boss)).toEqual(acme);
  expect(await listed(boss, { cursor: (await keys.list({ limit: 1 })).nextCursor })).toEqual(acme);
});

test("a bad request names its field, and an open Worker has no keys", async () => {
  const { worker } = await open();
  for (const change of [
    { id: "a/b" },
    { id: ".." },
    { grants: ["call"] },
    { grants: Array(1000).fill("call:orders.*") },
    { tenant: "" },
    { tennant: "acme" },
    { expiresAt: "soon" },
    { expiresAt: inHours(-1) },
  ]) {
    const { status, body } = await worker.api("keys", { id: "a", grants: [], ...change });
    expect([status, body.error.message]).toEqual([
      400,
      expect.stringContaining(Object.keys(change)[0]),
    ]);
  }
  await worker.redeploy({ auth: "none" });
  expect((await worker.api("keys", { id: "a", grants: [] })).status).toBe(403);
});
