import { UNFINISHED } from "../../api/errors.ts";
import { describeNextPage } from "../../api/next-page.ts";
import type { Call, CallStatus } from "../../api/types.ts";
import { ToolpostError } from "../../client/index.ts";
import { note, print, printError } from "../output.ts";
import { followUp } from "./connect.ts";

/** A script must be able to tell "failed" from "not yet" and from "may have happened". */
export const EXIT_CODES: Record<CallStatus, number> = {
  ok: 0,
  error: 1,
  pending: 2,
  input_required: 2,
  deferred: 2,
  running: 2,
  unknown: 3,
};

/** An agent that was left unfinished must not be repeated either. */
export function exitCodeOf({ status, outputError }: Call): number {
  return EXIT_CODES[outputError?.code === UNFINISHED ? "unknown" : status];
}

/** Prints a call's output, or why there is none, and sets the exit code from its status. */
export async function reportCall(
  options: { json?: boolean },
  subject: string,
  calling: Promise<Call>,
): Promise<void> {
  try {
    const call = await calling;
    process.exitCode = exitCodeOf(call);
    if (options.json || (call.status === "ok" && !call.outputError)) {
      print(options, call, JSON.stringify(call.output ?? null, null, 2));
      if (call.nextPage && !options.json) note(describeNextPage(call.nextPage));
    } else {
      note(explain(call));
    }
  } catch (error) {
    if (!mayHaveHappened(error)) throw error;
    const message = `${error.message}\n${subject} may or may not have happened.`;
    printError(options, { code: "unknown", message });
    process.exitCode = EXIT_CODES.unknown;
  }
}

/** Whether the tool may have run although the request failed. */
function mayHaveHappened(error: unknown): error is ToolpostError {
  if (!(error instanceof ToolpostError) || error.code === "misconfigured") return false;
  if (error.code === "network") return !/ECONNREFUSED|ENOTFOUND/.test(error.message);
  return error.code === "in_progress" || (error.status ?? 0) >= 500;
}

/** Where a call stands, and the command that moves it on. */
export function explain(call: Call): string {
  const { callId, tool, status, approver, request, progress, error, outputError } = call;
  switch (status) {
    case "ok":
      if (outputError?.code === UNFINISHED) return outputError.message;
      return `${tool} succeeded${outputError ? `, but has no output: ${outputError.message}` : "."}`;
    case "error":
      return `${tool} failed (${error?.code}): ${error?.message}`;
    case "running":
      return `${tool} is still running. See: ${followUp(`inbox ${callId}`)}`;
    case "pending":
      return [
        `${tool} waits for ${approver ? "its owner to confirm it" : "approval"}. Decide with one of:`,
        followUp(`approve ${callId}`),
        followUp(`reject ${callId}`),
      ].join("\n  ");
    case "input_required":
      return request?.type === "question"
        ? `${questionOf(request)}\nAnswer with: ${followUp(`answer ${callId} "<answer>"`)}`
        : `${tool} waits for its owner to connect ${request?.connection}, at ${request?.url}`;
    case "deferred":
      return `${tool} has begun${progress?.message ? ` (${progress.message})` : ""}, and its result comes later. See: ${followUp(`inbox ${callId}`)}`;
    case "unknown":
      return [
        `${tool} is unknown. ${error?.message}\nFind out whether it happened, then say so with one of:`,
        followUp(`resolve ${callId} ok`),
        followUp(`resolve ${callId} error`),
      ].join("\n  ");
  }
}

export function questionOf({
  question,
  choices,
}: {
  question: string;
  choices?: string[];
}): string {
  return choices ? `${question} (${choices.join(" | ")})` : question;
}
