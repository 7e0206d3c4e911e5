// The tool workload, and beside it a tool for each other kind of work.
import { env } from "cloudflare:workers";
import { agent, askUser, createWorker, remote, service, tool } from "toolpost";
import * as z from "zod";
import { clerk, records } from "../workers/records.ts";

declare global {
  namespace Cloudflare {
    interface Env {
      UPSTREAM_LOCK: string;
      ISSUER: string;
      BUDGETS?: "on";
      ON_EVENT?: "on";
      RECOVERY_MS?: string;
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

const notes = service("notes", {
  tools: {
    send: tool({
      description: "Send a note, if its owner confirms.",
      input: z.object({ text: z.string() }),
      effect: "write",
      approval: "owner",
      run: () => "sent",
    }),
  },
});

const heard = new Set<string>();

const events = service("events", {
  tools: {
    count: tool({ description: "Count the events.", effect: "read", run: () => heard.size }),
  },
});

const { instructions, model } = clerk;
const helper = agent("helper", { description: "Greets.", instructions, model });
const manager = agent("manager", { instructions, model, tools: [rows, notes, askUser, helper] });

const budget = { tokens: 1e12, per: "month" } as const;

const upstream = remote("upstream", {
  lock: JSON.parse(env.UPSTREAM_LOCK),
  tools: { records_search3: { effect: "read" } },
});

const { fetch, Session, Directory } = createWorker({
  services: [records, rows, notes, events, upstream],
  agents: [clerk, helper, manager],
  limits: env.RECOVERY_MS ? { recoveryMs: Number(env.RECOVERY_MS) } : {},
  budgets: env.BUDGETS && { owner: budget, tenant: budget },
  hooks: env.ON_EVENT && { onEvent: ({ id }) => void heard.add(id) },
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
