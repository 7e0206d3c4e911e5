import { env } from "cloudflare:workers";
import { agent, service, tool } from "toolpost";
import { INSTRUCTIONS, TOOLS } from "./workload.ts";

const effect = env.EFFECT ?? "read";

export const records = service("records", {
  tools: Object.fromEntries(
    TOOLS.map(({ key, description, input, output, run }) => [
      key,
      tool({ description, input, output, effect, run }),
    ]),
  ),
});

export const clerk = agent("clerk", {
  instructions: INSTRUCTIONS,
  model: "compatible/bench",
  tools: [records],
});
