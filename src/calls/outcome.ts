import type { Call, Effect, Failure } from "../api/types.ts";

/** How a call ended. */
export type Outcome =
  | ({ status: "ok" } & Pick<Call, "output" | "outputType" | "outputError">)
  | { status: "error"; error: Failure };

export const CANCELLED: Failure = { code: "cancelled", message: "The call was cancelled." };

export const NOT_APPLIED: Failure = { code: "not_applied", message: "The change did not happen." };

export function failed(code: string, message: string): Outcome & { status: "error" } {
  return { status: "error", error: { code, message } };
}

/** The tool answered, but its output cannot be given. A change that completed has not failed. */
export function withoutOutput(effect: Effect, problem: Failure): Outcome {
  return effect === "read"
    ? { status: "error", error: problem }
    : { status: "ok", outputError: problem };
}

/** The error of an `unknown` call, from the reason why no answer came. */
export function doubtOf({ code, message }: Failure): Failure {
  return { code, message: `${message} It may or may not have taken effect, so do not repeat it.` };
}
