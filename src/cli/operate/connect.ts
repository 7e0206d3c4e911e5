import { text } from "node:stream/consumers";
import { type Client, createClient, ToolpostError } from "../../client/index.ts";
import { parseJson, readText } from "../files.ts";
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
      error.message += "\nStart the Worker with `npm run dev`, or name one with --url.";
    }
    throw error;
  }
}

/** Reads an argument that is JSON, `@file`, or `-` for standard input. */
export async function jsonArgument(argument: string | undefined): Promise<unknown> {
  if (argument === undefined) return undefined;
  if (argument === "-") return parseJson(await text(process.stdin), "Standard input");
  if (!argument.startsWith("@")) return parseJson(argument, "The argument");
  const path = argument.slice(1);
  const saved = await readText(path);
  if (saved === undefined) throw new Error(`There is no file ${path}.`);
  return parseJson(saved, path);
}
