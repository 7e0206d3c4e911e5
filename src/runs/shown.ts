import type { Call, Failure } from "../api/types.ts";
import { covers } from "../auth/grants.ts";
import type { Outcome } from "../calls/outcome.ts";
import { showOutcome } from "./history/messages.ts";

/** How much of a run's calls someone may read. */
export interface Sight {
  /** The tools whose results it reads whole: names, or the start of one and `*`. */
  wholeTools: string[];
  /** How much of a result a model is shown. */
  resultChars: number;
}

/** A run's call with no more of its result than the model was shown, unless its tool is read whole. */
export function withinSight<C extends Call>(call: C, { wholeTools, resultChars }: Sight): C {
  const { runId, tool, status, output, outputType, error, outputError } = call;
  const hasResult = status === "error" || output !== undefined || outputError !== undefined;
  if (runId === undefined || !hasResult || wholeTools.some((name) => covers(name, tool))) {
    return call;
  }
  const shown = showOutcome(call as Outcome, resultChars);
  if (outputType === "content") {
    const content = typeof shown === "string" ? [{ type: "text", text: shown }] : shown;
    return { ...call, output: { content } };
  }
  if (output !== undefined) {
    return shown === JSON.stringify(output) ? call : { ...call, output: shown };
  }
  const cut = (failure?: Failure): Failure | undefined =>
    failure && !String(shown).endsWith(failure.message)
      ? { ...failure, message: String(shown) }
      : failure;
  return { ...call, error: cut(error), outputError: cut(outputError) };
}
