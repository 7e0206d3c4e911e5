// One Durable Object's log: its storage, and those of its jobs that are in memory.

import { ApiError } from "../api/errors.ts";
import { type JobState, SLICE_STEPS, Slice } from "../calls/job.ts";
import { askDirectory, type ErasureCause } from "../directory/object.ts";
import { directoryShard } from "../objects/addresses.ts";
import { isBusy } from "../room/room.ts";
import { History } from "../runs/history/window.ts";
import { logException } from "../telemetry/log.ts";
import type { Env } from "../util/env.ts";
import { type Awaitable, backoffMs } from "../util/time.ts";
import { LiveJob } from "./jobs/job.ts";
import { reportErasure } from "./jobs/report.ts";
import type { Runtime, Shared } from "./jobs/shared.ts";
import { type FirstEvent, type JobEvents, keysOf, stateOf } from "./jobs/state.ts";
import { Agenda, RETENTION_ENTRY } from "./storage/agenda.ts";
import { Conversation } from "./storage/conversation.ts";
import { Journal } from "./storage/journal.ts";
import { RunQueue } from "./storage/queue.ts";
import { Schedules } from "./storage/schedules.ts";
import { firstRowOf, JOB_RANGES, Store } from "./storage/store.ts";

/** About how long a job that is due is put off when the isolate has no room for it. */
const PUT_OFF_MS = 2000;

type Work<State extends JobState, T> = (job: LiveJob<State>) => Awaitable<T>;

/**
 * A job is handed out only to a callback, and stays in memory until that has ended. There is never
 * a second copy of it, so a check and an append with no `await` between them cannot be raced.
 */
export class Log {
  readonly env: Env;
  readonly runtime: Runtime;
  readonly store: Store;
  readonly agenda: Agenda;
  readonly conversation: Conversation;
  readonly queue: RunQueue;
  readonly journal: Journal;
  readonly schedules: Schedules;
  readonly #shared: Shared;
  readonly #jobs = new Map<number, LiveJob>();
  #stop: PromiseWithResolvers<void> | undefined;
  #isRevisited = false;

  /** Throws if the object was written by a newer release. */
  constructor(ctx: DurableObjectState, env: Env, runtime: Runtime, claimsFor: Shared["claimsFor"]) {
    this.env = env;
    this.runtime = runtime;
    this.store = new Store(ctx.storage);
    this.agenda = new Agenda(this.store, ctx.storage);
    this.conversation = new Conversation(this.store, runtime.limits.resultChars);
    this.queue = new RunQueue(this.store, this.agenda);
    this.schedules = new Schedules(this.store, this.agenda);
    this.journal = new Journal(this.store, ctx);
    const { store, agenda, conversation, queue, journal } = this;
    this.#shared = {
      ctx,
      env,
      runtime,
      store,
      agenda,
      conversation,
      queue,
      journal,
      history: new History(conversation),
      claimsFor,
      onLeave: (job) => this.#jobs.get(job.number) === job && this.#jobs.delete(job.number),
      onStop: () => {
        this.#stop?.resolve();
        this.#stop = undefined;
        // The alarm is left as it is while others work, since each change to it is a billed row.
        if (!this.isWorking) agenda.syncAlarm();
      },
    };
  }

  /** Stores a new job, in one commit with `alongside`, starts it, and hands it to `work`. */
  create<State extends JobState, T>(
    { number, first, alongside }: { number: number; first: FirstEvent; alongside?(): void },
    work: Work<State, T>,
  ): Promise<T> {
    const job = new LiveJob<State>(this.#shared, number, [{ ...first, at: Date.now() }], {
      toWork: true,
    });
    this.#jobs.set(number, job);
    job.start(alongside);
    return job.use(work);
  }

  /** Hands a job to `work`, at once. Rejects with `ifMissing` if there is no such job. */
  async use<State extends JobState, T>(
    number: number | undefined,
    work: Work<State, T>,
    ifMissing = (): Error => new Error(`The log has no job ${number}.`),
  ): Promise<T> {
    const job = this.#load(number);
    if (!job) throw ifMissing();
    job.storePutOff();
    return (job as LiveJob<State>).use(work);
  }

  /** A job's state as it is stored, which after a crash may still say that it is running. */
  peek(number: number): JobState | undefined {
    const live = this.#jobs.get(number);
    if (live) return live.state;
    const events = this.store.readJob<JobEvents>(number);
    return events && stateOf(events);
  }

  /** With text that is not stored yet. */
  eventsOf(number: number): Readonly<JobEvents> | undefined {
    return this.#jobs.get(number)?.events ?? this.store.readJob<JobEvents>(number);
  }

  /** Like `peek`, but a job that a crash cut off is recovered first. */
  current(number: number | undefined): JobState | undefined {
    const job = this.#load(number);
    void job?.use(() => {});
    return job?.state;
  }

  #load(number: number | undefined, { toWork = false } = {}): LiveJob | undefined {
    if (number === undefined || number >= JOB_RANGES.notes) return undefined;
    const live = this.#jobs.get(number);
    if (live) return live;
    const events = this.store.readJob<JobEvents>(number);
    if (!events) return undefined;
    const { busy: wasCutOff, due } = this.agenda.entry(number) ?? {};
    const job = new LiveJob(this.#shared, number, events, { toWork, dueAt: due });
    this.#jobs.set(number, job);
    if (wasCutOff) job.recover();
    return job;
  }

  /**
   * Starts what is due and returns without waiting for it. Alarms never overlap, so one that waited
   * for a long run would hold up every expiry and recovery behind it.
   */
  async onAlarm(doChore: (entry: number, slice: Slice) => Promise<void>): Promise<void> {
    const { agenda, store } = this;
    const slice = new Slice();
    // Each job that wakes also writes to the directory, so a crowd of them takes several alarms.
    for (const number of agenda.onAlarm(SLICE_STEPS / 2)) {
      try {
        if (number <= RETENTION_ENTRY) await doChore(number, slice);
        else await this.#wake(number, slice);
      } catch (error) {
        // What the entry was for may have been deleted meanwhile.
        if (number < RETENTION_ENTRY && !agenda.entry(number)) continue;
        if (isBusy(error)) {
          const due = Date.now() + Math.round(backoffMs(PUT_OFF_MS, 1));
          store.commit(() => agenda.set(number, due, agenda.entry(number)));
          continue;
        }
        logException(error, this.env, {});
        const due = Date.now() + this.runtime.limits.recoveryMs;
        store.commit(() => agenda.set(number, due, { busy: true }));
      }
    }
    agenda.syncAlarm();
  }

  async #wake(number: number, slice: Slice): Promise<void> {
    const job = this.#load(number, { toWork: true });
    if (job) await job.use(() => job.wake(slice));
    else this.store.commit(() => this.agenda.remove(number));
  }

  /** The run whose turn it is or was last, then the newest direct call, where there are any. */
  latestJobs(): JobState[] {
    const numbers = [this.queue.current(), this.store.lastJob(JOB_RANGES.calls)];
    const jobs = numbers.flatMap((number) => (number && this.peek(number)) || []);
    return jobs.length > 0 ? jobs : [this.schedules.opening() ?? []].flat();
  }

  /** Runs and then direct calls, each newest first, read one at a time. */
  *allJobs(): Generator<JobState> {
    for (const range of [JOB_RANGES.runs, JOB_RANGES.calls]) {
      for (let job = this.store.lastJob(range); job; job = this.store.lastJob(range, job))
        yield this.peek(job) as JobState;
    }
  }

  /** Whether any job is working or sending. */
  get isWorking(): boolean {
    return this.#jobs.values().some((job) => job.isActive);
  }

  /** Resolves when any job next stops working and sending. */
  nextStop(): Promise<void> {
    this.#stop ??= Promise.withResolvers();
    return this.#stop.promise;
  }

  /** For whoever is about to read all jobs' events from storage, or pass them on. */
  storePutOff(): void {
    for (const job of this.#jobs.values()) job.storePutOff();
  }

  /** Resolves when no job is working or sending. */
  async idle(): Promise<void> {
    for (const job of this.#jobs.values()) await job.until(() => !job.isActive);
  }

  /** Before finished jobs are deleted: has those that still owe a delivery try it at once. */
  async sendWhatIsOwed(numbers = this.agenda.jobs()): Promise<void> {
    for (const number of numbers.filter((number) => this.agenda.entry(number))) {
      await this.#load(number)?.use((job) => {
        if (!job.isActive) job.wake(new Slice());
        return job.until(() => !job.isActive);
      });
    }
  }

  /**
   * The directory hides the session first, and forgets it last. So after a crash it is not listed,
   * but erasing its owner still finds it. A log that has no job must be told its name.
   */
  erase(
    cause: ErasureCause = "deleted",
    log = (this.latestJobs()[0] as JobState).origin.log,
  ): Promise<void> {
    const { ctx, env } = this.#shared;
    return ctx.blockConcurrencyWhile(async () => {
      await reportErasure(this, this.allJobs(), cause);
      await askDirectory(env, directoryShard(log), "hideSession", log);
      const deleted = new ApiError("not_found", "The session was deleted.");
      for (const job of this.#jobs.values()) job.abandon(deleted);
      this.#shared.history = new History(this.conversation);
      await this.store.erase();
      this.journal.forget();
      this.agenda.syncAlarm();
      await askDirectory(env, directoryShard(log), "remove", log);
    });
  }

  /** Erases direct calls that have ended. */
  async eraseJobs(numbers: number[], cause: ErasureCause): Promise<void> {
    const { store } = this;
    const keys = numbers.map((number) => keysOf(store.readValue(firstRowOf(number))));
    await reportErasure(this, this.#peekEach(numbers), cause);
    for (const [index, number] of numbers.entries()) {
      const own = keys[index] as string[];
      // Meanwhile another request may have erased it, and a new job have taken its number.
      if (own.some((key) => store.getKey(key) !== number)) continue;
      store.commit(() => {
        store.deleteJob(number);
        this.agenda.remove(number);
        for (const key of own) store.deleteKey(key);
      });
      this.#jobs.get(number)?.abandon(new ApiError("not_found", "The call was erased."));
    }
  }

  *#peekEach(numbers: number[]): Generator<JobState> {
    for (const number of numbers) yield* [this.peek(number) ?? []].flat();
  }

  /** Brings what was stored under an earlier deploy in line with this one. See `directory/sweep.ts`. */
  async revisit(): Promise<void> {
    const { store, agenda } = this;
    const { retentionMs } = this.runtime;
    const due = agenda.entry(RETENTION_ENTRY)?.due ?? Infinity;
    if (retentionMs && due > Date.now() && this.latestJobs().length > 0) {
      store.commit(() => agenda.wakeAt(RETENTION_ENTRY, Date.now()));
    }
    for (const number of agenda.jobs()) await this.#load(number)?.use((job) => job.revisit());
    this.#isRevisited = true;
  }

  /** The directory may not yet list a call that the last release was making when it was replaced. */
  async revisitIfMigrated(): Promise<void> {
    if (this.store.wasMigrated && !this.#isRevisited) await this.revisit();
  }
}
