// "Did it run?" What a failed request to another server means for the call that sent it.

import type { ToolContext } from "../catalog/context.ts";
import { LibraryError, type Tool, type ToolError } from "../catalog/tool.ts";

const READ_ATTEMPTS = 3;

/**
 * Too many requests, then Cloudflare's statuses for an origin to which no connection was made:
 * refused, no route, failed TLS, bad certificate. Its 522 and 530 cover other cases too.
 */
export const BUSY_STATUSES = [429, 521, 523, 525, 526];

/**
 * A `change` that may have been delivered throws a plain error, which leaves its outcome open.
 * So does a `read` that is worth another attempt. Every other failure is a `ToolError`.
 */
export type Purpose = "change" | "read" | "last read";

/**
 * What a failed request proves. It did not run if it is `stale` (a new connection may do better),
 * `busy` (a later attempt may) or `refused`. Everything else is `unanswered`: a fetch that threw
 * may have been delivered, and a 500 or an internal error may have come after the work.
 */
export type Verdict = "stale" | "busy" | "refused" | "unanswered";

export function purposeOf(
  { effect, retry }: Pick<Tool, "effect" | "retry">,
  { attempt }: ToolContext,
): Purpose {
  if (effect !== "read") return "change";
  return attempt < (retry?.attempts ?? READ_ATTEMPTS) ? "read" : "last read";
}

/** What to throw for a request that failed. `reason` must hold no secret. */
export function failureOf(
  service: string,
  purpose: Purpose,
  { verdict, reason, sent = true }: { verdict: Verdict; reason: string; sent?: boolean },
): Error {
  const mayHaveRun = sent && verdict === "unanswered";
  const mayPass = verdict === "busy" || verdict === "unanswered";
  const message = mayHaveRun
    ? `${service} gave no result: ${reason}`
    : `${service} ${mayPass ? "is unavailable" : "refused the request"}: ${reason}`;
  const staysOpen = purpose === "change" ? mayHaveRun : purpose === "read" && mayPass;
  return staysOpen ? new Error(message) : upstreamError(message);
}

export function upstreamError(message: string): ToolError {
  return new LibraryError(message, { code: "upstream_error" });
}
