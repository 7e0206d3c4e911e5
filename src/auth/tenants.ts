// The wall between tenants. Callers without a tenant are together one more.

import { ApiError } from "../api/errors.ts";
import type { Env } from "../util/env.ts";
import { type Caller, isOperator } from "./grants.ts";
import { keyringOf } from "./keys.ts";

/** Something stored: whose it is, and the tenant that its owner had at the time. */
export interface Owned {
  owner: string;
  tenant?: string;
}

/**
 * Whose data a request may touch. An `API_KEYS` ID takes what it has stored along when its tenant
 * changes, so `keys` are those that are in the tenant now, and `otherKeys` are the rest.
 */
export type Reach = "all" | { tenant?: string; keys: string[]; otherKeys: string[] };

/** `asked` is `?tenant=`, by which an operator narrows a list. Empty, it means those with none. */
export function reachOf({ caller, env }: { caller: Caller; env: Env }, asked?: string): Reach {
  if (asked === undefined && isOperator(caller)) return "all";
  const tenant = asked === undefined ? caller.tenant : asked || undefined;
  if (tenant !== caller.tenant && !isOperator(caller)) {
    throw new ApiError("forbidden", 'Another tenant needs the grant "operator", and no tenant.');
  }
  const reach = { tenant, keys: [] as string[], otherKeys: [] as string[] };
  for (const key of keyringOf(env).values()) {
    reach[key.tenant === tenant ? "keys" : "otherKeys"].push(key.id);
  }
  return reach;
}

export function inReach(reach: Reach, { owner, tenant }: Owned): boolean {
  if (reach === "all" || reach.keys.includes(owner)) return true;
  return tenant === reach.tenant && !reach.otherKeys.includes(owner);
}
