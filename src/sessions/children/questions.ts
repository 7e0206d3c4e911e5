// A message to a run answers its oldest question, or else that of an agent under it. The latter is in
// another log, so the run's log first notes which question that is. A message that is sent again
// after a crash then goes to the same question, which knows it.

import type { JobState } from "../../calls/job.ts";
import type { CallRecord, Origin } from "../../calls/state.ts";
import { locateCall } from "../../objects/addresses.ts";
import { asker } from "../../objects/rpc.ts";
import type { Env } from "../../util/env.ts";
import type { LiveJob } from "../jobs/job.ts";
import type { Log } from "../log.ts";
import { childLogOf } from "./messages.ts";

export interface Reply {
  /** The same each time that the message is sent. */
  id: string;
  /** Of the message. */
  origin: Origin;
  text: string;
}

/** Where a reply goes: the job of the run that it was sent to, and the question under that. */
interface Route {
  job: number;
  callId: string;
}

const ROUTE = "reply:";

const ask = asker<{
  questionInChild(log: never, origin: Origin): string | null;
  answerInChild(log: never, sent: { callId: string; reply: Reply }): string | null;
}>("SESSIONS");

export function isOpenQuestion({ phase, request, expiresAt = 0 }: CallRecord): boolean {
  return phase === "input_required" && request?.type === "question" && Date.now() < expiresAt;
}

export function waitsForChild({ agent, phase }: CallRecord): boolean {
  return agent !== undefined && phase === "deferred";
}

/** The `callId` of the first open question of the agents under this job. */
export async function questionUnder(
  env: Env,
  state: JobState,
  origin: Origin,
): Promise<string | undefined> {
  for (const call of [...state.open].filter(waitsForChild)) {
    const callId = await ask(env, childLogOf(state, call), "questionInChild", origin);
    if (callId) return callId;
  }
  return undefined;
}

export function routeOf({ store }: Log, reply: Reply): Route | undefined {
  return store.values.get(ROUTE + reply.id);
}

/** Gives the reply a route, if an agent under this job has a question. */
export async function findRoute(log: Log, job: LiveJob, reply: Reply): Promise<void> {
  const callId = await questionUnder(log.env, job.state, reply.origin);
  if (!callId || routeOf(log, reply)) return;
  log.store.commit(() => log.store.values.put(ROUTE + reply.id, { job: job.number, callId }));
}

/** Gives the answer as the hooks left it, or nothing if the question was closed in another way. */
export async function passOn(
  env: Env,
  { callId }: Route,
  reply: Reply,
): Promise<string | undefined> {
  return (await ask(env, locateCall(callId).log, "answerInChild", { callId, reply })) ?? undefined;
}
