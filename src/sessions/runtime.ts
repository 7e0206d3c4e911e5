import type { Limits } from "../api/limits.ts";
import type { Auth } from "../auth/auth.ts";
import type { Catalog } from "../catalog/catalog.ts";
import type { WorkerHooks } from "../catalog/hooks.ts";
import type { Models } from "../models/provider.ts";

/** The deployed code and settings that a log works with. */
export interface Runtime {
  catalog: Catalog;
  limits: Limits;
  hooks: WorkerHooks;
  auth: Auth;
  models: Models;
  retentionMs?: number;
}
