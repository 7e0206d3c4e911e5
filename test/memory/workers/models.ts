import { agent, createWorker } from "toolpost";
import { bystander } from "./bystander.ts";

const MODELS = { chat: "compatible/m", responses: "openai/m", messages: "anthropic/m" };

const { fetch, Session, Directory } = createWorker({
  services: [bystander],
  agents: Object.entries(MODELS).map(([api, model]) =>
    agent(api, { instructions: "Help.", model }),
  ),
  limits: { retryDelayMs: 1 },
});

export { Directory, Session };
export default { fetch };
