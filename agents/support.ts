import { agent } from "toolpost";
import services from "../tools/index.ts";

declare global {
  namespace Cloudflare {
    interface Env {
      MODEL: string;
    }
  }
}

export const support = agent("support", {
  description: "Answers questions about orders, and makes refunds.",
  instructions:
    "You help customers with their orders. Look an order up before you refund it, and refund only what was asked for. Be brief.",
  model: (env) => env.MODEL,
  // Every listed service. To narrow it, name services or single tools: [time, orders.tools.get].
  tools: services,
});
