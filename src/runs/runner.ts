import type { Ledger } from "../calls/ledger.ts";
import type { CatalogAgent, ToolContract } from "../catalog/catalog-agent.ts";
import type { Models } from "../models/provider.ts";
import type { Env } from "../util/env.ts";
import type { JobEvent } from "./events.ts";
import type { RunJob } from "./state.ts";
import type { Window } from "./window.ts";

/** All that the agent loop knows of the world. */
export interface Runner extends Ledger {
  state: RunJob;
  env: Env;
  models: Models;
  /** Absent if a deploy has removed the agent. */
  agent: CatalogAgent | undefined;
  /** Fires when the run is cancelled. */
  signal: AbortSignal;
  append(...events: JobEvent[]): void;
  /** Passes text to listeners. It is stored with the next `append`. */
  say(delta: string): void;
  /** The tool contracts that the run began with. */
  contracts(): ToolContract[];
  window(): Window;
  newCallId(): string;
}
