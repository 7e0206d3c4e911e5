// Four changes, whose effects land at a counter outside the Worker.
import { agent, createWorker, service, type ToolContext, ToolError, tool } from "toolpost";
import * as z from "zod";

declare global {
  namespace Cloudflare {
    interface Env {
      COUNTER_URL: string;
    }
  }
}

const receipt = z.object({ callId: z.string(), serial: z.int() });
type Receipt = z.output<typeof receipt>;

async function tell(
  path: string,
  op: string,
  { env, callId }: ToolContext,
): Promise<Receipt | null> {
  const body = JSON.stringify({ op, callId });
  const response = await fetch(`${env.COUNTER_URL}/${path}`, { method: "POST", body });
  if (!response.ok) throw new Error(`The counter answered ${response.status}.`);
  return response.json();
}

const pay = tool({
  description: "Make a payment.",
  input: z.object({ op: z.string() }),
  output: receipt,
  effect: "write",
  async run({ op }, ctx) {
    const paid = await tell("apply", op, ctx);
    if (!paid) throw new ToolError("The payment was declined.");
    return paid;
  },
});

const bank = service("bank", {
  tools: {
    pay,
    payWithApproval: tool({ ...pay, approval: true }),
    save: tool({
      ...pay,
      effect: "idempotent",
      async run({ op }, ctx) {
        const saved = await tell("save", op, ctx);
        if (!saved) throw new ToolError("The payment was declined.");
        return saved;
      },
    }),
    payWithReconcile: tool({
      ...pay,
      async reconcile({ op }, ctx) {
        const output = await tell("settle", op, ctx);
        return output ? { status: "done", output } : { status: "never" };
      },
    }),
  },
});

const teller = agent("teller", { instructions: "Pay.", model: "compatible/flaky", tools: [bank] });

const {
  fetch: serve,
  Session,
  Directory,
} = createWorker({
  services: [bank],
  agents: [teller],
  prices: { "compatible/flaky": { input: 2, output: 10 } },
  // Only the audit's probe ever meets a limit, which shows what the budget has counted.
  budgets: {
    async tenant({ id }, env) {
      const limit = id.endsWith("-probe") && (await fetch(`${env.COUNTER_URL}/budget`));
      return { tokens: limit ? await limit.json<number>() : 1e15, per: "month" };
    },
  },
  // Shorter than the default, so that the audit need not wait long for the alarms.
  limits: { recoveryMs: 2000 },
});

export { Directory, Session };
export default { fetch: serve };
