// One Durable Object's log, and the jobs of it that are in memory. There is never more than one
// copy of a job, so a check and an append in the same tick cannot be raced.

import { ApiError } from "../api/errors.ts";
import type { FirstEvent, JobEvents } from "../runs/events.ts";
import { type JobState, stateOf } from "../runs/state.ts";
import type { Env } from "../util/env.ts";
import type { Awaitable } from "../util/time.ts";
import { type Agenda, createAgenda } from "./agenda.ts";
import { createDriver, type Driver } from "./driver.ts";
import { createJob, type Job, type JobHost } from "./job.ts";
import { logFault } from "./job-lines.ts";
import type { Past } from "./past.ts";
import { hasWorkLeft, recoveryEvents } from "./recovery.ts";
import type { Runtime } from "./runtime.ts";
import { newSlice, type Slice } from "./slice.ts";
import { openStore, type Store } from "./store.ts";

export interface Log {
  ctx: DurableObjectState;
  env: Env;
  runtime: Runtime;
  store: Store;
  agenda: Agenda;
  /** Runs that have ended never change, so the next one can build on this. */
  past?: Past;
  /** Stores a new job, together with `alongside`, and starts it. */
  create(number: number, first: FirstEvent, alongside?: () => void): Job;
  /**
   * The job, recovered first if a crash cut it off. It is good for this tick: pass it to `use`
   * before any await.
   */
  open(number: number | undefined): Job | undefined;
  use<T>(job: Job, work: () => Awaitable<T>): Promise<T>;
  hold(job: Job, work: Promise<unknown>): void;
  /** A job's state, to read only. */
  peek(number: number): JobState | undefined;
  /** Does whatever the job is due for. If that throws, the job is unharmed and can be woken again. */
  wake(number: number, slice: Slice): void;
  /** Resolves when no job is being worked on or announced. */
  drained(): Promise<void>;
  /** Drops every job from memory, when the log is about to be erased. */
  forget(): void;
}

export function openLog(ctx: DurableObjectState, env: Env, runtime: Runtime): Log {
  const store = openStore(ctx.storage);
  const agenda = createAgenda(store, ctx.storage);
  const drivers = new Map<number, Driver>();
  const driverOf = (job: Job): Driver => drivers.get(job.number) as Driver;
  const host: JobHost = {
    store,
    resultChars: runtime.limits.resultChars,
    commit: (job, write) => driverOf(job).commit(write),
    appended: (job, events) => driverOf(job).appended(events),
  };

  function load(number: number): JobEvents | undefined {
    return [...store.readJobs<JobEvents>(number, number)][0]?.[1];
  }

  function adopt(number: number, events: JobEvents): Driver {
    const job = createJob(host, number, events, newSlice());
    const driver = createDriver(log, job, () => {
      release(driver);
      if (!drivers.values().some((other) => other.isActive())) agenda.syncAlarm();
    });
    drivers.set(number, driver);
    queueMicrotask(() => release(driver));
    return driver;
  }

  /** A job between two slices stays in memory, for the sake of those who wait on it. */
  function release(driver: Driver): void {
    const { job } = driver;
    const needed = !job.fault && (driver.pins > 0 || driver.isActive() || hasWorkLeft(job.state));
    if (!needed && driverOf(job) === driver) drivers.delete(job.number);
  }

  /** If the first write to a job fails, its copy must not stay behind. */
  function orDiscard(driver: Driver, write: () => void): void {
    try {
      write();
    } catch (error) {
      driver.job.fault = error;
      release(driver);
      throw error;
    }
  }

  const log: Log = {
    ctx,
    env,
    runtime,
    store,
    agenda,
    create(number, first, alongside) {
      const event = { ...first, at: Date.now() };
      const driver = adopt(number, [event]);
      orDiscard(driver, () =>
        driver.commit(() => {
          store.write(store.firstRow(number), event.type, event);
          store.bind(event.key, number);
          alongside?.();
        }),
      );
      driver.job.owner = Promise.resolve(first.origin.owner);
      driver.work();
      return driver.job;
    },
    open(number) {
      if (number === undefined) return undefined;
      const live = drivers.get(number);
      if (live) return live.job;
      const events = load(number);
      if (!events?.[0].origin) return undefined;
      const driver = adopt(number, events);
      if (agenda.entry(number)?.busy) {
        orDiscard(driver, () => driver.job.append(...recoveryEvents(driver.job.state)));
        driver.announce();
      }
      return driver.job;
    },
    async use(job, work) {
      const driver = driverOf(job);
      driver.pins++;
      try {
        return await work();
      } finally {
        driver.pins--;
        release(driver);
      }
    },
    hold(job, work) {
      const held = job.fault ? work : log.use(job, () => work);
      held.catch((error) => logFault(error, env, job.state));
    },
    peek(number) {
      const live = drivers.get(number);
      if (live) return live.job.state;
      const events = load(number);
      return events && stateOf(events);
    },
    wake(number, slice) {
      const job = log.open(number);
      if (job) driverOf(job).wake(slice);
      else store.commit(() => agenda.remove(number));
    },
    async drained() {
      for (const driver of drivers.values()) await driver.job.until(() => !driver.isActive());
    },
    forget() {
      for (const { job } of drivers.values()) {
        job.fault = new ApiError("not_found", "The session was deleted.");
      }
      drivers.clear();
      log.past = undefined;
    },
  };
  return log;
}
