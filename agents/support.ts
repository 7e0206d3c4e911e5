import { agent, type ServiceTool } from "toolpost";
import services from "../tools/index.ts";
import { orders } from "../tools/orders.ts";

declare global {
  namespace Cloudflare {
    interface Env {
      MODEL: string;
    }
  }
}

// An imported API may hold anything, so its reads too must be named below.
const reads = services
  .filter((service) => !service.isImported)
  .flatMap((service) => Object.values<ServiceTool>(service.tools))
  .filter((tool) => tool.effect === "read");

export const support = agent("support", {
  description: "Answers questions about orders, and makes refunds.",
  instructions:
    "You help customers with their orders. Look an order up before you refund it, and refund only what was asked for. Be brief.",
  model: (env) => env.MODEL,
  // Whoever may run this agent can use its tools through it, so a change must be named here.
  tools: [...reads, orders.tools.refund],
});
