import { agent, createWorker, service, tool } from "toolpost";
import * as z from "zod";

const input = z.object({ parcelId: z.string() });

const parcels = service("parcels", {
  tools: {
    track: tool({
      description: "Track a parcel.",
      input,
      effect: "read",
      run: ({ parcelId }) => `${parcelId} is in Lisbon.`,
    }),
    weigh: tool({
      description: "Weigh a parcel.",
      input,
      effect: "read",
      run: ({ parcelId }) => `${parcelId} weighs 2 kg.`,
    }),
  },
});

const courier = agent("courier", {
  instructions: "Answer questions about parcels.",
  model: "offline/demo",
  tools: [parcels],
});

const { fetch, Session, Directory } = createWorker({ agents: [courier] });

export { Directory, Session };
export default { fetch };
