import { env } from "cloudflare:workers";
import { agent, askUser, createWorker, service, tool } from "toolpost";
import * as z from "zod";

/** Your app: its pages call this Worker, and it signs its customers' tokens. */
const { APP_URL } = env as unknown as { APP_URL: string };

const orderId = z.string().describe("The order's ID, such as A-1001.");

const orders = service("orders", {
  tools: {
    track: tool({
      description: "Track an order: say where its parcel is.",
      input: z.object({ orderId }),
      effect: "read",
      run: ({ orderId }) => `${orderId} is out for delivery.`,
    }),
    refund: tool({
      description: "Refund an order.",
      input: z.object({ orderId }),
      effect: "write",
      approval: true,
      run: ({ orderId }) => `${orderId} is refunded.`,
    }),
    cancel: tool({
      description: "Cancel an order.",
      input: z.object({ orderId }),
      effect: "write",
      approval: "owner",
      run: ({ orderId }) => `${orderId} is cancelled.`,
    }),
  },
});

const support = agent("support", {
  instructions: "Help customers with their orders.",
  model: "offline/demo",
  tools: [orders, askUser],
});

const { fetch, Session, Directory } = createWorker({
  agents: [support],
  origins: [APP_URL],
  auth: {
    jwt: {
      issuer: APP_URL,
      jwks: `${APP_URL}/jwks.json`,
      audience: "support-chat",
      grants: () => ["run:support"],
    },
  },
});

export { Directory, Session };
export default { fetch };
