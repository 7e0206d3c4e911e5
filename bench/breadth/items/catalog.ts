// Tools that come from elsewhere, and finding one among many.
import { equal } from "node:assert/strict";
import type { Run } from "../../../src/api/types.ts";
import { API, ask } from "../../harness/http.ts";
import { askMcp } from "../../harness/mcp.ts";
import { madeUpLock, overHttp, overMcp, SEARCH } from "../../parts/search.ts";
import { INPUT, TOOL } from "../../parts/workloads.ts";
import { call, type Item, type Items, scriptOf } from "./item.ts";

/** An imported API of N operations. Each gives as many rows as its `comment_id` says. */
function imported(size?: number): Pick<Item, "worker" | "vars"> {
  return {
    worker: SEARCH,
    vars: (itemSize, { restUrl }) => ({
      LOCK: JSON.stringify({ ...madeUpLock(size ?? itemSize), url: restUrl }),
    }),
  };
}

export const CATALOG: Items = {
  proxy: {
    what: "a proxied read with N tags",
    sizes: [100],
    count: 200,
    setUp: (origin, size) => async () => {
      const params = {
        name: `upstream_${TOOL}`,
        arguments: { ...INPUT, tags: Array(size).fill("in stock") },
      };
      const result = await askMcp(origin, "2026-07-28", "tools/call", params);
      equal(result.structuredContent?.count, INPUT.limit + size, JSON.stringify(result));
    },
  },
  rest: {
    what: "an imported REST read of N rows",
    sizes: [100],
    count: 50,
    ...imported(5),
    setUp: (origin, size) => async () => {
      const { output } = await call<unknown[]>(origin, "api.issue_list-0", {
        comment_id: `${size}`,
      });
      equal(output?.length, size);
    },
  },
  search: {
    what: "a search of N tools over HTTP",
    sizes: [200],
    count: 100,
    ...imported(),
    setUp: (origin) => () => overHttp(origin),
  },
  "mcp-search": {
    what: "a search of N tools over MCP",
    sizes: [200],
    count: 100,
    ...imported(),
    setUp: (origin) => () => overMcp(origin),
  },
  "run-search": {
    what: "a run that searches N tools",
    sizes: [200],
    count: 10,
    ...imported(),
    setUp: (origin) => async () => {
      const input = scriptOf(1, () => ({ name: "searchTools", input: { query: "add a label" } }));
      equal((await ask<Run>(`${origin}${API}/runs`, { agent: "usual", input })).text, "1");
    },
  },
};
