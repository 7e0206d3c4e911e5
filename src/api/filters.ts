// The words that filters of lists take.

import { WAITING_STATUSES } from "./waiting.ts";

export const CALL_STATUSES = ["running", "ok", "error", ...WAITING_STATUSES] as const;

export const RUN_STATUSES = [
  "queued",
  "running",
  "waiting",
  "completed",
  "failed",
  "cancelled",
] as const;

export const USAGE_GROUPINGS = ["owner", "tenant", "agent", "model", "tool", "day"] as const;

export type UsageGrouping = (typeof USAGE_GROUPINGS)[number];

/** The lists whose changes `GET changes` tells of. `calls` has every call that waits or has waited. */
export const CHANGING_LISTS = ["calls", "history", "sessions"] as const;
