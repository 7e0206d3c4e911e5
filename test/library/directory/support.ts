import { runInDurableObject } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { ToolError } from "toolpost";
import { scriptedModel } from "toolpost/testing";
import { expect, onTestFinished, vi } from "vitest";
import { SHARDS } from "../../../src/objects/addresses.ts";
import { apiKeys, keyOf } from "../auth/fixtures.ts";
import { crash, dumpTables, withTools } from "../support.ts";

const user = ["call:*", "run:*"];

export const PEOPLE = {
  ann: { grants: user, tenant: "acme" },
  amy: { grants: user, tenant: "acme" },
  boss: { grants: ["approve:s.refund"], tenant: "acme" },
  audra: { grants: ["audit"], tenant: "acme" },
  bob: { grants: user, tenant: "bolt" },
  bea: { grants: ["*"], tenant: "bolt" },
  nina: user,
};

export const USED = { inputTokens: 100, cachedTokens: 40, outputTokens: 10 };

/** Reads, pays, and answers: two requests to the model. */
export const clerk = () =>
  scriptedModel([
    {
      text: "",
      usage: USED,
      calls: [
        { name: "s_look", input: {} },
        { name: "s_pay", input: { by: "agent" } },
      ],
    },
    { text: "Done.", usage: USED },
  ]);

export const shop = (options) =>
  withTools(
    {
      look: { run: () => "seen" },
      pay: { effect: "write", run: () => "paid" },
      refund: { effect: "write", approval: true, run: () => "refunded" },
      lose: { effect: "write", run: crash },
      decline: { effect: "write", run: () => Promise.reject(new ToolError("No funds for Zed.")) },
    },
    { model: clerk(), env: { API_KEYS: apiKeys(PEOPLE) }, ...options },
  );

/** The API as one of `PEOPLE`, or as the admin. */
export function as(worker, name) {
  const key = name && keyOf(name);
  const api = (path, body, options) => worker.api(path, body, { key, ...options });
  const send = async (...request) => (await api(...request)).body;
  return {
    api,
    send,
    call: (tool, input = {}, session = undefined) =>
      send(`tools/s.${tool}`, input, { headers: session ? { "x-session-id": session } : {} }),
    run: (session = crypto.randomUUID(), input = "Go.") =>
      send(`sessions/${session}/runs`, { agent: "a", input }),
    history: async (query = "") => (await send(`history?${query}`)).calls,
    /** By key. */
    usage: async (query) =>
      Object.fromEntries((await send(`usage?${query}`)).rows.map((row) => [row.key, row])),
  };
}

/** The entries, once there are this many. */
export async function listed(person, count, query) {
  await expect.poll(() => person.history(query)).toHaveLength(count);
  return person.history(query);
}

export const inShards = (work) =>
  Promise.all(
    SHARDS.map((shard) =>
      runInDurableObject(env.DIRECTORY.getByName(String(shard)), (_, ctx) =>
        work(ctx.storage, shard),
      ),
    ),
  );

export const dumpDirectory = async () => JSON.stringify(await inShards(dumpTables));

/** Gives a function that moves the clock to a time, from which it runs on. */
export function clock() {
  const { now } = Date;
  let offset = 0;
  const spy = vi.spyOn(Date, "now").mockImplementation(() => now() + offset);
  onTestFinished(() => spy.mockRestore());
  return (time) => {
    offset = Date.parse(time) - now();
  };
}
