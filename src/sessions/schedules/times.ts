// When a schedule is due. croner loads on first use.

import { ApiError, messageOf } from "../../api/errors.ts";
import type { ScheduleRequest } from "../../api/types.ts";

/** The platform has no alarm for a time much later than this. */
const CENTURY_MS = 100 * 365 * 24 * 60 * 60 * 1000;

export type Timing = Pick<ScheduleRequest, "at" | "cron" | "zone">;

/** Throws `invalid_request`, naming the field, unless the schedule would fire in the future. */
export async function firstFiring({ at, cron, zone }: Timing): Promise<number> {
  if ((at === undefined) === (cron === undefined)) throw invalid("Give either at or cron.");
  try {
    Intl.DateTimeFormat("en", { timeZone: zone });
  } catch {
    throw invalid('zone must be a time zone, such as "Europe/Berlin".');
  }
  const time = await (cron === undefined ? timeOf(at as string, zone) : firstOfLine(cron, zone));
  if (time < Date.now() + CENTURY_MS) return time;
  throw invalid(`${at ? "at" : "cron"} names a time more than 100 years away.`);
}

/** The first firing after now, so that any number of missed ones count as one. */
export async function nextFiring({ cron, zone }: Timing): Promise<number | undefined> {
  const [time = Infinity] = cron === undefined ? [] : await firings(cron, zone, 1);
  return time < Date.now() + CENTURY_MS ? time : undefined;
}

async function timeOf(at: string, zone: string | undefined): Promise<number> {
  const hasOffset = /(Z|[+-]\d\d:\d\d)$/.test(at);
  if (!hasOffset && zone === undefined)
    throw invalid('at needs an offset, such as "Z", or a zone.');
  const [time = 0] = hasOffset ? [Date.parse(at)] : await firings(at, zone, 1);
  if (time <= Date.now())
    throw invalid(`at is in the past. It is now ${new Date().toISOString()}.`);
  return time;
}

async function firstOfLine(cron: string, zone: string | undefined): Promise<number> {
  // croner would read text with a colon as one time.
  if (cron.includes(":"))
    throw invalid('cron must be a line such as "0 9 * * mon". For one time, use at.');
  // If a line names several seconds, two of any three firings in a row are in one minute.
  const times = await firings(cron, zone, 3).catch((error: unknown) => {
    throw invalid(`cron is not a valid line: ${messageOf(error).replace(/^Cron\w+: /, "")}`);
  });
  const [first] = times;
  if (first === undefined) throw invalid("cron names no time in the future.");
  if (new Set(times.map((time) => Math.floor(time / 60_000))).size < times.length) {
    throw invalid("cron would fire more than once a minute.");
  }
  return first;
}

async function firings(pattern: string, timezone = "UTC", count: number): Promise<number[]> {
  const { Cron } = await import("croner");
  return new Cron(pattern, { timezone }).nextRuns(count, new Date(Date.now())).map(Number);
}

function invalid(message: string): ApiError {
  return new ApiError("invalid_request", message);
}
