// An imported API of any size, beside a plain read to compare with.
import { env } from "cloudflare:workers";
import { agent, createWorker, openapi } from "toolpost";
import { records } from "./records.ts";
import { INSTRUCTIONS } from "./workload.ts";

const api = openapi("api", { lock: JSON.parse(Reflect.get(env, "LOCK")) });
const clerk = { instructions: INSTRUCTIONS, model: "compatible/bench", tools: [api] };

const { fetch, Session, Directory } = createWorker({
  services: [records, api],
  agents: [agent("usual", clerk), agent("shown-all", { ...clerk, search: false })],
  mcp: { search: true },
});

export { Directory, Session };
export default { fetch };
