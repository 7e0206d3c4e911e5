import { trustOf } from "../../auth/trust.ts";
import type { Scope } from "../../catalog/context.ts";
import { askLog } from "../../sessions/object.ts";
import type { Env } from "../../util/env.ts";

/** A caller that polls costs its log one row in this time. */
const RENEW_EVERY_MS = 60_000;
const MAX_REMEMBERED = 10_000;

/** When this isolate last told each log, the oldest first. */
const renewed = new WeakMap<Env, Map<string, number>>();

/** Tells one of the caller's own logs of this request, if its work depends on that. */
export async function renewTrust({ caller, env }: Scope, log: string): Promise<void> {
  const trust = trustOf(caller);
  if (!trust) return;
  const times = renewed.getOrInsert(env, new Map());
  if (Date.now() - (times.get(log) ?? 0) < RENEW_EVERY_MS) return;
  await askLog(env, log, "renewTrust", trust);
  times.delete(log);
  times.set(log, Date.now());
  if (times.size > MAX_REMEMBERED) times.delete(times.keys().next().value as string);
}
