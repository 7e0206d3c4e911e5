import { createWorker, type Env, service, tool } from "toolpost";
import * as z from "zod";

interface Notice {
  id: string;
  at: string;
  type: string;
  about: string;
  by: string;
}

/** In a project of your own, `wrangler types` declares these on `Env`. */
type Bindings = Env & { EVENTS: Queue<Notice>; ARCHIVE: R2Bucket };

const orders = service("orders", {
  tools: {
    refund: tool({
      description: "Refund an order.",
      input: z.object({ orderId: z.string() }),
      effect: "write",
      approval: true,
      run: ({ orderId }) => ({ refunded: orderId }),
    }),
    archive: tool({
      description: "List the events that the queue's consumer has archived.",
      effect: "read",
      async run(_input, { env }) {
        const { ARCHIVE } = env as Bindings;
        const { objects } = await ARCHIVE.list();
        return Promise.all(objects.map(async ({ key }) => (await ARCHIVE.get(key))?.json()));
      },
    }),
  },
});

const { fetch, Session, Directory } = createWorker({
  services: [orders],
  hooks: {
    // A message holds 128 KB, and an input or output may be larger, so those are left out.
    async onEvent(event, env) {
      const { id, at, type, owner } = event;
      const call = "call" in event ? event.call : undefined;
      const about = "call" in event ? event.call.tool : event.run.agent;
      await (env as Bindings).EVENTS.send({ id, at, type, about, by: call?.decision?.by ?? owner });
    },
  },
});

export { Directory, Session };

export default {
  fetch,
  // An event may arrive twice. Stored under its ID, it is kept once.
  async queue({ messages }, env) {
    for (const { body } of messages) await env.ARCHIVE.put(body.id, JSON.stringify(body));
  },
} satisfies ExportedHandler<Bindings, Notice>;
