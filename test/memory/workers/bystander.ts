import { service, tool } from "toolpost";

/** Every Worker in this folder serves it. Its write lasts until the harness lets the bank answer. */
export const bystander = service("bystander", {
  tools: {
    pay: tool({
      description: "Pay.",
      effect: "write",
      timeout: 170_000,
      run: async (_input, { env }) => (await fetch(env.BYSTANDER_URL, { method: "POST" })).text(),
    }),
  },
});
