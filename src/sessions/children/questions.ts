// A message to a run answers its oldest question, or else that of an agent under it.

import type { JobState } from "../../calls/job.ts";
import type { CallRecord, Origin } from "../../calls/state.ts";
import { asker } from "../../objects/rpc.ts";
import type { Env } from "../../util/env.ts";
import { childLogOf } from "./messages.ts";

export interface Reply {
  /** Of the message. */
  origin: Origin;
  text: string;
}

const ask = asker<{ answerInChild(log: never, reply: Reply): string | undefined }>("SESSIONS", {
  // A second time, it would answer the next question.
  sentOnce: ["answerInChild"],
});

export function isOpenQuestion({ phase, request, expiresAt = 0 }: CallRecord): boolean {
  return phase === "input_required" && request?.type === "question" && Date.now() < expiresAt;
}

export function waitsForChild({ agent, phase }: CallRecord): boolean {
  return agent !== undefined && phase === "deferred";
}

/** Gives the answer as the hooks left it, or nothing if no agent under this job has a question. */
export async function answerUnder(
  env: Env,
  state: JobState,
  reply: Reply,
): Promise<string | undefined> {
  for (const call of [...state.open].filter(waitsForChild)) {
    const answer = await ask(env, childLogOf(state, call), "answerInChild", reply);
    if (answer !== undefined) return answer;
  }
  return undefined;
}
