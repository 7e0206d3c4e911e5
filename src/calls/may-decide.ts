// The hook `mayDecide`, which narrows what the grants allow.

import { ApiError } from "../api/errors.ts";
import type { Caller } from "../auth/grants.ts";
import { logException } from "../telemetry/log.ts";
import { copyJson } from "../util/json.ts";
import { within } from "../util/time.ts";
import { type Job, toolOf } from "./job.ts";
import { type CallRecord, detailCall } from "./state.ts";

type StoredJob = Pick<Job, "runtime" | "env" | "state">;

/** Rejects with an `ApiError` unless the hook lets `approver` decide on the call, with this input. */
export async function demandMayDecide(
  job: StoredJob,
  call: CallRecord,
  approver: Caller,
  input = call.input,
): Promise<void> {
  const { runtime, env, state } = job;
  const { hooks, limits } = runtime;
  if (!hooks.mayDecide) return;

  async function ask(): Promise<unknown> {
    const detail = copyJson({ ...detailCall(call, state.origin), input });
    // A rule about an amount must see the amount that `run` would, with its default.
    const checked = await toolOf(job, call)?.input.check(copyJson(input));
    if (checked && checked.problems === undefined) detail.input = checked.value;
    const ownerAttributes = structuredClone(state.origin.owner.attributes);
    return hooks.mayDecide?.({ ...detail, ownerAttributes }, structuredClone(approver), env);
  }

  let verdict: unknown;
  try {
    verdict = await within(limits.toolTimeoutMs, ask());
  } catch (error) {
    logException(error, env, { callId: call.callId, tool: call.tool }, input);
    throw new ApiError("internal", "The hook mayDecide failed, so nothing was decided.");
  }
  if (verdict === true) return;
  const what = input === call.input ? "this call" : "a call with the edited input";
  throw new ApiError("forbidden", `You may not decide on ${what}.`);
}
