// An agent as a tool. `sessions/children/` runs it, once its call is stored as `deferred`.

import { later } from "./deferred.ts";
import type { Tool } from "./tool.ts";

const INPUT = {
  type: "object",
  properties: {
    input: {
      type: "string",
      minLength: 1,
      description: "The whole task. The agent sees nothing else of this conversation.",
    },
  },
  required: ["input"],
  additionalProperties: false,
};

/** What a service needs to know of an agent. */
export interface NamedAgent {
  name: string;
  description?: string;
  model: unknown;
}

export function isAgent(entry: object): entry is NamedAgent {
  return "model" in entry && !("run" in entry);
}

/** The catalog settles its effect, when all of the agent's tools have been defined. */
export function agentTool(agent: NamedAgent): Tool {
  return {
    description: agent.description ?? `Hand a task to the agent "${agent.name}".`,
    input: INPUT,
    effect: "write",
    identity: { agent: agent.name },
    agent,
    deferred: {},
    run: () => later(),
  };
}
