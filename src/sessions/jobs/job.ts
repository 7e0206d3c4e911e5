// A job in memory. It owns its events and their state, and does the work that the state calls for.
// docs/architecture.md has a diagram of its life.

import type { Progress } from "../../api/types.ts";
import { advanceCalls, dueAt } from "../../calls/advance.ts";
import { type Job, type JobState, progressEvents, Slice } from "../../calls/job.ts";
import { type ClaimingJob, type Claims, renewClaims } from "../../calls/repeats.ts";
import type { CallRecord, Stamped, Work } from "../../calls/state.ts";
import type { ToolContract } from "../../catalog/agent.ts";
import { toolsToInstruct } from "../../catalog/ask-user.ts";
import { newCallId } from "../../objects/addresses.ts";
import { busy, Hold, isBusy, SMALL, takeRoom } from "../../room/room.ts";
import { whileRead } from "../../room/streams.ts";
import { type Listener, streamEvents } from "../../runs/feed.ts";
import type { Window } from "../../runs/history/window.ts";
import { advanceRun } from "../../runs/loop.ts";
import { allowedOf } from "../../runs/setup.ts";
import { isAtRest, isRun, type RunState, type StoredRun } from "../../runs/state.ts";
import { runSpan, traced } from "../../telemetry/spans.ts";
import type { Env } from "../../util/env.ts";
import { SerialTask } from "../../util/serial-task.ts";
import { type Awaitable, nextTryAt } from "../../util/time.ts";
import { weigh } from "../../util/weigh.ts";
import { trustedUntil } from "../accounts/trust.ts";
import { JOB_RANGES } from "../storage/store.ts";
import { findToolset } from "../toolsets.ts";
import { JobEntry } from "./entry.ts";
import { logEvent, logFault } from "./log-lines.ts";
import { Outbox } from "./outbox.ts";
import { type PlaceInSession, REPORT_EVERY_MS } from "./report.ts";
import { JobRows } from "./rows.ts";
import type { Runtime, Shared } from "./shared.ts";
import {
  applyEvent,
  hasWorkLeft,
  isCheapToLose,
  type JobEvent,
  type JobEvents,
  MAX_UNSTORED_DELTAS,
  onlyCall,
  recoveryEvents,
  stateOf,
} from "./state.ts";

/** Each write to each listener costs CPU, so text that comes faster than this goes out together. */
const TEXT_PAUSE_MS = 30;

/** A crowd gets text less often, or writing to it would leave no time to read the model's answer. */
const PAUSE_PER_LISTENER_MS = 1;

/** A run that is over sooner than this is sent to the directory only once, when it ends. */
const LIST_RUNNING_AFTER_MS = 500;

/** What a job takes in memory apart from its events, and a piece of text apart from its letters. */
const JOB_BYTES = 24 * 1024;
const DELTA_BYTES = 64;

const LEFT_MEMORY = new Error("A job was used after it had left memory.");

export class LiveJob<State extends JobState = JobState> implements ClaimingJob {
  readonly number: number;
  readonly state: State;
  readonly env: Env;
  readonly runtime: Runtime;
  readonly claims: Claims;
  readonly doneUntil: number;
  readonly #shared: Shared;
  readonly #events: JobEvents;
  readonly #work: SerialTask;
  readonly #outbox: Outbox;
  readonly #cancel = new AbortController();
  #slice = new Slice();
  /** The answer of `recheckOwner`, which holds for one slice. */
  #owner: ReturnType<Job["recheckOwner"]> | undefined;
  #contracts: ToolContract[] | undefined;
  readonly #rows: JobRows;
  readonly #entry: JobEntry;
  readonly #room: Hold;
  /** The last of `#events`, which go into the next row: text, and those that could be put off. */
  #unstored: Stamped<JobEvent>[] = [];
  /** How many streams have followed this copy of the job. */
  #followers = 0;
  #isTextPaused = false;
  #change: PromiseWithResolvers<void> | undefined;
  #onProgress: ((update: Progress) => void) | undefined;
  /** Requests and late results that are inside `use`. */
  #users = 0;
  /** Set when this copy leaves memory, for whatever reason. Appending to it then throws this. */
  #closedWith: unknown;

  /**
   * Throws `busy` if there is no room for a job that is `toWork`, or a run that would go on. Any
   * other is loaded whatever its size, since a job that has the room may be waiting to look at it.
   */
  constructor(
    shared: Shared,
    number: number,
    events: JobEvents,
    { toWork, dueAt }: { toWork: boolean; dueAt?: number },
  ) {
    this.doneUntil = Math.min((dueAt ?? Infinity) - 1, Date.now());
    this.number = number;
    this.state = stateOf(events) as State;
    const bytes = JOB_BYTES + weigh(events);
    const mustFit = toWork || (isRun(this.state) && hasWorkLeft(this.state));
    this.#room = mustFit ? takeRoom("job", bytes) : new Hold("job", bytes);
    this.env = shared.env;
    this.runtime = shared.runtime;
    this.claims = shared.claimsFor(this.state.origin);
    this.#shared = shared;
    this.#events = events;
    this.#rows = new JobRows(shared, number, events[0], this.#room);
    this.#entry = new JobEntry(shared, number);
    this.#work = new SerialTask(
      () => this.#advance(),
      (error) => (error ? this.#fail(error) : this.#park()),
    );
    this.#outbox = new Outbox(this, shared.ctx, (error) => {
      if (error && !isBusy(error)) logFault(this, error);
      this.#park();
    });
    // A job that is busy, or has a delivery to try again, is on the agenda with a time.
    if (dueAt === Infinity) this.#outbox.startEmpty();
  }

  // Starting and waking

  /** Stores a new job's first event, in one commit with `alongside`, and starts its work. */
  start(alongside?: () => void): void {
    const [first] = this.#events;
    this.#failOnError(() =>
      this.#entry.commit(() => {
        this.#rows.begin();
        alongside?.();
      }),
    );
    // The request that began the job has only just been checked.
    this.#owner = Promise.resolve(first.origin.owner);
    this.#outbox.startEmpty();
    this.#work.start(this.#shared.ctx);
  }

  /** Goes on after a crash. */
  recover(): void {
    this.#failOnError(() => this.append(...recoveryEvents(this.state, this.#events)));
    this.#outbox.send();
  }

  /** The alarm says that the job is due. If this throws, the job is unharmed. */
  wake(slice: Slice): void {
    const { recoveryMs } = this.runtime.limits;
    const isUnfinished = hasWorkLeft(this.state);
    // Work is given up after too many crashes. Deliveries never are, so their watchdog backs off.
    this.#entry.watchAgain(
      isUnfinished ? Date.now() + recoveryMs : nextTryAt(this.state.updatedAt, recoveryMs),
    );
    if (this.#work.isActive && isUnfinished) return;
    this.beginSlice(slice);
    this.#work.start(this.#shared.ctx);
    this.#outbox.send();
  }

  /** After a deploy: renews its claims, and wakes it if new code, such as a `reconcile`, is due sooner. */
  async revisit(): Promise<void> {
    await renewClaims(this);
    const scheduled = this.#shared.agenda.entry(this.number)?.due ?? Infinity;
    if (!this.isActive && this.#workDueAt() < scheduled) this.wake(new Slice());
  }

  /** A new request or alarm carries the job on, so its owner is checked again too. */
  beginSlice(slice = new Slice()): void {
    this.#slice = slice;
    this.#owner = undefined;
  }

  /** Keeps the job in memory while `work` runs. `Log` hands a job out in no other way. */
  async use<T>(work: (job: this) => Awaitable<T>): Promise<T> {
    this.#users++;
    try {
      return await work(this);
    } finally {
      this.#users--;
      this.#leaveIfIdle();
    }
  }

  // Events

  get events(): Readonly<JobEvents> {
    return this.#events;
  }

  append(...events: JobEvent[]): void {
    if (events.length === 0) return;
    const at = Date.now();
    const stamped = events.map((event) => ({ ...event, at }));
    if (this.#canPutOff(stamped)) this.#unstored.push(...stamped);
    else this.#write(stamped);
    for (const event of stamped) {
      this.#events.push(event);
      applyEvent(this.state, event);
    }
    for (const event of stamped) logEvent(this.state, event);
    if (events.some(({ type }) => type === (isRun(this.state) ? "run.ended" : "call.cancelled")))
      this.#cancel.abort();
    this.#outbox.send(events);
    this.#work.start(this.#shared.ctx);
    this.#notify();
  }

  #write(events: Stamped<JobEvent>[]): void {
    if (this.#closedWith) throw this.#closedWith;
    this.#entry.commit(() => this.#rows.append([...this.#unstored, ...events]));
    this.#unstored = [];
  }

  /** Nobody may hear of an event that a crash could still take back. */
  #canPutOff(events: Stamped<JobEvent>[]): boolean {
    const isHeard =
      this.#followers > 0 || this.#shared.journal.isKept || this.runtime.hooks.onEvent;
    if (isHeard || this.#closedWith || !this.#entry.isBusy) return false;
    return events.every((event) => isCheapToLose(this.state, event, this.runtime.limits));
  }

  storePutOff(): void {
    if (this.#unstored.some(({ type }) => type !== "text")) this.#write([]);
  }

  flush(): Promise<void> {
    return this.#shared.ctx.storage.sync();
  }

  changed(): Promise<void> {
    this.#change ??= Promise.withResolvers();
    return this.#change.promise;
  }

  /** Resolves when `isDone` holds, or after `ms`. Rejects if this copy of the job dies first. */
  async until(isDone: () => boolean, ms?: number): Promise<void> {
    let isLate = false;
    const giveUp = (): void => {
      isLate = true;
      this.#notify();
    };
    const timer = ms === undefined ? undefined : setTimeout(giveUp, ms);
    try {
      while (!isDone() && !isLate) {
        if (this.#closedWith) throw this.#closedWith;
        await this.changed();
      }
    } finally {
      clearTimeout(timer);
    }
  }

  #notify(): void {
    this.#change?.resolve();
    this.#change = undefined;
  }

  // What the pipeline and the agent loop ask of it: see `Job` and `RunJob`

  async #advance(): Promise<void> {
    if (!isRun(this.state)) return advanceCalls(this);
    const job = this as LiveJob as LiveJob<RunState>;
    if (job.state.ending) return advanceRun(job);
    const { agent, toolset, origin } = job.state;
    const current = this.runtime.catalog.agents.get(agent)?.toolset();
    this.#contracts ??=
      current?.id === toolset ? current.contracts : await findToolset(this.#shared, toolset);
    if (isAtRest(job.state)) return advanceRun(job);
    const { sessionId, runId = "", trace } = origin;
    const sendNews = (): void => {
      this.#outbox.send();
      timer = setTimeout(sendNews, REPORT_EVERY_MS);
    };
    let timer = setTimeout(sendNews, LIST_RUNNING_AFTER_MS);
    const span = runSpan(agent, sessionId, runId);
    await traced(span, trace, () => advanceRun(job)).finally(() => clearTimeout(timer));
  }

  get slice(): Slice {
    return this.#slice;
  }

  get signal(): AbortSignal {
    return this.#cancel.signal;
  }

  recheckOwner(): ReturnType<Job["recheckOwner"]> {
    const { state, runtime } = this;
    this.#owner ??= runtime
      .recheckOwner(state.origin.owner, this.grantsNeeded(), this.env)
      .catch((error: unknown) => {
        logFault(this, error);
        this.#slice = new Slice(nextTryAt(state.updatedAt, runtime.limits.retryDelayMs * 4));
        this.#notify();
        return "later" as const;
      });
    return this.#owner;
  }

  trustedUntil(): number {
    const { state, runtime } = this;
    if (runtime.canRecheck(state.origin.owner)) return Infinity;
    return trustedUntil(this.#shared.store, state, (grants) =>
      runtime.suffice(grants, this.grantsNeeded()),
    );
  }

  grantsNeeded(): Work {
    const { state } = this;
    if (state.origin.parent) return state.origin.parent.work;
    if (!isRun(state)) return { tools: [onlyCall(state).tool] };
    const { agent, steered, search, toolset } = state;
    if (!steered) return { agent, tools: [] };
    const contracts = this.#shared.conversation.readToolset(toolset) as ToolContract[];
    const offered = new Set(contracts.map(({ tool }) => tool));
    const tools = toolsToInstruct(this.runtime.catalog.agents.get(agent));
    return { agent, tools: search ? tools : tools.filter((tool) => offered.has(tool)) };
  }

  keepUntil(work: Promise<unknown>): void {
    this.use(() => work).catch((error) => logFault(this, error));
  }

  reportProgress(call: CallRecord, update: Progress): void {
    this.#onProgress?.(update);
    if (!this.#closedWith) this.append(...progressEvents(this.state, call, update));
  }

  sendProgressTo(listener: ((update: Progress) => void) | undefined): void {
    this.#onProgress = listener;
  }

  streamText(delta: string): void {
    let text = this.#unstored.at(-1);
    if (text?.type !== "text" || text.deltas.length === MAX_UNSTORED_DELTAS) {
      if (text?.type === "text") this.#write([]);
      text = { type: "text", deltas: [], at: Date.now() };
      this.#unstored.push(text);
      this.#events.push(text);
    }
    text.deltas.push(delta);
    this.#shared.journal.addText(this.state.origin.runId as string, delta);
    this.#room.grow(DELTA_BYTES + 2 * delta.length);
    applyEvent(this.state, { type: "text", deltas: [delta], at: text.at });
    if (this.#isTextPaused) return;
    this.#isTextPaused = true;
    const listeners = this.#followers + this.#shared.journal.readers;
    const pauseMs = Math.max(TEXT_PAUSE_MS, listeners * PAUSE_PER_LISTENER_MS);
    setTimeout(() => {
      this.#isTextPaused = false;
      this.#notify();
      this.#shared.journal.wake();
    }, pauseMs);
  }

  contracts(this: LiveJob<RunState>): ToolContract[] {
    const { allowedTools } = this.state;
    const contracts = this.#contracts as ToolContract[];
    return allowedTools ? allowedOf(contracts, allowedTools) : contracts;
  }

  window(this: LiveJob<RunState>): Window {
    return this.#shared.history.windowOf(this.number, this.state);
  }

  newCallId(): string {
    return newCallId(this.state.origin.log, this.number);
  }

  placeInSession(): PlaceInSession {
    return { isFirstRun: this.number === JOB_RANGES.runs + 1, isLatestRun: this.isLatestRun() };
  }

  isLatestRun(): boolean {
    return this.number === this.#shared.queue.current();
  }

  /** The run's events as SSE. The stream only reads, so it may outlive `use`. */
  follow(this: LiveJob<RunState>, listener: Listener): ReadableStream<Uint8Array> {
    this.demandRoomToStay();
    this.#followers++;
    const { state } = this;
    // A queued run is followed for as long as something keeps it in memory.
    const isLive = (): boolean =>
      !this.#closedWith && (!isAtRest(state) || (state.isQueued === true && !state.ending));
    const events = this.#events as StoredRun;
    const stream = streamEvents({ events, isLive, changed: () => this.changed() }, listener);
    if (this.#room.bytes <= SMALL) return stream;
    // A listener keeps the events in memory, so a large job stays there too, and is counted.
    const read = Promise.withResolvers<void>();
    this.keepUntil(read.promise);
    return whileRead(stream.values(), read.resolve);
  }

  // Stopping

  get isActive(): boolean {
    return this.#work.isActive || this.#outbox.isSending;
  }

  /** The work or a delivery has stopped. After the last, the job is no longer `busy`. */
  #park(): void {
    this.#notify();
    if (this.#work.isActive || this.#closedWith) return;
    try {
      this.storePutOff();
      const due = this.#workDueAt();
      if (this.#outbox.isSending) {
        this.#entry.watchBy(due);
      } else {
        this.#entry.park(this.state, Math.min(due, this.#outbox.dueAt));
        this.#leaveIfIdle();
        this.#shared.onStop();
      }
    } catch (error) {
      this.#fail(error);
    }
  }

  /** Infinity if only a person can move the job on, or if it has ended. */
  #workDueAt(): number {
    const soonest = this.#slice.pausedUntil ?? Date.now();
    if (hasWorkLeft(this.state)) return soonest;
    return Math.max(
      soonest,
      Math.min(...this.state.open.values().map((call) => dueAt(this, call))),
    );
  }

  // Leaving memory

  /** Throws `busy` if the job is at rest, and there is no room to keep it beyond a look. */
  demandRoomToStay(): void {
    if (!hasWorkLeft(this.state) && !this.#room.fits()) throw busy();
  }

  /** A job between two slices stays, for the sake of those who wait on it. */
  #leaveIfIdle(): void {
    if (this.#users > 0 || this.isActive || hasWorkLeft(this.state)) return;
    this.#closedWith ??= LEFT_MEMORY;
    this.#notify();
    this.#room.release();
    this.#shared.onLeave(this);
  }

  /** Gives this copy up. The job stays `busy` on the agenda, so it is recovered as after a crash. */
  #fail(error: unknown): void {
    if (!this.#closedWith) logFault(this, error);
    this.abandon(error);
    this.#shared.onStop();
  }

  #failOnError(write: () => void): void {
    try {
      write();
    } catch (error) {
      this.abandon(error);
      throw error;
    }
  }

  /** Stops the work of this copy, and makes whoever waits on it throw `reason`. */
  abandon(reason: unknown): void {
    this.#closedWith ??= reason;
    this.#cancel.abort();
    this.#notify();
    this.#room.release();
    this.#shared.onLeave(this);
  }
}
