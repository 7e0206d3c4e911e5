import { env } from "cloudflare:workers";
import { exportJWK, generateKeyPair, SignJWT } from "jose";
import { testWorker } from "toolpost/testing";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { mcp, shop } from "./fixtures.ts";

const AUDIENCE = "https://worker.test";

let privateKey;
beforeAll(async () => {
  const pair = await generateKeyPair("ES256");
  privateKey = pair.privateKey;
  const keys = [await exportJWK(pair.publicKey)];
  vi.stubGlobal("fetch", async () => Response.json({ keys }));
});
afterAll(() => vi.unstubAllGlobals());

const trusting = (issuer, formerIssuers) => ({
  auth: {
    jwt: {
      jwks: "http://localhost/",
      issuer,
      formerIssuers,
      audience: AUDIENCE,
      grants: () => ["call:*"],
    },
  },
});

async function signedBy(iss, sub = "ann", aud = AUDIENCE) {
  const jwt = new SignJWT({ iss, sub, aud }).setProtectedHeader({ alg: "ES256" });
  return { key: await jwt.setExpirationTime("10m").sign(privateKey) };
}

test("the same sub from another issuer inherits only if formerIssuers names the first", async () => {
  const worker = await testWorker({ ...shop().definitions, ...trusting("old") });
  const inSession = { ...(await signedBy("old")), headers: { "x-session-id": "s" } };
  const { callId } = (await worker.api("tools/orders.pay", {}, inSession)).body;

  async function under(issuer, formerIssuers, sub) {
    await worker.redeploy(trusting(issuer, formerIssuers));
    const as = await signedBy(issuer, sub);
    const get = (path) => worker.api(path, undefined, as);
    return [
      (await get("me")).body.id,
      (await get("sessions/s")).status,
      (await get(`calls/${callId}`)).status,
    ];
  }
  expect(await under("new")).toEqual(["jwt2:ann", 404, 404]);
  expect(await under("third", ["unrelated"])).toEqual(["jwt3:ann", 404, 404]);
  expect(await under("new", [], "bob")).toEqual(["jwt:bob", 404, 404]);
  expect(await under("old")).toEqual(["jwt:ann", 200, 200]);
  expect(await under("new", ["old"])).toEqual(["jwt:ann", 200, 200]);
  expect((await worker.api("me", undefined, await signedBy("old"))).status).toBe(401);
});

test("an isolate asks for a caller's issuer once", async () => {
  const getByName = vi.fn((name) => env.SESSIONS.getByName(name));
  const worker = await testWorker({
    ...shop().definitions,
    ...trusting("i"),
    env: { SESSIONS: { getByName } },
  });
  for (const sub of ["ann", "bob", "ann", "bob"]) {
    expect(
      (await worker.api("tools/orders.whoami", {}, await signedBy("i", sub))).body.output.id,
    ).toBe(`jwt:${sub}`);
  }
  expect(getByName).toHaveBeenCalledTimes(2);
});

test("formerIssuers must be a list", async () => {
  await expect(testWorker(trusting("new", "old"))).rejects.toThrow("must be a list");
});

test("an issuer's token for one service reads only that service's calls by ID", async () => {
  const worker = await testWorker({ ...shop().definitions, ...trusting("i") });
  const inSession = { ...(await signedBy("i")), headers: { "x-session-id": "s" } };
  const { key } = await signedBy("i", "ann", `${AUDIENCE}/mcp/orders`);
  const found = [];
  for (const tool of ["orders.whoami", "orders2.ping"]) {
    const { callId } = (await worker.api(`tools/${tool}`, {}, inSession)).body;
    const params = { name: "calls_get", arguments: { callId } };
    const { result } = await mcp(worker, key, "tools/call", params, { path: "/mcp/orders" });
    found.push(!result.isError);
  }
  expect(found).toEqual([true, false]);
});
