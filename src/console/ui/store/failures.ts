import { messageOf } from "../../../api/errors.ts";
import { ToolpostError } from "../../../client/index.ts";

export function codeOf(error: unknown): string | undefined {
  return error instanceof ToolpostError ? error.code : undefined;
}

/** The Worker did not refuse the request, so it may or may not have been carried out. */
export function isUnanswered(error: unknown): boolean {
  if (!(error instanceof ToolpostError)) return false;
  return error.code === "network" || (error.status ?? 0) >= 500;
}

/** Whether the same read may work a moment later. */
export function isPassing(error: unknown): boolean {
  return isUnanswered(error) || codeOf(error) === "rate_limited";
}

/** The client words these two for programmers. */
export function inPlainWords(error: unknown): string {
  if (codeOf(error) === "network") return "The Worker did not answer.";
  if (codeOf(error) !== "bad_response") return messageOf(error);
  return `Something else answered in the Worker's place, with HTTP ${(error as ToolpostError).status}.`;
}
