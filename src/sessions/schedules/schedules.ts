// What a log can be asked about schedules, and what it does when one is due.

import { ApiError } from "../../api/errors.ts";
import type { Schedule } from "../../api/types.ts";
import { newJobState, OWNER_GONE, type Slice } from "../../calls/job.ts";
import { endingEvents, ifSmall, type RunState } from "../../runs/state.ts";
import { logException } from "../../telemetry/log.ts";
import { continueTrace } from "../../telemetry/trace.ts";
import { digestOf } from "../../util/hash.ts";
import { isoTime } from "../../util/time.ts";
import { report } from "../jobs/report.ts";
import { runKey } from "../jobs/state.ts";
import type { Log } from "../log.ts";
import { demandSession } from "../operations/session.ts";
import { hasRoomToQueue, start } from "../operations/start.ts";
import { RETENTION_ENTRY } from "../storage/agenda.ts";
import type { Order, StoredSchedule } from "../storage/schedules.ts";
import { firstFiring, nextFiring, type Timing } from "./times.ts";

const MAX_SCHEDULES = 100;

/** How long a firing is put off while the queue is full. */
const PUT_OFF_MS = 60_000;

export interface NewSchedule {
  scheduleId: string;
  timing: Timing;
  order: Order;
}

export const scheduleOperations = {
  /** A repeated `scheduleId` gives the schedule that has it. */
  async addSchedule(log: Log, { scheduleId, timing, order }: NewSchedule): Promise<Schedule> {
    const { schedules, store, env, runtime } = log;
    const { origin, agent, input, maxTurns } = order;
    const fingerprint = digestOf([timing, agent, input, maxTurns, origin.context, origin.meta]);
    const nextAt = isoTime(await firstFiring(timing));
    // The directory goes first, since erasing an owner must find a session that has no job.
    await report({ env, runtime, state: newJobState(origin, Date.now()) });

    const entry = schedules.find(scheduleId);
    if (entry !== undefined) {
      const earlier = schedules.read(entry);
      if (earlier.fingerprint === fingerprint) return viewSchedule(earlier);
      throw new ApiError("idempotency_conflict", "This scheduleId was used for another schedule.");
    }
    if (schedules.entries().length >= MAX_SCHEDULES) {
      throw new ApiError(
        "conflict",
        `A session may have ${MAX_SCHEDULES} schedules. Delete one first.`,
      );
    }
    const createdAt = isoTime(Date.now());
    const schedule = { scheduleId, agent, input: ifSmall(input), ...timing, nextAt, createdAt };
    store.commit(() => schedules.add({ ...schedule, fingerprint }, order));
    return schedule;
  },

  listSchedules(log: Log): { schedules: Schedule[] } {
    demandSession(log);
    const all = log.schedules.entries().map((entry) => viewSchedule(log.schedules.read(entry)));
    return { schedules: all.sort((a, b) => a.nextAt.localeCompare(b.nextAt)) };
  },

  readSchedule: (log: Log, scheduleId: string): Schedule =>
    viewSchedule(log.schedules.read(entryOf(log, scheduleId))),

  deleteSchedule(log: Log, scheduleId: string): void {
    end(log, entryOf(log, scheduleId));
    log.agenda.syncAlarm();
  },
};

/** Queues the schedule's run, and moves on to its next time. After a crash in between, that is the same run. */
export async function fireSchedule(log: Log, entry: number, slice: Slice): Promise<void> {
  const { schedules, store, agenda, runtime, env } = log;
  const schedule = schedules.ifDue(entry);
  if (!schedule) return;
  const { origin, ...order } = schedules.orderOf(entry);
  const owner = await runtime.recheckOwner(origin.owner, { agent: order.agent, tools: [] }, env);
  const next = await nextFiring(schedule);
  if (!schedules.ifDue(entry)) return;

  let { lastRunId } = schedule;
  if (!runtime.catalog.servedAgents.has(order.agent)) {
    const fault = new Error(`A schedule was due, but the agent "${order.agent}" has been removed.`);
    logException(fault, env, { sessionId: origin.sessionId });
  } else if (!isQueued(log, lastRunId)) {
    if (!hasRoomToQueue(log)) return store.commit(() => agenda.set(entry, Date.now() + PUT_OFF_MS));
    const runId = `run_${digestOf([schedule.scheduleId, schedule.nextAt])}`;
    const own = { ...origin, owner: owner ?? origin.owner, runId, trace: continueTrace(null) };
    // The run is made either way, so that whoever looks can see why the schedule ended.
    await start(log, { ...order, origin: own, ifBusy: "queue" }, (job) => {
      if (owner) job.beginSlice(slice);
      else job.append(...endingEvents(job.state, { status: "failed", error: OWNER_GONE }));
    });
    lastRunId = runId;
  }
  if (!owner || next === undefined) end(log, entry);
  else
    store.commit(() => schedules.update(entry, { ...schedule, nextAt: isoTime(next), lastRunId }));
}

function isQueued(log: Log, runId: string | undefined): boolean {
  const number = runId === undefined ? undefined : log.store.getKey(runKey(runId));
  const run = number === undefined ? undefined : (log.peek(number) as RunState);
  return run?.isQueued === true && !run.ending;
}

/** `retention` spares a session that has a schedule, so it must look again. */
function end({ store, schedules, agenda, runtime: { retentionMs } }: Log, entry: number): void {
  store.commit(() => {
    schedules.remove(entry);
    if (retentionMs) agenda.wakeAt(RETENTION_ENTRY, Date.now() + retentionMs);
  });
}

function entryOf({ schedules }: Log, scheduleId: string): number {
  const entry = schedules.find(scheduleId);
  if (entry === undefined)
    throw new ApiError("not_found", "There is no such schedule in this session.");
  return entry;
}

function viewSchedule({ fingerprint, ...schedule }: StoredSchedule): Schedule {
  return schedule;
}
