import type { CallDetail, Decision, JsonObject } from "../api/types.ts";
import { waitsForOwner } from "../api/waiting.ts";

/** Who is asking. It is stored with their work, so it holds no secret. */
export interface Caller {
  /** Unique across tenants. */
  id: string;
  grants: readonly string[];
  /** It sees and decides nothing outside this tenant. */
  tenant?: string;
  /** Whatever your code should know of it, such as a plan or a region. */
  attributes?: JsonObject;
  /** How the caller was identified, which decides how its grants are checked again later. */
  source: "key" | "oauth" | "jwt" | "custom" | "server" | "none";
  /** For an OAuth token: the start of its key's hash, so that its work ends when the key changes. */
  keyTag?: string;
  /** For a JWT that is for one service's URL: that service. */
  service?: string;
}

export type Action = `call:${string}` | `run:${string}` | `approve:${string}` | "audit" | "*";

/** It has no colon, which every ID from another source has. */
export const KEY_ID = /^(?!(admin|anonymous)$)[\w.@-]{1,64}$/;

export const GRANT_FORMS =
  "call:<tool>, approve:<tool>, run:<agent>, audit, operator or *, where a name may end in *";

const GRANT = /^(\*|audit|operator|(call|run|approve):([\w.-]+\*?|\*))$/;

/** Every source of callers checks this, so that `may` never meets a grant such as `a*`. */
export function isGrant(value: unknown): value is string {
  return typeof value === "string" && GRANT.test(value);
}

/** Whether `pattern` is this name, or the start of it followed by `*`. */
export function covers(pattern: string, name: string): boolean {
  return pattern === name || (pattern.endsWith("*") && name.startsWith(pattern.slice(0, -1)));
}

export function may({ grants }: Pick<Caller, "grants">, action: Action): boolean {
  return grants.some((grant) => covers(grant, action));
}

/** Whether the caller's other grants hold in every tenant. `*` does not imply this. */
export function isOperator({
  id,
  grants,
  tenant,
}: Pick<Caller, "id" | "grants" | "tenant">): boolean {
  return tenant === undefined && grants.includes(id === "admin" ? "*" : "operator");
}

/** What the rules on deciding need to know of a call. */
export type Decidable = Pick<CallDetail, "owner" | "tool" | "status" | "approver">;

/** The executor enforces this. The console reads it, to show only the buttons that would work. */
export function whyCannotDecide(
  caller: Pick<Caller, "id" | "grants">,
  call: Decidable,
  action: Decision["action"] | "cancel" = "approve",
): string | undefined {
  const { owner, tool } = call;
  const isOwner = caller.id === owner;
  if (action === "cancel" || action === "answer" || waitsForOwner(call)) {
    // An administrator can stop anyone's call, but cannot speak for its owner.
    const isStopping = action === "cancel" || action === "reject";
    if (isOwner || (isStopping && may(caller, "*"))) return undefined;
    return `Only the call's owner can ${action === "approve" ? "confirm" : action} it.`;
  }
  if (!may(caller, `approve:${tool}`)) return `This needs the grant "approve:${tool}".`;
  const isOwn = isOwner && !may(caller, "*");
  return isOwn ? "A call must be decided by someone other than its owner." : undefined;
}

/**
 * A key or a person as its OAuth tokens see it: the same caller, who may only call tools, or one
 * service's. A person has no `keyHash`.
 */
export function viaOAuth(caller: Caller, keyHash?: string, service?: string): Caller {
  const grants = callGrants(caller.grants, service);
  return { ...caller, grants, source: "oauth", keyTag: keyHash?.slice(0, 8) };
}

/** The part of `grants` that allows calling tools, or one service's. */
export function callGrants(grants: readonly string[], service?: string): string[] {
  const prefix = service ? (`call:${service}.` as const) : "call:";
  return may({ grants }, `${prefix}*`)
    ? [`${prefix}*`]
    : grants.filter((grant) => grant.startsWith(prefix));
}
