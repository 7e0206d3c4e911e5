import { ApiError } from "../api/errors.ts";
import { checkId } from "../api/names.ts";
import type { Schedule, ScheduleRequest } from "../api/types.ts";
import { trustOf } from "../auth/trust.ts";
import type { Scope } from "../catalog/context.ts";
import { askLog } from "../sessions/object.ts";
import { randomHex } from "../util/hash.ts";
import type { Runs } from "./runs.ts";
import { logOfSession, ownSessionLog, type SessionAddress } from "./sessions.ts";

export interface ScheduleAddress extends SessionAddress {
  scheduleId: string;
}

export class Schedules {
  readonly #runs: Runs;

  constructor(runs: Runs) {
    this.#runs = runs;
  }

  /** In one of the caller's own sessions. It takes the grants that the run would. */
  add(scope: Scope, sessionId: string, request: ScheduleRequest): Promise<Schedule> {
    const { caller, env, trace } = scope;
    const { scheduleId = `sch_${randomHex(12)}`, at, cron, zone, context, meta, ...run } = request;
    this.#runs.demandMayRun(scope, run);
    if (trustOf(caller)) {
      const message =
        "A schedule runs long after this request, when nobody could check that its owner is still allowed to. The Worker's auth needs a refresh function for that.";
      throw new ApiError("forbidden", message);
    }
    const log = ownSessionLog(scope, sessionId);
    const origin = {
      log,
      owner: caller,
      sessionId,
      trace,
      apiUrl: scope.apiUrl?.(),
      // A firing is no request. This matters if `refresh` is ever taken away.
      trustedUntil: 0,
      context,
      meta,
    };
    return askLog(env, log, "addSchedule", {
      scheduleId: checkId("scheduleId", scheduleId),
      timing: { at, cron, zone },
      order: { ...run, origin },
    });
  }

  /** Soonest first. */
  list(scope: Scope, session: SessionAddress): Promise<{ schedules: Schedule[] }> {
    return askLog(scope.env, logOfSession(scope, session, "read"), "listSchedules", undefined);
  }

  read(scope: Scope, { scheduleId, ...session }: ScheduleAddress): Promise<Schedule> {
    return askLog(scope.env, logOfSession(scope, session, "read"), "readSchedule", scheduleId);
  }

  /** A run that it has already queued stays. */
  delete(scope: Scope, { scheduleId, ...session }: ScheduleAddress): Promise<void> {
    return askLog(scope.env, logOfSession(scope, session, "change"), "deleteSchedule", scheduleId);
  }
}
