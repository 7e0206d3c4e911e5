import { env } from "cloudflare:workers";
import { agent, createWorker, service, tool } from "toolpost";
import { INSTRUCTIONS, TOOLS } from "./workload.ts";

const effect = env.EFFECT ?? "read";

const records = service("records", {
  tools: Object.fromEntries(
    TOOLS.map(({ key, description, input, output, run }) => [
      key,
      tool({ description, input, output, effect, run }),
    ]),
  ),
});

const clerk = agent("clerk", {
  instructions: INSTRUCTIONS,
  model: "compatible/bench",
  tools: [records],
});

const { fetch, Session, Directory } = createWorker({ services: [records], agents: [clerk] });

export { Directory, Session };
export default { fetch };
