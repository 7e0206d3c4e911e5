import { stopEvent } from "../calls/ledger.ts";
import { CANCELLED } from "../calls/outcome.ts";
import type { Ending, JobEvent } from "./events.ts";
import type { RunJob } from "./state.ts";

/** The one commit that ends a run: each open call gets a result, or is left `unknown`. */
export function endingEvents({ run, open }: RunJob, ending: Ending): JobEvent[] {
  if (run.ending) return [];
  const calls = [...open].filter((call) => call.phase !== "unknown");
  return [
    ...calls.map((call) => stopEvent(call, ending.error ?? CANCELLED)),
    { type: "run.ended", ...ending, draft: run.draft || undefined },
  ];
}

export function failure(code: string, message: string): Ending {
  return { status: "failed", error: { code, message } };
}
