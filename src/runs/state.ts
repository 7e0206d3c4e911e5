// A run: its events, which are stored, and the state that they add up to. Changing an event's shape
// changes the stored format.

import type { Failure, Json, Message, Part, Run, RunStatus, Usage } from "../api/types.ts";
import { addCall, type JobState, newJobState, updateCall } from "../calls/job.ts";
import {
  type CallEvent,
  type CallRecord,
  type CallSpec,
  isWaiting,
  type Origin,
  type Stamped,
  stopEvent,
} from "../calls/state.ts";
import { CANCELLED } from "../calls/user-code.ts";
import { stopCalls } from "../calls/waiting.ts";
import { isoTime } from "../util/time.ts";
import { weigh } from "../util/weigh.ts";
import { type Briefing, Steering, type SteeringEvent } from "./steering.ts";

const SMALL_INPUT_BYTES = 32 * 1024;

/** A message's place in a session: the job of its run, and its index in that run's messages. */
export type Position = [job: number, index: number];

export interface RunStart {
  agent: string;
  input: string | Part[];
  /** Earlier messages that the caller supplied. */
  history?: Message[];
  /** Absent until the agent's `instructions` function has answered. */
  instructions?: string;
  /** What the caller added to them, such as a chat page's system message. */
  extraInstructions?: string;
  /** The caller replaced the instructions, and so needs the grants of the agent's tools. */
  steered?: boolean;
  /** The ID of the tool contracts that the run keeps across deploys. */
  toolset: string;
  /** Those are only the tools that it keeps in view. It finds the agent's others by search. */
  search?: true;
  maxTurns: number;
  /** The model's reasoning is stored, and is among the run's events. */
  showsReasoning?: boolean;
  /** It must wait for its turn. In a run's state, this holds until `run.began`. */
  isQueued?: boolean;
}

/** One request to a model. */
export interface ModelWork {
  model: string;
  startedAt: number;
  usage: Partial<Usage>;
  /** At the prices of its time. Absent if the model had none. */
  usd?: number;
  warnings?: Failure[];
}

/** A request that gave neither a turn nor a summary. It is stored for its tokens and its span. */
export interface Attempt extends ModelWork {
  type: "attempt";
  /** Absent if it did its job, which was one piece of a summary. */
  error?: string;
}

export interface Turn extends ModelWork {
  type: "turn";
  text: string;
  /** `wrapped` says that the model made the call through `callTool`. */
  calls: (CallSpec & { name: string; providerId?: string; wrapped?: true })[];
  stopped?: "length" | "refusal";
  replay?: Json;
  unmarked?: boolean;
}

/** Tells the model that its answer was malformed. */
export interface Feedback {
  type: "feedback";
  text: string;
}

export interface Summary extends ModelWork {
  type: "summary";
  text: string;
  /** The first message that the summary does not cover. */
  until: Position;
  /** The fallback model that needed it. The agent's other models still see the messages. */
  onlyFor?: string;
}

export interface Ending {
  status: Exclude<RunStatus, "queued" | "running" | "waiting">;
  output?: unknown;
  error?: Failure;
  /** What the model had written of a message that it never finished. */
  draft?: string;
}

export type RunStarted = { type: "run.started"; origin: Origin } & RunStart;

/** What can follow `run.started`. Callers see other events: `feed.ts` makes theirs from these. */
export type StoredRunEvent =
  | CallEvent
  | Turn
  | Feedback
  | Summary
  | Attempt
  | SteeringEvent
  /** A queued run's turn has come. */
  | { type: "run.began" }
  | { type: "run.instructed"; instructions: string }
  /** The tools that the agent's `toolFilter` let through. */
  | { type: "run.filtered"; tools: string[] }
  | { type: "text"; deltas: string[] }
  /** Stands for a `text` with which the next event, a turn, ends. See `deltas.ts`. */
  | { type: "text.lengths"; lengths: number[] }
  | { type: "reasoning"; text: string }
  /** `skip` passes over event numbers that listeners may have seen for text that a crash lost. */
  | { type: "text.reset"; skip?: number }
  | { type: "run.waiting" }
  | ({ type: "run.ended" } & Ending)
  /** The run, which has ended and changed nothing, is no longer part of the conversation. */
  | { type: "run.retracted" }
  /** The job was taken up again after a crash. A direct call's job has this event too. */
  | { type: "recovered" }
  /** `onEvent` has heard of the first `count` events of the job, which may be a direct call. */
  | { type: "events.sent"; count: number };

export type StoredRun = [Stamped<RunStarted>, ...Stamped<StoredRunEvent>[]];

export interface RunState extends Omit<JobState, "agent">, RunStart {
  steps: Stamped<Turn | Feedback | Briefing>[];
  steering: Steering;
  /** Absent unless a `toolFilter` has answered. */
  allowedTools?: Set<string>;
  summaries: Stamped<Summary>[];
  attempts: Stamped<Attempt>[];
  usage: Usage;
  /** By message, since each turn may give the same one. */
  warnings: Map<string, Failure>;
  /** The size of the model's context as it last reported it. */
  contextTokens: number;
  /** The text so far of the message that the model is writing. */
  draft: string;
  /** The last thing that happened is `run.waiting`. */
  isWaiting: boolean;
  ending?: Stamped<Ending>;
  isRetracted?: true;
  /** Calls that still waited at the end. The transcript keeps them so, whatever is learnt later. */
  leftOpen?: Set<CallRecord>;
  /** What the model had not been told at the end. */
  lastNews?: Stamped<Briefing>;
}

export function isRun(state: JobState): state is RunState {
  return state.agent !== undefined;
}

export function runStateOf([first, ...rest]: StoredRun): RunState {
  const { origin, at, agent, input, history, instructions, steered, toolset, maxTurns } = first;
  const run: RunState = {
    ...newJobState(origin, at),
    agent,
    input,
    history,
    instructions,
    extraInstructions: first.extraInstructions,
    steered,
    toolset,
    search: first.search,
    maxTurns,
    showsReasoning: first.showsReasoning,
    isQueued: first.isQueued,
    steps: [],
    steering: new Steering(maxTurns),
    summaries: [],
    attempts: [],
    warnings: new Map(),
    usage: { inputTokens: 0, outputTokens: 0, cachedTokens: 0 },
    contextTokens: 0,
    draft: "",
    isWaiting: false,
  };
  for (const event of rest) applyRunEvent(run, event);
  return run;
}

export function applyRunEvent(run: RunState, event: Stamped<StoredRunEvent>): void {
  run.updatedAt = event.at;
  if ("callId" in event && updateCall(run, event)) run.isWaiting = false;
  switch (event.type) {
    case "run.began":
      run.isQueued = false;
      break;
    case "run.steered":
      run.steering.receive(event);
      run.isWaiting = false;
      break;
    case "run.briefed":
      run.steps.push({ ...run.steering.brief(run.open), at: event.at });
      break;
    case "run.answered":
      run.steering.answer(event.error);
      break;
    case "call.used":
      addWork(run, event);
      break;
    case "run.instructed":
      run.instructions = event.instructions;
      break;
    case "run.filtered":
      run.allowedTools = new Set(event.tools);
      break;
    case "text":
      run.draft += event.deltas.join("");
      break;
    case "text.reset":
      run.draft = "";
      break;
    case "turn":
      run.steps.push(event);
      run.steering.turns++;
      run.draft = "";
      run.contextTokens = addWork(run, event);
      for (const call of event.calls) addCall(run, call, event.at);
      break;
    case "feedback":
      run.steps.push(event);
      break;
    case "summary":
      run.summaries.push(event);
      addWork(run, event);
      if (!event.onlyFor) run.contextTokens = 0;
      break;
    case "attempt":
      run.attempts.push(event);
      addWork(run, event);
      break;
    case "run.waiting":
      run.isWaiting = true;
      run.steering.rest();
      break;
    case "run.retracted":
      run.isRetracted = true;
      break;
    case "run.ended":
      run.ending = event;
      run.leftOpen = new Set(run.open);
      // The next run's model must still be told it, and the transcript must have every message.
      if (run.steering.hasMore) run.lastNews = { ...run.steering.brief([]), at: event.at };
      break;
  }
}

/** Returns the tokens that were added. */
function addWork(
  { usage: total, warnings }: RunState,
  work: Pick<ModelWork, "usage" | "warnings">,
): number {
  const { inputTokens = 0, outputTokens = 0, cachedTokens = 0 } = work.usage;
  for (const warning of work.warnings ?? []) warnings.set(warning.message, warning);
  total.inputTokens += inputTokens;
  total.outputTokens += outputTokens;
  total.cachedTokens += cachedTokens;
  return inputTokens + outputTokens;
}

/** Nothing more will happen in the run unless someone acts, a deadline passes or its turn comes. */
export function isAtRest(run: RunState): boolean {
  return run.ending !== undefined || run.isWaiting || run.isQueued === true;
}

/** The one commit that ends a run: each open call gets a result, or goes on waiting. */
export function endingEvents(run: RunState, ending: Ending): StoredRunEvent[] {
  if (run.ending) return [];
  return [
    ...stopCalls(run, ending.error ?? CANCELLED),
    { type: "run.ended", ...ending, draft: run.draft || undefined },
  ];
}

/**
 * The model has answered, or failed to. The run ends so, unless there is more to tell the model.
 * The calls in `lost` are given up in either case.
 */
export function closingEvents(
  run: RunState,
  ending: Ending,
  lost: CallRecord[] = [],
): StoredRunEvent[] {
  const { steering, draft } = run;
  const isHopeless = ending.error?.code === "binding_changed" || steering.isAnswered;
  if (run.ending || isHopeless || !steering.hasMore) return endingEvents(run, ending);
  return [
    ...lost.map((call) => stopEvent(call, ending.error ?? CANCELLED)),
    ...(draft ? [{ type: "text.reset" } as const] : []),
    { type: "run.answered", error: ending.error },
  ];
}

/** The summaries that the run in `job` leaves. If it was retracted, none that tells of itself. */
export function summariesOf(job: number, { summaries, isRetracted }: RunState): Summary[] {
  return isRetracted ? summaries.filter(({ until }) => until[0] < job) : summaries;
}

/** An input is repeated in lists and events only if it is small. */
export function ifSmall(input: RunStart["input"] | undefined): RunStart["input"] | undefined {
  return input !== undefined && weigh(input) <= SMALL_INPUT_BYTES ? input : undefined;
}

function statusOfRun({ ending, isQueued, open, steering }: RunState): RunStatus {
  if (ending) return ending.status;
  if (isQueued) return "queued";
  return open.values().some(isWaiting) && steering.mustWait(open) ? "waiting" : "running";
}

export function viewRun(run: RunState): Run {
  const { origin, open, createdAt, ending } = run;
  const status = statusOfRun(run);
  const waitingOn = ending ? [] : [...open].filter(isWaiting).map((call) => call.callId);
  return {
    sessionId: origin.sessionId as string,
    runId: origin.runId as string,
    traceId: origin.trace.traceId,
    agent: run.agent,
    status,
    input: status === "queued" ? ifSmall(run.input) : undefined,
    text:
      (ending ? ending.draft : run.draft) ||
      (run.steps.findLast((step) => step.type === "turn")?.text ?? ""),
    output: ending?.output,
    usage: { ...run.usage },
    parentCallId: origin.parent?.callId,
    waitingOn,
    warnings: run.warnings.size > 0 ? [...run.warnings.values()] : undefined,
    error: status === "waiting" ? run.steering.error : ending?.error,
    retracted: run.isRetracted,
    createdAt: isoTime(createdAt),
  };
}
