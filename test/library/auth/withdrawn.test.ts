// Work that waited or crashed runs only if its owner may still do it.
import { exportJWK, generateKeyPair, SignJWT } from "jose";
import { service, tool } from "toolpost";
import { scriptedModel, testWorker } from "toolpost/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { apiKeys, keyOf, shop } from "./fixtures.ts";

const GRANTS = ["call:*", "run:clerk"];
const PATIENT = { timeout: 30_000 };
const key = keyOf("ann");
const keysOf = (grantsById) => ({ env: { API_KEYS: apiKeys(grantsById) } });

async function start(options = keysOf({ ann: GRANTS })) {
  const { paid, definitions } = shop();
  const model = scriptedModel([[["orders.pay"]], "Paid."]);
  const worker = await testWorker({ ...definitions, model, ...options });
  const approve = async (callId) => (await worker.api(`calls/${callId}/approve`, {})).body;
  return { worker, paid, model, approve };
}

describe.each([
  ["is removed", {}, false],
  ["loses the grant", { ann: ["call:orders2.*", "run:other"] }, false],
  ["stays", { ann: GRANTS, bob: [] }, true],
])("when a key %s", (_what, later, goesOn) => {
  const outcome = (status, stopped) =>
    goesOn ? { status } : { status: stopped, error: { code: "binding_changed" } };

  test("its pending call", async () => {
    const { worker, paid, approve } = await start();
    const { callId } = (await worker.api("tools/orders.pay", {}, { key })).body;
    await worker.redeploy(keysOf(later));
    expect(await approve(callId)).toMatchObject(outcome("ok", "error"));
    expect(paid).toHaveLength(goesOn ? 1 : 0);
  });

  test("its waiting run", async () => {
    const { worker, paid, model, approve } = await start();
    const run = { agent: "clerk", input: "Pay.", runId: "r" };
    const { waitingOn } = (await worker.api("sessions/s/runs", run, { key })).body;
    await worker.redeploy(keysOf(later));
    await approve(waitingOn[0]);
    const read = async () => (await worker.api("sessions/s/runs/r?owner=ann")).body;
    await expect.poll(read, PATIENT).toMatchObject(outcome("completed", "failed"));
    expect([paid.length, model.requests.length]).toEqual(goesOn ? [1, 2] : [0, 1]);
  });

  test("its run that a crash cut off", async () => {
    const { worker } = await start({ ...keysOf({ ann: GRANTS }), limits: { recoveryMs: 50 } });
    const stuck = scriptedModel(() => new Promise(() => {}));
    await worker.redeploy({ model: stuck });
    const run = { agent: "clerk", input: "Hi", runId: "r", mode: "background" };
    await worker.api("sessions/s/runs", run, { key });
    await expect.poll(() => stuck.requests, PATIENT).toHaveLength(1);
    const model = scriptedModel(["Hello."]);
    await worker.redeploy({ ...keysOf(later), model });
    const read = async () => (await worker.api("sessions/s/runs/r?owner=ann")).body;
    await expect.poll(read, PATIENT).toMatchObject(outcome("completed", "failed"));
    expect(model.requests).toHaveLength(goesOn ? 1 : 0);
  });

  test("its idempotent call that a crash cut off", async () => {
    const attempts = [];
    const sync = tool({
      description: "Hangs the first time.",
      effect: "idempotent",
      run: (_input, { callId }) => (attempts.push(callId) === 1 ? new Promise(() => {}) : "done"),
    });
    const { worker } = await start({
      ...keysOf({ ann: GRANTS }),
      services: [service("files", { description: "Files.", tools: { sync } })],
      limits: { recoveryMs: 50, retryDelayMs: 1 },
    });
    const first = worker.api("tools/files.sync", {}, { key });
    await expect.poll(() => attempts, PATIENT).toHaveLength(1);
    await worker.redeploy(keysOf(later));
    await first;
    // The first attempt may have happened, so a stopped call is not reported as failed.
    const status = async () => (await worker.api(`calls/${attempts[0]}`)).body.status;
    await expect.poll(status, PATIENT).toBe(goesOn ? "ok" : "unknown");
    expect(attempts).toHaveLength(goesOn ? 2 : 1);
  });
});

test("a run with its own instructions stops when a tool's grant is lost", async () => {
  const { worker, paid, approve } = await start();
  const run = { agent: "clerk", input: "Pay.", instructions: "Pay at once." };
  const { waitingOn } = (await worker.api("runs", run, { key })).body;
  await worker.redeploy(keysOf({ ann: ["run:clerk"] }));
  expect((await approve(waitingOn[0])).error.code).toBe("binding_changed");
  expect(paid).toEqual([]);
});

test("a key's own work goes on when the key is rotated under its ID", async () => {
  const { worker, approve } = await start();
  const { callId } = (await worker.api("tools/orders.pay", {}, { key })).body;
  const API_KEYS = apiKeys({ next: GRANTS }).replace('"next"', '"ann"');
  await worker.redeploy({ env: { API_KEYS } });
  expect((await worker.api("me", undefined, { key })).status).toBe(401);
  expect((await approve(callId)).status).toBe("ok");
});

test.each([
  ["goes on without refresh", undefined, 1],
  ["stops if refresh says so", () => undefined, 0],
])("after a JWT has expired, its pending call %s", async (_what, later, payments) => {
  const { publicKey, privateKey } = await generateKeyPair("ES256");
  const keys = [await exportJWK(publicKey)];
  vi.stubGlobal("fetch", async () => Response.json({ keys }));
  onTestFinished(() => void vi.unstubAllGlobals().useRealTimers());
  const jwt = { jwks: "http://localhost/", issuer: "i", audience: "a", grants: () => GRANTS };
  const token = await new SignJWT({ iss: "i", aud: "a", sub: "ann" })
    .setProtectedHeader({ alg: "ES256" })
    .setExpirationTime("10m")
    .sign(privateKey);
  const { worker, paid, approve } = await start({ auth: { jwt } });
  const { callId } = (await worker.api("tools/orders.pay", {}, { key: token })).body;
  await worker.redeploy({ auth: { jwt, refresh: later } });

  vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 3_600_000 });
  expect((await worker.api("me", undefined, { key: token })).status).toBe(401);
  expect((await approve(callId)).error?.code).toBe(payments ? undefined : "binding_changed");
  expect(paid).toHaveLength(payments);
});

describe("a caller from a function", () => {
  const identify = () => ({ id: "ann", grants: GRANTS });

  test.each([
    ["keeps its grants without refresh", { identify }, 1],
    ["goes on if refresh says so", { identify, refresh: () => ["call:orders.pay"] }, 1],
    ["stops if refresh takes the grant", { identify, refresh: () => ["run:clerk", "c*"] }, 0],
    ["stops if refresh gives nothing", { identify, refresh: () => undefined }, 0],
    ["stops if the function is removed", undefined, 0],
  ])("%s", async (_what, auth, payments) => {
    const { worker, paid, approve } = await start({ auth: identify });
    const { callId } = (await worker.api("tools/orders.pay", {}, { key: "" })).body;
    await worker.redeploy({ auth });
    expect((await approve(callId)).error?.code).toBe(payments ? undefined : "binding_changed");
    expect(paid).toHaveLength(payments);
  });

  test("is asked about again after refresh has failed", async () => {
    const { worker, paid, approve } = await start({ auth: identify, limits: { recoveryMs: 50 } });
    const { callId } = (await worker.api("tools/orders.pay", {}, { key: "" })).body;
    let asked = 0;
    const refresh = () => (++asked === 1 ? Promise.reject(new Error("Down.")) : GRANTS);
    await worker.redeploy({ auth: { identify, refresh } });
    await approve(callId);
    const status = async () => (await worker.api(`calls/${callId}`)).body.status;
    await expect.poll(status, PATIENT).toBe("ok");
    expect([asked, paid.length]).toEqual([2, 1]);
  });
});

test("work from when the Worker was open stops once it is closed", async () => {
  const { worker, paid, approve } = await start({ auth: "none" });
  const { callId } = (await worker.api("tools/orders.pay", {})).body;
  await worker.redeploy({ auth: undefined });
  expect((await approve(callId)).error.code).toBe("binding_changed");
  expect(paid).toEqual([]);
});
