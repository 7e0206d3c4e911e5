// What becomes of a message that is sent to a session: a run that starts, a run that waits for its
// turn, or more input for the run under way.

import { ApiError } from "../../api/errors.ts";
import type { RunRequest } from "../../api/types.ts";
import { answerEvents } from "../../calls/decide.ts";
import type { Slice } from "../../calls/job.ts";
import type { CallEvent, CallRecord, Origin } from "../../calls/state.ts";
import { NO_TOOLS } from "../../catalog/agent.ts";
import { partsOf, textOf } from "../../models/parts.ts";
import { stillDeploying } from "../../objects/rpc.ts";
import { type RunStart, type RunState, viewRun } from "../../runs/state.ts";
import { sha256 } from "../../util/hash.ts";
import { canonicalJson } from "../../util/json.ts";
import type { Awaitable } from "../../util/time.ts";
import { weigh } from "../../util/weigh.ts";
import { renewTrustFrom } from "../accounts/trust.ts";
import {
  findRoute,
  isOpenQuestion,
  passOn,
  type Reply,
  routeOf,
  waitsForChild,
} from "../children/questions.ts";
import type { LiveJob } from "../jobs/job.ts";
import { type FirstEvent, runKey } from "../jobs/state.ts";
import type { Log } from "../log.ts";
import { QUEUE_ENTRY } from "../storage/agenda.ts";
import { JOB_RANGES } from "../storage/store.ts";
import { keepToolset } from "../toolsets.ts";

/** Of queued runs, and of steered messages. */
const MAX_UNANSWERED = 20;

/** A run is in memory whole, so it cannot be steered for ever. */
const MAX_RUN_BYTES = 16_000_000;

export interface StartRequest
  extends Pick<
      RunStart,
      "agent" | "input" | "history" | "instructions" | "extraInstructions" | "showsReasoning"
    >,
    Pick<RunRequest, "maxTurns" | "ifBusy"> {
  origin: Origin & { runId: string };
  withoutTools?: boolean;
}

export type RunWork<T> = (job: LiveJob<RunState>) => Awaitable<T>;

/** A message as an answer. With none of these, no question turned out to be open. */
interface Answer {
  /** The run's own question, and what ends it. */
  own?: { call: CallRecord; events: CallEvent[] };
  /** It was sent to the question of an agent under the run, and that agent was given `passedOn`. */
  wasRouted?: true;
  passedOn?: string;
}

/** Hands `work` the run that answers the request. A repeated `runId` adds nothing. */
export function start<T>(
  log: Log,
  request: StartRequest,
  work: RunWork<T>,
  answer?: Answer,
): Promise<T> {
  const { ifBusy, origin } = request;
  renewTrustFrom(log, origin);
  const earlier = log.store.getKey(runKey(origin.runId));
  if (earlier !== undefined) {
    return log.use<RunState, T>(earlier, (job) => {
      const first = job.state.steering.fingerprints.get(origin.runId) ?? fingerprintOf(job.state);
      if (first === fingerprintOf(request)) return work(job);
      const message = "This runId or idempotency key was used with another agent or input.";
      throw new ApiError("idempotency_conflict", message);
    });
  }
  const reply = ifBusy === "steer" ? replyOf(request) : undefined;
  const route = reply && routeOf(log, reply);
  if (route && !answer?.wasRouted) {
    return passOn(log.env, route, reply).then((passedOn) =>
      start(log, request, work, { wasRouted: true, passedOn }),
    );
  }
  // Its run may have ended since. Only a message that said more than its answer is then news.
  if (route && answer?.passedOn !== undefined && isOnlyText(request)) {
    return log.use<RunState, T>(route.job, (job) => {
      steer(log, job, request, answer);
      return work(job);
    });
  }
  const active = activeRun(log);
  if (!active) return create(log, request, work);
  if (ifBusy === "queue") {
    if (hasRoomToQueue(log)) return create(log, request, work, true);
    throw full(`The session has ${MAX_UNANSWERED} queued runs. Wait for one, or cancel one.`);
  }
  if (!reply) {
    throw sessionBusy(active, 'Wait for it to end, cancel it, or send ifBusy: "queue" or "steer".');
  }
  return log.use<RunState, T>(log.queue.current(), async (job) => {
    const mayAsk = job.state.open
      .values()
      .some((call) => isOpenQuestion(call) || waitsForChild(call));
    if (mayAsk && !answer && job.state.agent === request.agent) {
      // Anything may happen during the wait, so all is decided again after it.
      return start(log, request, work, await asAnswer(log, job, reply));
    }
    steer(log, job, request, answer);
    return work(job);
  });
}

async function asAnswer(log: Log, job: LiveJob<RunState>, reply: Reply): Promise<Answer> {
  const call = job.state.open.values().find(isOpenQuestion);
  if (!call) return findRoute(log, job, reply).then(() => ({}));
  return {
    own: { call, events: await answerEvents(job, call, reply.origin.owner.id, reply.text) },
  };
}

function replyOf(request: StartRequest): Reply {
  const { origin, input } = request;
  return { id: sha256(origin.runId + fingerprintOf(request)), origin, text: textOf(input) };
}

function isOnlyText({ input }: StartRequest): boolean {
  return partsOf(input).every(({ type }) => type === "text");
}

/** The run that has the session's turn and has not ended. */
export function activeRun(log: Log): RunState | undefined {
  const { queue, agenda } = log;
  const number = queue.current();
  const mayBeActive = number !== undefined && (agenda.entry(number) ?? agenda.entry(QUEUE_ENTRY));
  const run = mayBeActive ? (log.current(number) as RunState) : undefined;
  return run?.ending ? undefined : run;
}

export function hasRoomToQueue({ queue }: Log): boolean {
  return queue.queued().length < MAX_UNANSWERED;
}

export function sessionBusy(active: RunState, advice: string): ApiError {
  const { runId, status } = viewRun(active);
  const message = `The session's run ${runId} is ${status}. ${advice}`;
  return new ApiError("session_busy", message, { runId });
}

/** The alarm begins a queued run, so that each has a slice of its own and its owner is checked. */
export function beginQueued(log: Log, slice: Slice): Promise<void> {
  return log.use<RunState, void>(log.queue.current(), (job) => {
    if (job.state.isQueued && !job.state.ending) {
      job.demandRoomToStay();
      job.beginSlice(slice);
      job.append({ type: "run.began" });
    }
    log.store.commit(() => log.agenda.remove(QUEUE_ENTRY));
  });
}

/** Resolves when the run is no longer queued, or the one ahead waits, which may be for days. */
export async function whileQueueMoves(log: Log, job: LiveJob<RunState>): Promise<void> {
  const { state } = job;
  const isHeldUp = (): boolean => (log.peek(log.queue.current() ?? 0) as RunState)?.isWaiting;
  while (state.isQueued && !state.ending && !isHeldUp()) {
    // A fault in storage may have taken this copy of the job out of memory.
    if (log.peek(job.number) !== state) return;
    await Promise.race([job.changed(), log.nextStop()]);
  }
}

function create<T>(log: Log, request: StartRequest, work: RunWork<T>, isQueued?: true): Promise<T> {
  const { store, runtime, conversation } = log;
  const { origin, input, history, instructions } = request;
  const agent = runtime.catalog.agents.get(request.agent);
  if (!agent) throw stillDeploying();
  const { definition } = agent;
  const toolset = request.withoutTools ? NO_TOOLS : agent.toolset();
  const own = typeof definition.instructions === "string" ? definition.instructions : undefined;
  const first: FirstEvent = {
    type: "run.started",
    origin,
    key: runKey(origin.runId),
    agent: agent.name,
    input,
    history,
    instructions: instructions ?? own,
    extraInstructions: request.extraInstructions,
    showsReasoning: request.showsReasoning,
    steered: instructions === undefined ? undefined : true,
    toolset: toolset.id,
    search: toolset.search,
    maxTurns: maxTurnsOf(log, request),
    isQueued,
  };
  // Checking the grants of whoever wrote the instructions needs the contracts at hand.
  const alongside = (): void =>
    first.steered ? conversation.saveToolset(toolset) : keepToolset(log, toolset);
  return log.create({ number: store.nextJob(JOB_RANGES.runs), first, alongside }, work);
}

function steer(
  log: Log,
  job: LiveJob<RunState>,
  request: StartRequest,
  { own, passedOn }: Answer = {},
): void {
  const { state } = job;
  const orQueue = 'Send ifBusy: "queue" for a run of its own.';
  if (state.agent !== request.agent) {
    throw sessionBusy(state, `Its agent is "${state.agent}", not "${request.agent}". ${orQueue}`);
  }
  if (state.steering.unanswered >= MAX_UNANSWERED) {
    throw full(`The run has ${MAX_UNANSWERED} unanswered messages. Wait for its answer.`);
  }
  if (weigh(job.events) > MAX_RUN_BYTES) throw full(`The run is too long to take more. ${orQueue}`);
  job.demandRoomToStay();
  job.beginSlice();
  const answering = own && isOpenQuestion(own.call) ? own.events : [];
  const isAnswer = answering.length > 0 || passedOn !== undefined;
  // An answer also joins the history whole if it has an image or a file, or if another call, which
  // may wait for days, would keep the model from replying to it.
  const holdsUp = (call: CallRecord): boolean =>
    !state.steering.standIns.has(call) && !(own ? isOpenQuestion(call) : waitsForChild(call));
  const isAllSaid =
    isAnswer && isOnlyText(request) && (!!state.ending || !state.open.values().some(holdsUp));
  job.append(...answering, {
    type: "run.steered",
    messageId: request.origin.runId,
    fingerprint: fingerprintOf(request),
    input: isAllSaid ? undefined : request.input,
    passedOn,
    maxTurns: maxTurnsOf(log, request),
  });
}

function maxTurnsOf({ runtime: { catalog, limits } }: Log, request: StartRequest): number {
  return (
    request.maxTurns ?? catalog.agents.get(request.agent)?.definition.maxTurns ?? limits.maxTurns
  );
}

function fingerprintOf({
  agent,
  input,
  history,
}: Pick<RunStart, "agent" | "input" | "history">): string {
  return sha256(canonicalJson([agent, input, history ?? []]));
}

function full(message: string): ApiError {
  return new ApiError("queue_full", message);
}
