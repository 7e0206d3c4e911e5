// Three agents for each API. None is told how small the server's context is.
import { agent, createWorker, service, tool } from "toolpost";
import * as z from "zod";

const orders = service("orders", {
  tools: {
    refund: tool({
      description: "Refund an order.",
      input: z.object({ orderId: z.string(), cents: z.int().positive() }),
      effect: "write",
      approval: true,
      run: () => "refunded",
    }),
  },
});

/** So small a model would go on until the context is full, in a summary too. */
const ONE_SENTENCE = {
  compatible: { stop: ["."] },
  openai: { stop: ["."] },
  anthropic: { stop_sequences: ["."] },
};

const agents = ["compatible", "openai", "anthropic"].flatMap((provider) => {
  const common = { instructions: "Be brief.", model: `${provider}/smollm2` };
  return [
    agent(`${provider}-refunds`, { ...common, tools: [orders] }),
    agent(`${provider}-talk`, { ...common, settings: { providerOptions: ONE_SENTENCE } }),
    agent(`${provider}-terse`, { ...common, settings: { maxOutputTokens: 16 } }),
  ];
});

const { fetch, Session, Directory } = createWorker({ services: [orders], agents });

export { Directory, Session };
export default { fetch };
