import type { Answers, Call, Failure } from "./types.ts";

const STATUS_BY_CODE: Record<string, number> = {
  invalid_json: 400,
  invalid_request: 400,
  invalid_input: 400,
  unauthorized: 401,
  forbidden: 403,
  blocked: 403,
  rejected: 403,
  not_found: 404,
  unknown_tool: 404,
  method_not_allowed: 405,
  too_slow: 408,
  in_progress: 409,
  already_open: 409,
  already_made: 409,
  session_busy: 409,
  conflict: 409,
  binding_changed: 409,
  cancelled: 409,
  expired: 410,
  too_large: 413,
  rate_limited: 429,
  queue_full: 429,
  too_many_agents: 429,
  budget_exceeded: 429,
  internal: 500,
  misconfigured: 500,
  storage_failed: 500,
  newer_format: 500,
  invalid_output: 500,
  output_too_large: 500,
  output_withheld: 500,
  recovery_exhausted: 500,
  upstream_error: 502,
  busy: 503,
  deploying: 503,
  timeout: 504,
};

/** A failure whose code the user chose. It is marked if the library has a code of that name too. */
export function ownFailure({ code, message }: Failure): Failure {
  return Object.hasOwn(STATUS_BY_CODE, code)
    ? { code, message, source: "tool" }
    : { code, message };
}

/** The code of a failure that is the library's. A tool's own code means nothing to it. */
export function libraryCodeOf(failure: Failure | ApiError): string {
  const { code, source } = failure instanceof ApiError ? failure.toJSON() : failure;
  return source ? "tool_error" : code;
}

/** The HTTP status of a failure. A tool's own codes are all 422. */
export function statusOf(failure: Failure | ApiError): number {
  const code = libraryCodeOf(failure);
  return (Object.hasOwn(STATUS_BY_CODE, code) && STATUS_BY_CODE[code]) || 422;
}

/** The `outputError` of an agent that stopped after it had made changes. An `error` would deny those. */
export const UNFINISHED = "unfinished";

/** Why a call did not do its work: it failed, or it is `ok` but was left unfinished. */
export function failureOf({
  status,
  error,
  outputError,
}: Pick<Call, "status" | "error" | "outputError">): Failure | undefined {
  if (status === "error") return error;
  return outputError?.code === UNFINISHED ? outputError : undefined;
}

export type ErrorDetails = Omit<Answers["Refusal"]["error"], "code" | "message">;

/** A refusal whose message is meant for the caller. `details` join it in the answer's `error`. */
export class ApiError extends Error {
  readonly code: string;
  readonly details: ErrorDetails | undefined;

  constructor(code: string, message: string, details?: ErrorDetails) {
    super(message);
    this.code = code;
    this.details = details;
  }

  static from({ code, message, ...details }: Failure): ApiError {
    return new ApiError(code, message, details);
  }

  toJSON(): Failure {
    return { code: this.code, message: this.message, ...this.details };
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
