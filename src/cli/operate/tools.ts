import type { ToolInfo } from "../../api/types.ts";
import { print, table, withProgress } from "../output.ts";
import { jsonArgument, type Options, withClient } from "./connect.ts";
import { reportCall } from "./outcome.ts";

export async function listTools(
  words: string,
  options: Options & { limit?: number },
): Promise<void> {
  const list = await withClient(options, (client) => client.tools());
  const all = Object.values(list.tools);
  const one = all.find((tool) => words === tool.name || words === tool.alias);
  if (one) return print(options, one, describe(one));

  let tools = all.filter((tool) => !words || tool.name.startsWith(`${words}.`));
  if (words && tools.length === 0) {
    const search = { q: words, limit: options.limit };
    tools = Object.values((await withClient(options, (client) => client.tools(search))).tools);
    if (tools.length === 0) throw new Error(`This key has no tool that matches "${words}".`);
  }
  print(
    options,
    { ...list, tools: Object.fromEntries(tools.map((tool) => [tool.name, tool])) },
    table(tools.map((tool) => [tool.name, tool.effect, firstLine(tool.description)])) ||
      "This key has no tools.",
  );
}

export async function call(
  tool: string,
  argument: string,
  options: Options & { idempotencyKey?: string; session?: string },
): Promise<void> {
  const input = await jsonArgument(argument);
  // Without a key, running the command again gives back a call that is pending or unknown.
  const { idempotencyKey = null, session: sessionId } = options;
  const calling = withClient(options, (client) =>
    client.tryCall(tool, input, { idempotencyKey, sessionId }),
  );
  await reportCall(options, tool, withProgress(`Calling ${tool}`, calling));
}

function describe({ name, effect, approval, description, parameters, returns }: ToolInfo): string {
  return [
    `${name} (${effect}, approval: ${approval})`,
    description,
    `Input: ${JSON.stringify(parameters, null, 2)}`,
    `Output: ${JSON.stringify(returns, null, 2)}`,
  ].join("\n\n");
}

function firstLine(text: string): string {
  return text.trim().split("\n", 1)[0] ?? "";
}
