// The tool workload, and beside it a tool for each other kind of work.
import { env } from "cloudflare:workers";
import { createWorker, remote, service, tool } from "toolpost";
import * as z from "zod";
import { clerk, records } from "../workers/records.ts";

declare global {
  namespace Cloudflare {
    interface Env {
      UPSTREAM_LOCK: string;
      ISSUER: string;
    }
  }
}

const row = z.object({ id: z.int(), name: z.string(), tags: z.array(z.string()) });

const count = tool({
  description: "Count rows.",
  input: z.object({ rows: z.array(row) }),
  output: z.int(),
  effect: "read",
  run: ({ rows }) => rows.length,
});

const list = tool({
  description: "List rows, of 100 bytes each.",
  input: z.object({ length: z.int() }),
  output: z.array(row),
  effect: "read",
  run: ({ length }) =>
    Array.from({ length }, (_, id) => ({ id, name: "n".repeat(60), tags: ["a", "b"] })),
});

const rows = service("rows", {
  tools: {
    count,
    list,
    save: tool({ ...count, effect: "write" }),
    publish: tool({ ...count, effect: "write", approval: true }),
    take: tool({ ...list, effect: "write" }),
  },
});

const upstream = remote("upstream", {
  lock: JSON.parse(env.UPSTREAM_LOCK),
  tools: { records_search3: { effect: "read" } },
});

const { fetch, Session, Directory } = createWorker({
  services: [records, rows, upstream],
  agents: [clerk],
  auth: {
    jwt: {
      jwks: `${env.ISSUER}/jwks`,
      issuer: env.ISSUER,
      audience: "bench",
      grants: () => ["call:*"],
    },
  },
});

export { Directory, Session };
export default { fetch };
