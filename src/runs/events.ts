// A job is a run or a direct call. These are its events, which are stored. Changing an event's shape
// changes the stored format: see sessions/format.ts.
import type { Failure, Json, Message, Part, RunStatus, Usage } from "../api/types.ts";
import type { Origin } from "../calls/ledger.ts";
import type { CallEvent, CallSpec } from "../calls/record.ts";

/** A message's place in a session: the job of its run, and its index in that run's messages. */
export type Position = [job: number, index: number];

export interface RunStart {
  agent: string;
  input: string | Part[];
  /** Earlier messages that the caller supplied. */
  history?: Message[];
  /** Absent until the agent's `instructions` function has answered. */
  instructions?: string;
  /** The caller wrote the instructions, and so needs the grants of the tools. */
  steered?: boolean;
  /** The ID of the tool contracts that the run keeps across deploys. */
  toolset: string;
  maxTurns: number;
}

interface ModelWork {
  model: string;
  startedAt: number;
  usage: Partial<Usage>;
}

export interface Turn extends ModelWork {
  type: "turn";
  text: string;
  calls: (CallSpec & { name: string; providerId?: string })[];
  stopped?: "length" | "refusal";
  replay?: Json;
  unmarked?: boolean;
}

export interface Feedback {
  type: "feedback";
  text: string;
}

export interface Summary extends ModelWork {
  type: "summary";
  text: string;
  /** The first message that the summary does not cover. */
  until: Position;
}

export interface Ending {
  status: Exclude<RunStatus, "running" | "waiting">;
  output?: unknown;
  error?: Failure;
  /** What the model had written of a message that it never finished. */
  draft?: string;
}

export type FirstEvent = { origin: Origin; key: string } & (
  | { type: "call.opened"; call: CallSpec; fingerprint: string; repeatKey?: string }
  | ({ type: "run.started" } & RunStart)
);

export type JobEvent =
  | CallEvent
  | Turn
  | Feedback
  | Summary
  | { type: "run.instructed"; instructions: string }
  | { type: "text"; deltas: string[] }
  /** `skip` passes over event numbers that listeners may have seen for text that a crash lost. */
  | { type: "text.reset"; skip?: number }
  | { type: "run.waiting" }
  | ({ type: "run.ended" } & Ending)
  | { type: "recovered" };

export type Stamped<Event> = Event & { at: number };
export type JobEvents = [Stamped<FirstEvent>, ...Stamped<JobEvent>[]];
