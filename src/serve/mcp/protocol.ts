// What the direct route and the SDK route must agree on.

import type { ClientCapabilities } from "@modelcontextprotocol/server";
import type { Scope } from "../../catalog/context.ts";

export const MODERN_REVISION = "2026-07-28";

/** `modern` is 2026-07-28 and later. `legacy` is every revision that begins with `initialize`. */
export type Era = "modern" | "legacy";

export const SERVER_INFO = { name: "toolpost", version: "1" };

/** Lists change only with a deploy or a grant, and differ from caller to caller. */
export const LIST_CACHING = { ttlMs: 60_000, cacheScope: "private" } as const;

/** What every result of the modern era carries. */
export const SERVER_META = { "io.modelcontextprotocol/serverInfo": SERVER_INFO };

export const CAPABILITIES = "io.modelcontextprotocol/clientCapabilities";
export const TASKS = "io.modelcontextprotocol/tasks";

/** Begins a `requestState` of ours, before a call's ID. It needs no seal: each use checks the caller. */
export const CALL_STATE = "toolpost/call:";

export interface McpScope extends Scope {
  /** Where the console is, if it is served. A person confirms there if the host cannot ask them. */
  consolePath?: string;
}

/** What a request says that its host can do. A 2025 request says nothing. */
export interface Host {
  takesTasks: boolean;
  showsForms: boolean;
  opensLinks: boolean;
}

/** `meta` has been checked against the protocol's schema. */
export function hostOf(meta: Record<string, unknown> | undefined): Host {
  const { extensions, elicitation } = (meta?.[CAPABILITIES] ?? {}) as ClientCapabilities;
  return {
    takesTasks: extensions?.[TASKS] !== undefined,
    // An empty object is how hosts from before links say that they show forms.
    showsForms: elicitation !== undefined && Boolean(elicitation.form || !elicitation.url),
    opensLinks: elicitation?.url !== undefined,
  };
}
