// A job is a run or a direct call. These are its events, which are stored, and the state that they
// add up to. Changing an event's shape changes the stored format: see sessions/format.ts.
import type { Failure, Json, Message, Part, Run, RunStatus, Usage } from "../api.ts";
import type { Origin } from "../calls/ledger.ts";
import {
  applyCallEvent,
  type CallEvent,
  type CallRecord,
  type CallSpec,
  isoTime,
  isWaiting,
  newCall,
} from "../calls/record.ts";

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

export interface RunState extends RunStart {
  steps: Stamped<Turn | Feedback>[];
  summaries: Stamped<Summary>[];
  usage: Usage;
  /** The size of the model's context as it last reported it. */
  contextTokens: number;
  draft: string;
  /** The run has said that it waits, and nothing has happened since. */
  parked: boolean;
  ending?: Stamped<Ending>;
  /** Calls that were `unknown` at the end. The transcript keeps them so, whatever is learnt later. */
  abandoned?: Set<CallRecord>;
}

export interface JobState {
  origin: Origin;
  createdAt: number;
  updatedAt: number;
  calls: Map<string, CallRecord>;
  /** The calls that have not ended. */
  open: Set<CallRecord>;
  run?: RunState;
  recoveries: number;
  /** Recoveries since the last progress. */
  stalls: number;
}

export type RunJob = JobState & { run: RunState };

export function stateOf([first, ...rest]: JobEvents): JobState {
  const { origin, at } = first;
  const state: JobState = {
    origin,
    createdAt: at,
    updatedAt: at,
    calls: new Map(),
    open: new Set(),
    recoveries: 0,
    stalls: 0,
  };
  if (first.type === "call.opened") addCall(state, first.call, at);
  else {
    const { agent, input, history, instructions, steered, toolset, maxTurns } = first;
    const usage = { inputTokens: 0, outputTokens: 0, cachedTokens: 0 };
    state.run = {
      agent,
      input,
      history,
      instructions,
      steered,
      toolset,
      maxTurns,
      steps: [],
      summaries: [],
      usage,
      contextTokens: 0,
      draft: "",
      parked: false,
    };
  }
  for (const event of rest) applyEvent(state, event);
  return state;
}

export function applyEvent(state: JobState, event: Stamped<JobEvent>): void {
  state.updatedAt = event.at;
  if (event.type === "turn" || event.type === "call.ended") state.stalls = 0;
  if (event.type === "recovered") {
    state.recoveries++;
    state.stalls++;
  } else if ("callId" in event) {
    const call = state.calls.get(event.callId) as CallRecord;
    const { phase } = call;
    applyCallEvent(call, event, event.at);
    if (call.phase === "ended") state.open.delete(call);
    if (state.run && call.phase !== phase) state.run.parked = false;
  } else applyRunEvent(state as RunJob, event);
}

function applyRunEvent(state: RunJob, event: Stamped<JobEvent>): void {
  const { run } = state;
  switch (event.type) {
    case "run.instructed":
      run.instructions = event.instructions;
      break;
    case "text":
      run.draft += event.deltas.join("");
      break;
    case "text.reset":
      run.draft = "";
      break;
    case "turn":
      run.steps.push(event);
      run.draft = "";
      run.contextTokens = addUsage(run.usage, event.usage);
      for (const call of event.calls) addCall(state, call, event.at);
      break;
    case "feedback":
      run.steps.push(event);
      break;
    case "summary":
      run.summaries.push(event);
      addUsage(run.usage, event.usage);
      run.contextTokens = 0;
      break;
    case "run.waiting":
      run.parked = true;
      break;
    case "run.ended":
      run.ending = event;
      run.abandoned = new Set(state.open);
      break;
  }
}

function addCall(state: JobState, spec: CallSpec, at: number): void {
  const call = newCall(spec, at);
  state.calls.set(call.callId, call);
  state.open.add(call);
}

/** Returns the tokens that were added. */
export function addUsage(
  total: Usage,
  { inputTokens = 0, outputTokens = 0, cachedTokens = 0 }: Partial<Usage>,
): number {
  total.inputTokens += inputTokens;
  total.outputTokens += outputTokens;
  total.cachedTokens += cachedTokens;
  return inputTokens + outputTokens;
}

export function isRunJob(state: JobState): state is RunJob {
  return state.run !== undefined;
}

/** Nothing more will happen in the run unless someone acts or a deadline passes. */
export function isAtRest({ run }: RunJob): boolean {
  return run.ending !== undefined || run.parked;
}

export function viewRun({ origin, run, open, createdAt }: RunJob): Run {
  const { ending } = run;
  const waitingOn = ending ? [] : [...open].filter(isWaiting).map((call) => call.callId);
  return {
    sessionId: origin.sessionId as string,
    runId: origin.runId as string,
    traceId: origin.trace.traceId,
    agent: run.agent,
    status: ending?.status ?? (waitingOn.length > 0 ? "waiting" : "running"),
    text:
      (ending ? ending.draft : run.draft) ||
      (run.steps.findLast((step) => step.type === "turn")?.text ?? ""),
    output: ending?.output,
    usage: { ...run.usage },
    waitingOn,
    error: ending?.error,
    createdAt: isoTime(createdAt),
  };
}
