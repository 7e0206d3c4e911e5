// The state that a job's events add up to.
import type { Run, Usage } from "../api/types.ts";
import type { Origin } from "../calls/ledger.ts";
import {
  applyCallEvent,
  type CallRecord,
  type CallSpec,
  isoTime,
  isWaiting,
  newCall,
} from "../calls/record.ts";
import type {
  Ending,
  Feedback,
  JobEvent,
  JobEvents,
  RunStart,
  Stamped,
  Summary,
  Turn,
} from "./events.ts";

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
  if (first.type === "call.opened") {
    addCall(state, first.call, at);
  } else {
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

/** The call of a job that is a direct call. */
export function onlyCall({ calls }: JobState): CallRecord {
  return calls.values().next().value as CallRecord;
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
