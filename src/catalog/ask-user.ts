import type { CatalogTool } from "./compile-tool.ts";
import { type ServiceTool, service } from "./service.ts";
import { InputNeeded, tool } from "./tool.ts";

/**
 * Lets an agent ask its user. The run waits, and the user's answer is the call's output.
 *
 * @example agent("support", { instructions, model, tools: [orders, askUser] })
 */
export const askUser: ServiceTool = service("ask", {
  tools: {
    user: tool({
      description:
        "Ask the user a question, and wait for the answer. Use it only when you cannot go on without one.",
      input: {
        type: "object",
        properties: {
          question: { type: "string", minLength: 1, maxLength: 10_000 },
          choices: {
            type: "array",
            description: "Answers to offer. The user may still give another.",
            items: { type: "string", minLength: 1, maxLength: 1000 },
            maxItems: 100,
          },
        },
        required: ["question"],
        additionalProperties: false,
      },
      effect: "read",
      asksOwner: true,
      run(input) {
        const { question, choices } = input as { question: string; choices?: string[] };
        throw new InputNeeded({
          type: "question",
          question,
          choices: choices?.length ? choices : undefined,
        });
      },
    }),
  },
}).tools.user;

/** The tools whose grants it takes to write an agent's instructions. Anyone may have it ask themselves. */
export function toolsToInstruct(agent?: { tools: Map<string, CatalogTool> }): string[] {
  const tools = [...(agent?.tools.values() ?? [])];
  return tools.filter(({ definition }) => definition !== askUser).map(({ name }) => name);
}
