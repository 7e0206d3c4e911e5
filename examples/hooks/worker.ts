import { agent, createWorker, service, tool } from "toolpost";
import * as z from "zod";

const customers = service("customers", {
  tools: {
    get: tool({
      description: "Look up a customer.",
      input: z.object({ id: z.string() }),
      effect: "read",
      run: ({ id }) => ({ id, plan: "pro", card: "4242424242424242" }),
    }),
  },
  // A service's hooks guard its tools on every interface. Only the masked result is stored or sent.
  hooks: {
    afterToolCall(call) {
      if (call.status !== "ok") return;
      const customer = call.output as { card: string };
      return { output: { ...customer, card: `****${customer.card.slice(-4)}` } };
    },
  },
});

const helper = agent("helper", {
  instructions: "Answer questions about customers.",
  model: "offline/demo",
  tools: [customers],
  // An agent's hooks apply to its runs, and can differ by what each run was started with.
  hooks: {
    beforeToolCall(_call, ctx) {
      if (ctx.meta.dryRun) return { block: "This is a dry run." };
    },
  },
});

const { fetch, Session, Directory } = createWorker({ services: [customers], agents: [helper] });

export { Directory, Session };
export default { fetch };
