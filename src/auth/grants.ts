import { ApiError } from "../api/errors.ts";

/** Who is asking. It is stored with their work, so it holds no secret. */
export interface Caller {
  id: string;
  grants: readonly string[];
  /** How the caller was identified, which decides how its grants are checked again later. */
  source: "key" | "oauth" | "jwt" | "custom" | "server" | "none";
  /** For an OAuth token: the start of its key's hash, so that its work ends when the key changes. */
  keyTag?: string;
}

export type Action = `call:${string}` | `run:${string}` | `approve:${string}` | "audit" | "*";

/** It has no colon, which every ID from another source has. */
export const KEY_ID = /^(?!(admin|anonymous)$)[\w.@-]{1,64}$/;

export const GRANT_FORMS =
  "call:<tool>, approve:<tool>, run:<agent>, audit or *, where a name may end in *";

/** Every source of callers checks this, so that `may` never meets a grant such as `a*`. */
export function isGrant(value: unknown): value is string {
  return typeof value === "string" && /^(\*|audit|(call|run|approve):([\w.-]+\*?|\*))$/.test(value);
}

/** A grant is an action, or the start of one followed by `*`. */
export function may({ grants }: Pick<Caller, "grants">, action: Action): boolean {
  return grants.some(
    (grant) => grant === action || (grant.endsWith("*") && action.startsWith(grant.slice(0, -1))),
  );
}

export function demand(caller: Caller, action: Action): void {
  if (!may(caller, action)) throw new ApiError("forbidden", `This needs the grant "${action}".`);
}

/** A key as its OAuth tokens see it: the same caller, who may only call tools. */
export function viaOAuth({ id, grants }: Caller, keyHash: string): Caller {
  const calls = grants.includes("*")
    ? ["call:*"]
    : grants.filter((grant) => grant.startsWith("call:"));
  return { id, grants: calls, source: "oauth", keyTag: keyHash.slice(0, 8) };
}

type Owned = { owner: string; tool: string };

export function maySeeCall(caller: Caller, { owner, tool }: Owned): boolean {
  // A token has its key's ID, and the key's runs may have used tools that the token may not.
  if (caller.source === "oauth") return caller.id === owner && may(caller, `call:${tool}`);
  return caller.id === owner || may(caller, "audit") || may(caller, `approve:${tool}`);
}

export function demandDecider(caller: Caller, { owner, tool }: Owned): void {
  demand(caller, `approve:${tool}`);
  if (caller.id === owner && !may(caller, "*")) {
    throw new ApiError("forbidden", "A call must be decided by someone other than its owner.");
  }
}

/** What starting or resuming a run needs. Whoever writes the instructions steers the tools. */
export function actionsForRun(agent: string, steeredTools: Iterable<string> = []): Action[] {
  return [`run:${agent}`, ...Array.from(steeredTools, (tool): Action => `call:${tool}`)];
}
