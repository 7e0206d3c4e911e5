import { text } from "node:stream/consumers";
import { type Client, createClient, ToolpostError } from "../../client/index.ts";
import { parseExact } from "../../util/json.ts";
import { parseJson, readJson } from "../files.ts";
import { resolveTarget, type TargetOptions } from "../target.ts";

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
      error.message += "\nStart the Worker with `npm run toolpost -- dev`, or name one with --url.";
    }
    throw error;
  }
}

/** Reads an argument that is JSON, `@file`, or `-` for standard input. */
export async function jsonArgument(argument: string | undefined): Promise<unknown> {
  if (argument === undefined) return undefined;
  if (argument === "-") return parseJson(await text(process.stdin), "Standard input", parseExact);
  return argument.startsWith("@")
    ? readJson(argument.slice(1), parseExact)
    : parseJson(argument, "The argument", parseExact);
}
