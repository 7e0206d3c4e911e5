import { runInDurableObject } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { agent, service, tool } from "toolpost";
import { expect, inject, onTestFinished, vi } from "vitest";
import * as z from "zod";
import { locateCall, sessionLog } from "../../src/objects/addresses.ts";
import { SessionObject } from "../../src/sessions/object.ts";

export const QUICK = { retryDelayMs: 1, recoveryMs: 100, reconcileDelayMs: 5 };

/** Effects counted by the server outside the Worker, under a prefix of their own. */
export function outside() {
  const prefix = `${crypto.randomUUID()}:`;
  const url = `${inject("ledgerUrl")}/${prefix}`;
  return {
    apply: async (name) => void (await (await fetch(url + name, { method: "POST" })).text()),
    async counts() {
      const all = await (await fetch(url)).json();
      return Object.fromEntries(
        Object.entries(all).map(([key, n]) => [key.slice(prefix.length), n]),
      );
    },
  };
}

/** A service `bank` with one tool of each kind. Each takes `{ id }`, which names its effect. */
export function bank(world, changes = {}) {
  const input = z.object({ id: z.string() });
  const change = async ({ id }) => {
    await world().apply(id);
    return { done: id };
  };
  const define = (name, fields) => tool({ description: name, input, ...fields, ...changes[name] });
  return service("bank", {
    tools: {
      look: define("look", { effect: "read", run: ({ id }) => ({ saw: id }) }),
      pay: define("pay", { effect: "write", run: change }),
      wire: define("wire", { effect: "write", approval: true, run: change }),
    },
  });
}

/** Options for a Worker with one service `s` of these tools, and an agent `a` that has them. */
export function withTools(tools, { agent: extra, ...options } = {}) {
  const defined = Object.entries(tools).map(([name, fields]) => [
    name,
    tool({ description: name, effect: "read", ...fields }),
  ]);
  const s = service("s", { tools: Object.fromEntries(defined) });
  return {
    services: [s],
    agents: [agentOf(s, extra)],
    ...options,
    limits: { ...QUICK, ...options.limits },
  };
}

export const agentOf = (tools, extra) =>
  agent("a", { instructions: "Help.", model: "test/model", tools: [tools], ...extra });

/** A pause that any request or object can end, since it polls instead of sharing a promise. */
export function latch() {
  const state = {
    waiting: 0,
    isOpen: false,
    open() {
      state.isOpen = true;
    },
    async pass() {
      state.waiting++;
      while (!state.isOpen) await scheduler.wait(2);
    },
    reached: (count = 1) => expect.poll(() => state.waiting).toBeGreaterThanOrEqual(count),
  };
  return state;
}

/** A latch that opens when the test ends, if not before. */
export function gateOfTest() {
  const gate = latch();
  onTestFinished(gate.open);
  return gate;
}

export const never = () => scheduler.wait(60_000);
export const crash = () => Promise.reject(new Error("socket closed"));

/** The path of the run that `startRun` starts. */
export const RUN = "sessions/s/runs/r";
export const startRun = async (worker, extra) =>
  (await worker.api("sessions/s/runs", { agent: "a", input: "Go.", runId: "r", ...extra })).body;

export const read = async (worker, path) => (await worker.api(path)).body;
export const statusOf = (worker, path) =>
  expect.poll(async () => (await read(worker, path)).status);
export const inboxOf = async (worker, query = "") => (await read(worker, `calls${query}`)).calls;

export const inSession = (sessionId, work) => inLog(sessionLog("admin", sessionId), work);
export const inLogOf = (callId, work) => inLog(locateCall(callId).log, work);
export const inLog = (name, work) =>
  runInDurableObject(env.SESSIONS.getByName(name), (_, ctx) => work(ctx.storage));

/** Each call is followed by its result, in order, and no result stands alone. */
export function expectPaired(messages, { mayEndOpen = false } = {}) {
  let owed = [];
  for (const message of messages) {
    if (message.role === "tool") expect(message.callId).toBe(owed.shift());
    else {
      expect(owed).toEqual([]);
      owed = (message.toolCalls ?? []).map((call) => call.callId);
    }
  }
  if (!mayEndOpen) expect(owed).toEqual([]);
}

export function parseEvents(text) {
  return Array.from(text.matchAll(/^id: (\d+)\nevent: \w+\ndata: (.*)\n\n/gm), ([, id, data]) => ({
    id: Number(id),
    ...JSON.parse(data),
  }));
}

/** Every row of a session's object, by table. */
export const dumpSession = (sessionId) => inSession(sessionId, dumpTables);

export function dumpTables({ sql }) {
  const tables = sql
    .exec("SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB '_*'")
    .toArray();
  return Object.fromEntries(
    tables.map(({ name }) => [name, [...sql.exec(`SELECT * FROM ${name}`).raw()]]),
  );
}

/** `most` is the highest number of `count` calls that fell between two alarms. */
export function watchSlices() {
  let inSlice = 0;
  const { alarm } = SessionObject.prototype;
  const spy = vi.spyOn(SessionObject.prototype, "alarm").mockImplementation(function () {
    inSlice = 0;
    return alarm.call(this);
  });
  onTestFinished(() => spy.mockRestore());
  const slices = { most: 0, count: () => (slices.most = Math.max(slices.most, ++inSlice)) };
  return slices;
}
