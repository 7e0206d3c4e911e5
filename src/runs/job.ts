import type { CallRuntime } from "../calls/invocation.ts";
import type { ClaimingJob } from "../calls/repeats.ts";
import type { ToolContract } from "../catalog/agent.ts";
import type { Models } from "../models/provider.ts";
import type { Window } from "./history/window.ts";
import type { Spending } from "./spending.ts";
import type { RunState, StoredRunEvent } from "./state.ts";

/** All that the agent loop knows of the world. `sessions/jobs/job.ts` has the class behind it. */
export interface RunJob extends ClaimingJob {
  readonly state: RunState;
  readonly runtime: CallRuntime & Spending & { models: Models };
  append(...events: StoredRunEvent[]): void;
  /** Passes more of the model's text to listeners. It is stored with the next `append`. */
  streamText(delta: string): void;
  /** The tool contracts that the run began with. */
  contracts(): ToolContract[];
  /** What the model sees of the session, this run included. */
  window(): Window;
  newCallId(): string;
}
