import type { JsonSchema } from "../../api/types.ts";
import { mapSchema } from "../../schema/walk.ts";
import { digestOf } from "../../util/hash.ts";
import { isObject } from "../../util/json.ts";
import type { BaseLock } from "../lock.ts";

/** The capability, and the request header, that carry the digest of a bridged server's launch. */
export const LAUNCH = "toolpost-launch";

export interface ServerIdentity {
  name: string;
  /** Recorded for people. Calls go on when only this changes. */
  version: string;
  /** From `toolpost bridge`: a digest of the command line and the files it names. */
  launch?: string;
}

export interface LockedTool {
  description: string;
  inputSchema: JsonSchema;
  outputSchema?: JsonSchema;
  /** What the server claims. It has no say in how the tool is run. */
  hints?: { readOnlyHint?: boolean; idempotentHint?: boolean; destructiveHint?: boolean };
  digest: string;
}

export interface LockedPrompt {
  description?: string;
  arguments: { name: string; description?: string; required?: boolean }[];
  digest: string;
}

/** The contents of `tools/<name>.lock.json`, which `toolpost add` and `toolpost sync` write. */
export interface Lock extends BaseLock {
  /** It was added with `--oauth`, so `toolpost sync` signs in too. */
  oauth?: boolean;
  server: ServerIdentity;
  tools: Record<string, LockedTool>;
  prompts: Record<string, LockedPrompt>;
}

/** An entry of a server's list, of which nothing but the name has been checked. */
export type Listed = { name: string } & Record<string, unknown>;

export function lockTool(tool: Listed): LockedTool {
  const { readOnlyHint, idempotentHint, destructiveHint } = Object(tool.annotations);
  const hints = Object.entries({ readOnlyHint, idempotentHint, destructiveHint }).filter(
    ([, hint]) => typeof hint === "boolean",
  );
  return sealed({
    description: textOf(tool.description) ?? textOf(tool.title) ?? tool.name,
    inputSchema: canonical(tool.inputSchema ?? { type: "object" }),
    outputSchema: tool.outputSchema ? canonical(tool.outputSchema) : undefined,
    hints: hints.length > 0 ? Object.fromEntries(hints) : undefined,
  });
}

export function lockPrompt(prompt: Listed): LockedPrompt {
  return sealed({
    description: textOf(prompt.description),
    arguments: [prompt.arguments]
      .flat()
      .filter(isObject)
      .map(({ name, description, required }) => ({
        name: String(name),
        description: textOf(description),
        required: required === true,
      })),
  });
}

function sealed<Contract>(contract: Contract): Contract & { digest: string } {
  return { ...contract, digest: digestOf(contract) };
}

function textOf(value: unknown): string | undefined {
  return typeof value === "string" && value.trim() ? value : undefined;
}

/** `required` is a set, which some servers list in another order each time. */
function canonical(schema: unknown): JsonSchema {
  if (!isObject(schema)) return schema as JsonSchema;
  return mapSchema(schema, (node) =>
    Array.isArray(node.required) ? { ...node, required: node.required.toSorted() } : node,
  );
}
