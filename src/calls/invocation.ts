import type { Limits } from "../api/limits.ts";
import type { CatalogTool } from "../catalog/catalog-tool.ts";
import type { Hooks } from "../catalog/hooks.ts";
import type { ToolContext } from "../catalog/tool.ts";
import type { Trace } from "../telemetry/trace.ts";

/** One call to one tool, with all that its steps need. */
export interface Invocation {
  tool: CatalogTool;
  /** Outermost first. */
  hooks: Hooks[];
  limits: Limits;
  trace: Trace;
  ctx: Omit<ToolContext, "signal" | "attempt">;
  cancel?: { readonly signal: AbortSignal };
}

export function hooksFor(tool: CatalogTool, ...outer: (Hooks | undefined)[]): Hooks[] {
  return [...outer, tool.definition.service.hooks].filter((hooks) => hooks !== undefined);
}

export function timeoutOf({ tool, limits }: Invocation): number {
  return tool.definition.timeout ?? limits.toolTimeoutMs;
}
