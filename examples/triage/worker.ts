import { agent, createWorker, service, tool } from "toolpost";
import * as z from "zod";

const invoices = service("invoices", {
  tools: {
    refund: tool({
      description: "Refund an invoice.",
      input: z.object({ invoiceId: z.string() }),
      effect: "write",
      // The customer confirms. `true` would ask for someone else's approval.
      approval: "owner",
      run: ({ invoiceId }) => ({ refunded: invoiceId }),
    }),
  },
});

const billing = agent("billing", {
  description: "Handles invoices and refunds.",
  instructions: "Settle the billing question.",
  model: "offline/demo",
  tools: [invoices],
});

// The specialist is a tool like any other. It works in a session of its own, as the same caller.
const triage = agent("triage", {
  instructions: "Hand each request to the right specialist.",
  model: "offline/demo",
  tools: [billing],
});

const { fetch, Session, Directory } = createWorker({ agents: [triage] });

export { Directory, Session };
export default { fetch };
