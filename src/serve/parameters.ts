// The query parameters and headers that routes take: how OpenAPI describes them, and how they are read.

import type { Context } from "hono";
import { ApiError } from "../api/errors.ts";
import { CALL_STATUSES, RUN_STATUSES, USAGE_GROUPINGS } from "../api/filters.ts";
import type { PageRequest } from "../api/paging.ts";
import { ID_SCHEMA, MAX_QUERY_CHARS } from "../api/requests.ts";
import type { JsonSchema } from "../api/types.ts";
import { WAITING_STATUSES } from "../api/waiting.ts";
import { hasEscapes } from "../auth/ids.ts";
import type { SessionAddress } from "../executor/sessions.ts";
import { adviceOn } from "../util/options.ts";
import { DAY_MS } from "../util/time.ts";

const DEFAULT_PAGE = 100;
const MAX_PAGE = 500;

const CHOICES = {
  format: ["json", "openai", "markdown"],
  status: WAITING_STATUSES,
  from: ["start", "now"],
  streamEnd: ["deleted", "idle"],
  callStatus: CALL_STATUSES,
  runStatus: RUN_STATUSES,
  by: USAGE_GROUPINGS,
  hidden: ["true", "false"],
} as const;

const DAY_OR_TIME = { anyOf: [{ format: "date" }, { format: "date-time" }] };

/** A `+` that was not escaped arrives as a space. */
const TIME = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?)(Z|[-+ ]\d\d:?\d\d)?)?$/i;

const CALLER_IN_QUERY = /[?&](owner|decidedBy)=([^&]*)/g;

function query(description: string, schema: JsonSchema = {}): JsonSchema {
  return { in: "query", description, schema: { type: "string", ...schema } };
}

function required(parameter: JsonSchema): JsonSchema {
  return { ...parameter, required: true };
}

/** For one whose name in a query is another's too. */
function named(name: string, parameter: JsonSchema): JsonSchema {
  return { ...parameter, name };
}

function header(description: string, schema: JsonSchema = ID_SCHEMA): JsonSchema {
  return { in: "header", description, schema };
}

export const PARAMETERS = {
  format: query("The form of the list.", { enum: CHOICES.format }),
  status: query("Only calls with this status.", { enum: CHOICES.status }),
  from: query("Where the events begin, if there is no Last-Event-ID.", { enum: CHOICES.from }),
  streamEnd: named("until", query("When the events end.", { enum: CHOICES.streamEnd })),
  callStatus: named("status", query("Only calls with this status.", { enum: CHOICES.callStatus })),
  runStatus: named("status", query("Of the session's latest run.", { enum: CHOICES.runStatus })),
  by: query("What each row is about. By default, a day.", { enum: CHOICES.by }),
  tool: query("A tool's name, or the start of one and *."),
  agent: query("Only this agent's. A session's agent is that of its latest run."),
  model: query("Only what this model was asked, such as openai/gpt-5."),
  hidden: query("Also the messages that a reset hid, for an auditor.", { enum: CHOICES.hidden }),
  decidedBy: query("The ID of a caller who decided on the call."),
  q: query("Words to search for: those that fit a tool best, or are all in a session's title.", {
    maxLength: MAX_QUERY_CHARS,
  }),
  since: query("From this day or time on, in ISO 8601. Days are those of UTC.", DAY_OR_TIME),
  until: query("Up to the end of this day, or to just before this time.", DAY_OR_TIME),
  limit: query("The most items on a page.", { type: "integer", minimum: 1 }),
  cursor: query("The nextCursor of the previous page."),
  owner: query("Another caller's ID, for an auditor."),
  tenant: query("Only this tenant's, for an operator. Empty means those who have none."),
  name: query("The one to read, instead of the list."),
  uri: query("The one to read, instead of the list."),
  argument: required(query("The argument to complete.", { minLength: 1 })),
  value: query("What has been typed of it."),
  "Idempotency-Key": header("The same key gives the same call or run, once."),
  "X-Session-Id": header("Records the call in this session."),
  "Last-Event-ID": header("Resume after this event.", {
    type: "integer",
    minimum: 0,
    maximum: Number.MAX_SAFE_INTEGER,
  }),
};

export type Parameter = keyof typeof PARAMETERS;

function nameOf(parameter: Parameter): string {
  return (PARAMETERS[parameter].name as string | undefined) ?? parameter;
}

/**
 * Refuses a query with a name that the route does not take, or with two values for one. If `isOpen`,
 * the other names are arguments, and one of those may be named like a parameter: `?name=greet&name=Ada`.
 */
export function checkQuery({ req }: Context, taken: Parameter[] = [], isOpen = false): void {
  if (!req.url.includes("?")) return;
  const known = taken.filter((name) => PARAMETERS[name].in === "query").map(nameOf);
  const counts = new Map<string, number>();
  for (const name of new URL(req.url).searchParams.keys()) {
    const most = Number(known.includes(name)) + Number(isOpen);
    const count = (counts.get(name) ?? 0) + 1;
    counts.set(name, count);
    if (count <= most) continue;
    const message =
      most > 0
        ? `The query parameter "${name}" is repeated.`
        : `This route has no query parameter "${name}" (${adviceOn(name, known)}).`;
    throw new ApiError("invalid_request", message);
  }
  for (const [, name, id] of req.url.matchAll(CALLER_IN_QUERY)) checkEncoded(`${name}`, `${id}`);
}

/** Decoding an ID that was pasted into a URL with its own `%` would name another caller. */
export function checkEncoded(name: string, asSent: string): void {
  if (!hasEscapes(asSent)) return;
  const message = `${name} has a %, so percent-encode all of the ID, its : and / too.`;
  throw new ApiError("invalid_request", message);
}

export function pageOf(c: Context, usualLimit = DEFAULT_PAGE): PageRequest {
  const limit = Number(c.req.query("limit") || usualLimit);
  if (!Number.isInteger(limit) || limit < 1) {
    throw new ApiError("invalid_request", "limit must be a positive whole number.");
  }
  return { limit: Math.min(limit, MAX_PAGE), cursor: c.req.query("cursor") };
}

/** The words to search for, if any. */
export function queryOf(c: Context): string | undefined {
  const words = c.req.query("q") ?? "";
  if ([...words].length <= MAX_QUERY_CHARS) return words.trim() || undefined;
  throw new ApiError("invalid_request", `q has at most ${MAX_QUERY_CHARS} characters.`);
}

/** A parameter that takes one of a few words, in any letter case. */
export function choiceOf<Name extends keyof typeof CHOICES>(
  c: Context,
  name: Name,
): (typeof CHOICES)[Name][number] | undefined {
  const value = c.req.query(nameOf(name))?.toLowerCase();
  const choice = CHOICES[name].find((known) => known === value);
  if (choice || !value) return choice;
  const message = `${nameOf(name)} must be one of: ${CHOICES[name].join(", ")}.`;
  throw new ApiError("invalid_request", message);
}

/** Filters that take any text. An empty one, as a form sends it, is none. */
export function textsOf<Name extends Parameter>(
  c: Context,
  ...names: Name[]
): Partial<Record<Name, string>> {
  return Object.fromEntries(names.map((name) => [name, c.req.query(name) || undefined])) as never;
}

/** `since` and `until`, as the first and the last millisecond that they include. */
export function rangeOf(c: Context): { since?: number; until?: number } {
  const [since, end] = [timeOf(c, "since"), timeOf(c, "until")];
  if ((since ?? -Infinity) >= (end ?? Infinity)) {
    throw new ApiError("invalid_request", "since must be before the end of until.");
  }
  return { since, until: end === undefined ? undefined : end - 1 };
}

function timeOf(c: Context, name: "since" | "until"): number | undefined {
  const value = c.req.query(name)?.trim();
  if (!value) return undefined;
  const [, day, time, zone = "Z"] = TIME.exec(value) ?? [];
  const at = Date.parse(`${day}T${time ?? "00:00"}${zone.replace(" ", "+").toUpperCase()}`);
  // `Date` takes 30 February for a day in March.
  if (!Number.isNaN(at) && new Date(`${day}`).toISOString().startsWith(`${day}`)) {
    return name === "until" && !time ? at + DAY_MS : at;
  }
  const message = `${name} must be a day or a time in ISO 8601, such as 2027-01-31 or 2027-01-31T09:30:00Z.`;
  throw new ApiError("invalid_request", message);
}

export function sessionOf({ req }: Context): SessionAddress {
  return { sessionId: req.param("sessionId") as string, owner: req.query("owner") };
}

export function lastEventId(c: Context): number {
  const id = Number(c.req.header("last-event-id") ?? 0);
  if (Number.isSafeInteger(id) && id >= 0) return id;
  throw new ApiError("invalid_request", "Last-Event-ID must be the id of an earlier event.");
}
