// What the user's file may say of a tool that comes from a lock.

import type { JsonObject } from "../api/types.ts";
import type { ToolContext } from "../catalog/context.ts";
import type { Reconciliation, Tool } from "../catalog/tool.ts";
import { adviceOn, type Names, type OptionNames, unknownOption } from "../util/options.ts";
import type { Awaitable } from "../util/time.ts";

export type NameIn<Entries> = keyof Entries & string;

export interface LockedToolOptions<ToolName extends string = string, Output = unknown>
  extends Partial<
    Pick<Tool<undefined>, "description" | "effect" | "approval" | "timeout" | "retry" | "repeatKey">
  > {
  /** As on a local tool. `read` calls one of this service's reads, without hooks or approval. */
  reconcile?(
    input: JsonObject,
    ctx: ToolContext,
    read: (tool: ToolName, input: JsonObject) => Promise<Output>,
  ): Awaitable<Reconciliation>;
}

export const LOCKED_TOOL_OPTIONS: OptionNames<LockedToolOptions> = {
  description: true,
  effect: true,
  approval: true,
  timeout: true,
  retry: true,
  repeatKey: true,
  reconcile: true,
};

/** Options that a newcomer may look for in the file. */
export const IN_LOCK = { url: "it is in the lock", headers: "they are in the lock" };

/** A misspelt name must not pass: it would quietly drop an approval rule. */
export function problemOfTools(
  locked: Record<string, unknown>,
  tools: Record<string, unknown>,
  names: Names,
): string | undefined {
  for (const [tool, options] of Object.entries(tools)) {
    if (!Object.hasOwn(locked, tool)) {
      return `its lock has no tool "${tool}" (${adviceOn(tool, Object.keys(locked))})`;
    }
    const unknown = unknownOption(options ?? {}, names, `tools.${tool}`);
    if (unknown) return unknown;
  }
  return undefined;
}
