import { agent, createWorker, service, tool } from "toolpost";
import * as z from "zod";

const shipping = service("shipping", {
  tools: {
    quote: tool({
      description: "Quote the price of shipping a parcel.",
      input: z.object({ kilos: z.number().positive() }),
      effect: "read",
      run: ({ kilos }) => ({ cents: 400 + Math.ceil(kilos) * 150 }),
    }),
    book: tool({
      description: "Book a courier.",
      input: z.object({ kilos: z.number().positive() }),
      effect: "write",
      approval: ({ kilos }) => kilos > 30,
      run: (_input, ctx) => ({ booking: ctx.callId }),
    }),
  },
});

const clerk = agent("clerk", {
  instructions: "Help people ship parcels.",
  model: "offline/demo",
  tools: [shipping],
});

const services = [shipping];
export type Services = typeof services;

const { fetch, Session, Directory } = createWorker({ services, agents: [clerk] });

export { Directory, Session };
export default { fetch };
