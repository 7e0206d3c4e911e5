// What a run says to a chat client, which has only text and errors, and retries the errors.

import { ApiError } from "../../api/errors.ts";
import type { Run, RunEvent } from "../../api/types.ts";
import type { CatalogAgent } from "../../catalog/agent.ts";

const RESTARTED = "[The model started this message again. Disregard its unfinished text above.]";

const FINISH_REASONS: Record<string, string> = {
  max_output_tokens: "length",
  model_refused: "content_filter",
};

export function finishReason({ error }: Run): string {
  return FINISH_REASONS[error?.code ?? ""] ?? "stop";
}

/** The whole answer. `events` is read only if the run failed or was cancelled. */
export async function wholeText(
  agent: CatalogAgent,
  run: Run,
  events: AsyncIterable<RunEvent>,
): Promise<string> {
  let changed = false;
  if (run.status === "failed" || run.status === "cancelled") {
    for await (const event of events) changed ||= asksForChange(agent, event);
  }
  return [agent.output ? "" : run.text, closingText(run, changed)].filter(Boolean).join("\n\n");
}

/** The answer in pieces, then the run. An empty piece says that it can no longer be an error. */
export async function* textPieces(
  agent: CatalogAgent,
  events: AsyncIterable<RunEvent>,
): AsyncGenerator<string, Run> {
  let run!: Run;
  let changed = false;
  let writing = false;
  let gap = "";
  for await (const event of events) {
    if (event.type === "run") run = event.run;
    // Structured output is held back until it is valid: a corrected miss would spoil the JSON.
    else if (event.type === "text" && !agent.output) {
      yield (writing ? "" : gap) + event.delta;
      [writing, gap] = [true, "\n\n"];
    } else if (event.type === "reset" || event.type === "message") {
      if (event.type === "reset" && writing) yield gap + RESTARTED;
      writing = false;
    }
    if (!changed && asksForChange(agent, event)) {
      changed = true;
      yield "";
    }
  }
  const closing = closingText(run, changed);
  if (closing) yield gap + closing;
  return run;
}

/** A tool that the agent does not have counts too: a deploy may have removed it since. */
function asksForChange({ tools }: CatalogAgent, event: RunEvent): boolean {
  const isRead = (name: string): boolean =>
    tools.values().some((tool) => tool.effect === "read" && [tool.alias, tool.name].includes(name));
  return event.type === "message" && !!event.message.toolCalls?.some(({ name }) => !isRead(name));
}

/** Throws only for a failure that is safe to retry. */
function closingText(run: Run, changed: boolean): string {
  const { status, output, error, waitingOn } = run;
  const name = nameOf(run);
  if (status === "completed") return output === undefined ? "" : JSON.stringify(output);
  if (status === "waiting") {
    return `[${name} is waiting for a person or a result, on ${waitingOn.join(", ")}, and will then go on by itself. Do not ask again.]`;
  }
  const ending = error ? `${name} failed: ${error.message}` : `${name} was cancelled.`;
  if (changed) return `[${ending} It may have made changes, so check it before you ask again.]`;
  if (!error) return `[${ending}]`;
  if (finishReason(run) !== "stop") return "";
  throw ApiError.from({ ...error, message: ending });
}

export function nameOf({ runId, sessionId }: Pick<Run, "runId" | "sessionId">): string {
  return `Run ${runId} in session ${sessionId}`;
}
