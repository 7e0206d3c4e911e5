import type { Context } from "hono";
import { ScheduleRequest } from "../../api/requests.ts";
import type * as types from "../../api/types.ts";
import type { ScheduleAddress } from "../../executor/schedules.ts";
import { readBody } from "../body.ts";
import { sessionOf } from "../parameters.ts";
import type { RouteTable } from "../route.ts";

const SCHEDULES = "/sessions/:sessionId/schedules";

export const scheduleRoutes: RouteTable = ({ schedules, limits }) => [
  {
    method: "POST",
    path: SCHEDULES,
    operationId: "addSchedule",
    summary: "Run an agent in the session at a time, or by a cron line",
    parameters: ["Idempotency-Key"],
    body: ScheduleRequest,
    answer: "Schedule",
    async handle(c, scope) {
      const request = (await readBody(c, limits, ScheduleRequest)) as types.ScheduleRequest;
      const scheduleId = request.scheduleId ?? c.req.header("idempotency-key");
      return schedules.add(scope, sessionOf(c).sessionId, { ...request, scheduleId });
    },
  },
  {
    method: "GET",
    path: SCHEDULES,
    operationId: "listSchedules",
    summary: "The session's schedules, soonest first",
    parameters: ["owner"],
    answer: "ScheduleList",
    handle: (c, scope) => schedules.list(scope, sessionOf(c)),
  },
  {
    method: "GET",
    path: `${SCHEDULES}/:scheduleId`,
    operationId: "readSchedule",
    summary: "A schedule",
    parameters: ["owner"],
    answer: "Schedule",
    handle: (c, scope) => schedules.read(scope, scheduleOf(c)),
  },
  {
    method: "DELETE",
    path: `${SCHEDULES}/:scheduleId`,
    operationId: "deleteSchedule",
    summary: "End a schedule",
    parameters: ["owner"],
    answer: undefined,
    otherwise: "no content",
    async handle(c, scope) {
      await schedules.delete(scope, scheduleOf(c));
      return new Response(null, { status: 204 });
    },
  },
];

function scheduleOf(c: Context): ScheduleAddress {
  return { ...sessionOf(c), scheduleId: c.req.param("scheduleId") as string };
}
