// One of each kind of thing that a Worker serves. The service `bank` has only tools.
import { agent, createWorker, service, ToolError, tool } from "toolpost";
import * as z from "zod";

const bank = service("bank", {
  tools: {
    whoami: tool({
      description: "The caller.",
      output: z.object({ id: z.string(), source: z.string() }),
      effect: "read",
      run: (_input, { caller: { id, source } }) => ({ id, source }),
    }),
    balances: tool({
      description: "An output that is no object.",
      input: z.object({ accounts: z.array(z.string().min(1)).max(5) }),
      output: z.array(z.int()),
      effect: "read",
      run: ({ accounts }) => accounts.map(({ length }) => length),
    }),
    pay: tool({
      description: "A change that may be refused, or wait for approval.",
      input: z.object({ to: z.string(), cents: z.int().min(0), note: z.string().nullish() }),
      output: z.object({ paid: z.int() }),
      effect: "write",
      approval: ({ cents }) => cents > 1000,
      run({ cents }) {
        if (cents === 0) throw new ToolError("Nothing to pay.");
        return { paid: cents };
      },
    }),
    lose: tool({
      description: "A change that never answers.",
      input: z.object({ to: z.string() }),
      effect: "write",
      run() {
        throw new Error("The line went dead.");
      },
    }),
  },
});

const help = service("help", {
  tools: {},
  prompts: {
    greet: { description: "A greeting.", input: z.object({ name: z.string() }), get: () => "Hi." },
  },
  resources: { page: { uri: "help://pages/{id}", description: "A page.", read: ({ id }) => id } },
});

const { fetch, Session, Directory } = createWorker({
  services: [bank, help],
  // Erasing an owner waits this long.
  limits: { recoveryMs: 500 },
  agents: [agent("clerk", { instructions: "Help.", model: "offline/demo", tools: [bank] })],
});

export { Directory, Session };
export default { fetch };
