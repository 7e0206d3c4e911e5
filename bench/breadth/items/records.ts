// What is recorded of calls and runs: the inbox, history, usage, budgets and events.
import { equal } from "node:assert/strict";
import type { Answers, Balance } from "../../../src/api/types.ts";
import { API, ask, readInbox, readList, repeat } from "../../harness/http.ts";
import { rowsOf } from "../surroundings.ts";
import { call, eventually, greet, type Item, type Items, runCalls } from "./item.ts";

/** Makes N records, and measures `count`, which must find them all. */
function counting(
  make: (origin: string) => Promise<unknown>,
  count: (origin: string) => Promise<number>,
): Item["setUp"] {
  return async (origin, size) => {
    await repeat(size, 16, () => make(origin));
    await eventually(
      () => count(origin),
      (found) => found === size,
    );
    return async () => equal(await count(origin), size);
  };
}

async function lengthOf(url: string, name: string): Promise<number> {
  return (await readList(url, name)).length;
}

export const RECORDS: Items = {
  inbox: {
    what: "reading a whole inbox of N calls",
    sizes: [500],
    count: 1,
    setUp: counting(
      (origin) => call(origin, "rows.publish", rowsOf(1)),
      async (origin) => (await readInbox(origin)).length,
    ),
  },
  history: {
    what: "reading a whole history of N calls",
    sizes: [500],
    count: 1,
    setUp: counting(
      (origin) => call(origin, "rows.save", rowsOf(1)),
      (origin) => lengthOf(`${origin}${API}/history?limit=500`, "calls"),
    ),
  },
  usage: {
    what: "the usage of N runs, by agent",
    sizes: [30],
    count: 10,
    setUp: counting(greet, async (origin) => {
      const { rows } = await ask<Answers["UsageReport"]>(`${origin}${API}/usage?by=agent`);
      return rows[0]?.runs ?? 0;
    }),
  },
  budgets: {
    what: "a run of one turn under two budgets, after N others",
    sizes: [30],
    count: 10,
    vars: () => ({ BUDGETS: "on" }),
    async setUp(origin, size) {
      await repeat(size, 16, () => greet(origin));
      const { budgets } = await ask<{ budgets: Balance[] }>(`${origin}${API}/budgets`);
      equal(budgets.filter(({ spent }) => spent.tokens > size).length, 2);
      return () => greet(origin);
    },
  },
  events: {
    what: "a run with N reads, which `onEvent` hears of",
    sizes: [12],
    count: 3,
    vars: () => ({ ON_EVENT: "on" }),
    setUp(origin, size) {
      let expected = 0;
      const heard = () => call<number>(origin, "events.count", {});
      return async () => {
        const run = await runCalls(origin, size, () => ({ name: "rows_count", input: rowsOf(1) }));
        equal(run.text, `${size}`);
        expected += size + 1;
        await eventually(heard, ({ output }) => output === expected);
      };
    },
  },
};
