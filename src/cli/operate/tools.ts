import type { ToolInfo } from "../../api.ts";
import { ToolpostError } from "../../client/index.ts";
import { note, print, table, withProgress } from "../output.ts";
import { jsonArgument, type Options, withClient } from "./connect.ts";
import { EXIT_CODES, reportCall } from "./outcome.ts";

export async function listTools(name: string | undefined, options: Options): Promise<void> {
  const list = await withClient(options, (client) => client.tools());
  const all = Object.values(list.tools);
  const one = all.find((tool) => name === tool.name || name === tool.alias);
  if (one) return print(options, one, describe(one));

  const tools = all.filter((tool) => name === undefined || tool.name.startsWith(`${name}.`));
  if (name !== undefined && tools.length === 0) {
    throw new Error(`This key has no tool or service "${name}".`);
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
  try {
    const calling = withClient(options, (client) =>
      client.tryCall(tool, input, { idempotencyKey, sessionId }),
    );
    reportCall(options, await withProgress(`Calling ${tool}`, calling));
  } catch (error) {
    if (!isUnanswered(error)) throw error;
    const message = `${error.message}\n${tool} may or may not have happened.`;
    if (options.json) print(options, { error: { code: "unknown", message } }, message);
    else note(message);
    process.exitCode = EXIT_CODES.unknown;
  }
}

/** The request may have arrived, and no answer of the Worker's came back. */
function isUnanswered(error: unknown): error is ToolpostError {
  if (!(error instanceof ToolpostError)) return false;
  if (error.code === "network") return !/ECONNREFUSED|ENOTFOUND/.test(error.message);
  return error.code === "bad_response" && (error.status ?? 0) >= 500;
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
