import { text } from "node:stream/consumers";
import { parseArgs } from "node:util";
import { type Client, createClient, ToolpostError } from "../../client/index.ts";
import { parseExact } from "../../util/json.ts";
import { parseJson, readJson } from "../files.ts";
import { commandLine, shellWord } from "../invocation.ts";
import { resolveTarget, type TargetOptions, workerUrl } from "../target.ts";

export interface Options extends TargetOptions {
  json?: boolean;
}

/** Gives `use` a client for the Worker, and adds to its errors what to try at a terminal. */
export async function withClient<Result>(
  options: Options,
  use: (client: Client) => Promise<Result>,
): Promise<Result> {
  const target = await resolveTarget(options);
  try {
    return await use(createClient({ ...target, retries: 2 }));
  } catch (error) {
    if (!(error instanceof ToolpostError)) throw error;
    if (error.status === 401) error.message += "\nGive a key with TOOLPOST_KEY or --key.";
    if (error.message.includes("ECONNREFUSED")) {
      error.message += `\nName a Worker with --url, or start yours: ${commandLine("dev")}`;
    }
    if (error.code === "unknown_tool") {
      error.message += `\nA new service must be listed in tools/index.ts. See what there is: ${followUp("tools")}`;
    }
    throw error;
  }
}

/** A line to paste that goes to the same Worker as this command did. It never holds the key. */
export function followUp(words: string): string {
  const type = "string";
  const { values } = parseArgs({
    strict: false,
    options: { url: { type }, "base-path": { type } },
  });
  const url = URL.parse(String(values.url));
  const basePath = values["base-path"];
  return (
    commandLine(words) +
    (url ? ` --url ${shellWord(workerUrl(url))}` : "") +
    (typeof basePath === "string" ? ` --base-path ${shellWord(basePath)}` : "")
  );
}

/** Reads an argument that is JSON, `@file`, or `-` for standard input. */
export async function jsonArgument(argument: string | undefined): Promise<unknown> {
  if (argument === undefined) return undefined;
  if (argument === "-") return parseJson(await text(process.stdin), "Standard input", parseExact);
  if (argument.startsWith("@")) return readJson(argument.slice(1), parseExact);
  if (/^\{[^"]*:[^"]*$/.test(argument)) {
    throw new Error(
      "The argument is not JSON: its names have no double quotes. If the shell took them, " +
        "put the whole in single quotes, or in a file that you name as @file.",
    );
  }
  return parseJson(argument, "The argument", parseExact);
}
