// Many callers, of each kind, and what each one has of its own.
import { equal } from "node:assert/strict";
import { randomUUID } from "node:crypto";
import type { Erasure } from "../../../src/api/types.ts";
import { API, ask, readList, repeat, type Sent, send } from "../../harness/http.ts";
import { mcpCall } from "../../parts/workloads.ts";
import { newOAuthToken } from "../oauth.ts";
import type { Surroundings } from "../surroundings.ts";
import { greet, type Item, type Items } from "./item.ts";

function as(token: string | undefined): Sent {
  return { headers: { authorization: `Bearer ${token}` } };
}

async function newKey(origin: string, id: string = randomUUID()): Promise<string> {
  const body = { id, tenant: "acme", grants: ["call:*", "run:*"] };
  return (await ask<{ key: string }>(`${origin}${API}/keys`, body)).key;
}

async function newConnectedKey(origin: string): Promise<string> {
  const key = await newKey(origin);
  const url = `${origin}${API}/connections/records`;
  equal((await send(url, { token: randomUUID() }, { ...as(key), method: "PUT" })).status, 204);
  return key;
}

function callingAs(
  newToken: (origin: string, around: Surroundings) => Promise<string>,
): Item["setUp"] {
  return async (origin, size, around) => {
    const tokens: string[] = [];
    await repeat(size, 4, async () => tokens.push(await newToken(origin, around)));
    const request = mcpCall("2026-07-28");
    return (index) => request(origin, as(tokens[index % size]));
  };
}

export const CALLERS: Items = {
  oauth: {
    what: "an MCP call by one of N OAuth callers",
    sizes: [10],
    count: 500,
    setUp: callingAs(newOAuthToken),
  },
  jwt: {
    what: "an MCP call by one of N JWT callers",
    sizes: [50],
    count: 500,
    setUp: callingAs((_origin, around) => around.newJwt()),
  },
  keys: {
    what: "an MCP call by one of N keys that were made by API",
    sizes: [50],
    count: 500,
    setUp: callingAs((origin) => newKey(origin)),
  },
  "key-list": {
    what: "reading a whole list of N keys",
    sizes: [100],
    count: 3,
    async setUp(origin, size) {
      await repeat(size, 8, () => newKey(origin));
      return async () =>
        equal((await readList(`${origin}${API}/keys?limit=500`, "keys")).length, size);
    },
  },
  connections: {
    what: "an MCP call by one of N callers with a connection",
    sizes: [20],
    count: 400,
    worker: "bench/workers/connected.ts",
    vars: () => ({ CONNECTIONS_KEY: "b".repeat(64) }),
    setUp: callingAs(newConnectedKey),
  },
  erasure: {
    what: "erasing an owner with N sessions",
    sizes: [10],
    count: 1,
    // An erasure waits this long, in case a crash has cut off a session that is not listed yet.
    vars: () => ({ RECOVERY_MS: "500" }),
    setUp(origin, size) {
      let id = "";
      return {
        async prepare() {
          id = randomUUID();
          const owner = as(await newKey(origin, id));
          await repeat(size, 8, () => greet(origin, randomUUID(), owner));
        },
        async work() {
          const url = `${origin}${API}/owners/key:acme/${id}`;
          const { status, erased } = await ask<Erasure>(url, undefined, { method: "DELETE" });
          equal(`${status} ${erased.sessions}`, `erased ${size}`);
        },
      };
    },
  },
};
