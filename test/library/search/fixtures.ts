import { service, tool } from "toolpost";
import * as z from "zod";

export const read = (description, more) =>
  tool({ description, effect: "read", run: () => description, ...more });

/** A few tools that are told apart by their words. `changes` go into `refund`. */
export function shop(changes) {
  return service("shop", {
    description: "Orders and parcels.",
    tools: {
      getOrder: read("Read an order.", { input: z.object({ orderId: z.string() }) }),
      refund: tool({
        description: "Refund an order.",
        input: z.object({ orderId: z.string(), cents: z.int().optional() }),
        effect: "write",
        approval: true,
        run: ({ orderId }) => `Refunded ${orderId}.`,
        ...changes,
      }),
      track: read("Say where a parcel is.", { input: z.object({ barcode: z.string() }) }),
      rates: read("Give today's prices.", { tags: ["currency"] }),
    },
  });
}

/** Tools that share their words, as those of a large API do. */
export const issues = service("issues", {
  tools: {
    create: read("Create an issue", { effect: "write" }),
    addIssueFields: read("Add issue fields to an issue\nCreates new fields.", { effect: "write" }),
    addAssignees: read("Add assignees to an issue", { effect: "write" }),
  },
});

export function reports(count) {
  const input = { type: "object", properties: { year: { type: "integer" } } };
  const tools = Array.from({ length: count }, (_, n) => [
    `region${n}`,
    read(`Summarise the yearly sales of region ${n}, by quarter and by product.`, { input }),
  ]);
  return service("reports", { tools: Object.fromEntries(tools) });
}
