// The tool workload with a prompt, a resource and a remote tool. It runs on the last release too.
import { env } from "cloudflare:workers";
import { createWorker, prompt, remote, resource, service } from "toolpost";
import * as z from "zod";
import { clerk, records } from "./records.ts";

const help = service("help", {
  prompts: {
    apology: prompt({
      description: "Draft an apology for a late order.",
      input: z.object({ orderId: z.string() }),
      get: ({ orderId }) => `Apologise for the delay of ${orderId}.`,
    }),
  },
  resources: {
    receipt: resource({
      uri: "help://receipts/{orderId}",
      description: "An order's receipt.",
      read: ({ orderId }) => `Receipt for ${orderId}.`,
    }),
  },
});

const upstream = remote("upstream", {
  lock: JSON.parse(env.UPSTREAM_LOCK),
  tools: { records_search3: { effect: "read" } },
});

const { fetch, Session, Directory } = createWorker({
  services: [records, help, upstream],
  agents: [clerk],
});

export { Directory, Session };
export default { fetch };
