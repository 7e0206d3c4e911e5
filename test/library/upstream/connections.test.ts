import { scriptedModel } from "toolpost/testing";
import { describe, expect, test, vi } from "vitest";
import { mcp } from "../auth/fixtures.ts";
import { agentOf, latch } from "../support.ts";
import { say, startBank } from "./server.ts";

const auth = (request) => ({ id: request.headers.get("x-user"), grants: ["call:*"] });
const as = (user) => ({ key: "none", headers: { "x-user": user } });
const READ = { tools: { pay: { effect: "read" } } };
const textOf = ({ output }) => output.content[0].text;
const silence = ({ signal }) => scheduler.wait(60_000, { signal });

test("every request has a User-Agent", async () => {
  const { call, requests } = await startBank();
  await call();
  expect(new Set(requests.map(({ headers }) => headers["user-agent"]))).toEqual(
    new Set(["toolpost/1"]),
  );
});

describe("calls at once on a cold isolate", () => {
  const USERS = ["ann", "bob", "ann", "bob", "ann", "bob"];

  test("share one handshake with a server that keeps no sessions", async () => {
    const { call, sent } = await startBank({}, { options: { auth } });
    const calls = await Promise.all(USERS.map((user) => call("pay", as(user))));
    expect(calls.map(textOf)).toEqual(USERS.map(() => "paid"));
    expect([sent("initialize").length, sent("tools/list").length]).toEqual([1, 1]);
  });

  test("get one session for each caller", async () => {
    const { call, sent } = await startBank({}, { sessions: true, options: { auth } });
    const sessions = (await Promise.all(USERS.map((user) => call("pay", as(user))))).map(textOf);
    const [ann, bob] = sessions;
    expect(ann).not.toBe(bob);
    expect(sessions).toEqual([ann, bob, ann, bob, ann, bob]);
    expect(textOf(await call("pay", as("bob")))).toBe(bob);
    expect(sent("initialize")).toHaveLength(2);
  });

  test("go on when the object that was making the handshake is reset", async () => {
    const handshake = latch();
    const { worker, call } = await startBank({
      async "server/discover"() {
        if (handshake.waiting === 0) await handshake.pass();
      },
    });
    const lost = call().catch(String);
    await handshake.reached();
    await worker.redeploy();
    await lost;
    expect(textOf(await call("pay", { headers: { "x-session-id": "next" } }))).toBe("paid");
  });
});

test("past 100 sessions the least recently used is ended, unless a call is using it", async () => {
  const slow = latch();
  const { call, sent } = await startBank(
    {
      async "tools/call"({ session }) {
        if (slow.waiting === 0) await slow.pass();
        return say(session);
      },
    },
    { sessions: true, service: READ, options: { auth } },
  );
  const busy = call("pay", as("busy"));
  await slow.reached();
  const sessions = [];
  for (let user = 0; user < 100; user++) sessions.push(textOf(await call("pay", as(`${user}`))));
  await call("pay", as("0"));
  await call("pay", as("one more"));
  await expect.poll(() => sent("DELETE").map(({ session }) => session)).toEqual([sessions[1]]);
  slow.open();
  expect((await busy).status).toBe("ok");
});

test("a session that the server reports lost with a 200 is made again, and the write runs once", async () => {
  let lost;
  const paid = [];
  const unlessLost = (answer) => (request) =>
    request.session === lost
      ? Response.json({
          id: request.id,
          error: { code: -32002, message: "Server not initialized" },
        })
      : answer(request);
  const { call } = await startBank(
    {
      "tools/list": unlessLost(() => ({ tools: [{ name: "pay" }] })),
      "tools/call": unlessLost(({ session }) => paid.push(session) && say(session)),
    },
    { sessions: true },
  );
  lost = textOf(await call());
  const second = textOf(await call());
  expect(paid).toEqual([lost, second]);
});

test("once one caller has found the server gone, another's write is a plain error", async () => {
  const { call } = await startBank({}, { sessions: true, options: { auth } });
  for (const user of ["ann", "bob"]) await call("pay", as(user));
  vi.stubGlobal("fetch", () => Promise.reject(new Error("Network connection lost.")));
  expect((await call("pay", as("ann"))).status).toBe("unknown");
  expect((await call("pay", as("bob"))).status).toBe("error");
});

describe("within limits.toolTimeoutMs", () => {
  test("a write to a silent server is a plain error", async () => {
    const options = { limits: { toolTimeoutMs: 500 } };
    const { call } = await startBank({ initialize: silence }, { options });
    const { status, error } = await call();
    expect([status, error.message]).toEqual(["error", expect.stringContaining("in time")]);
  });

  test("a server that ignores the probe is still reached", async () => {
    // The probe takes half of the time, and a slow machine may need the rest.
    const options = { limits: { toolTimeoutMs: 4000 } };
    const { call } = await startBank({ "server/discover": silence }, { options });
    expect((await call()).status).toBe("ok");
  });
});

test("a run's meta is sent, and an MCP host's is not", async () => {
  const { worker, sent } = await startBank(
    { "prompts/get": () => ({ messages: [] }) },
    {
      options: (bank) => ({
        agents: [agentOf(bank)],
        model: scriptedModel([[["bank.pay"]], "Done."]),
      }),
    },
  );
  const _meta = { "openai/userLocation": { city: "Bern" } };
  await mcp(worker, worker.key, "tools/call", { name: "bank_pay", _meta });
  await mcp(worker, worker.key, "prompts/get", { name: "bank_brief", _meta });
  await worker.api("runs", { agent: "a", input: "Pay.", meta: { ticket: 7 } });
  const metas = [...sent("prompts/get"), ...sent("tools/call")].map(({ params }) => params._meta);
  const ours = { traceparent: expect.any(String), progressToken: expect.any(String) };
  expect(metas).toEqual([{ traceparent: ours.traceparent }, ours, { ...ours, ticket: 7 }]);
});
