// What comes before a call may run: validation, the before hooks and the approval rule.

import type { Failure } from "../api/types.ts";
import type { ToolContext } from "../catalog/tool.ts";
import { logException } from "../telemetry/log.ts";
import { copyJson } from "../util/json.ts";
import { within } from "../util/time.ts";
import { type Invocation, timeoutOf } from "./invocation.ts";
import { CANCELLED } from "./outcome.ts";
import { runUserCode } from "./user-code.ts";

export type Admission =
  { args: never; needsApproval?: boolean; refusal?: undefined } | { refusal: Failure };

/** The arguments are a copy, so that no hook or attempt can change what the next one gets. */
export async function validate(call: Invocation, input: unknown): Promise<Admission> {
  const { tool, ctx } = call;
  try {
    const checked = await within(timeoutOf(call), tool.input.check(copyJson(input)));
    if (checked.problems === undefined) return { args: checked.value as never };
    const message = `Invalid input for ${tool.name}: ${checked.problems}`;
    return { refusal: { code: "invalid_input", message } };
  } catch (error) {
    logException(error, ctx.env, { callId: ctx.callId, tool: tool.name, traceId: ctx.traceId });
    return { refusal: { code: "internal", message: "The input could not be checked." } };
  }
}

export async function admit(call: Invocation, input: unknown): Promise<Admission> {
  const valid = await validate(call, input);
  if (valid.refusal) return valid;
  const { args } = valid;
  const { approval } = call.tool.definition;
  if (typeof approval !== "function" && !call.hooks.some((hooks) => hooks.beforeToolCall)) {
    return { args, needsApproval: approval };
  }

  const result = await runUserCode(call, (ctx) => consult(call, args, ctx), {
    cancel: call.cancel,
  });
  if (!("silence" in result)) {
    const verdict = result.refusal ? result : result.value;
    return verdict.refusal || verdict.needsApproval ? verdict : validate(call, input);
  }
  if (result.silence === CANCELLED) return { refusal: CANCELLED };
  const message = "A check before the call failed, so the call was not made.";
  return { refusal: { code: "blocked", message } };
}

async function consult(
  { tool, hooks }: Invocation,
  args: never,
  ctx: ToolContext,
): Promise<Admission> {
  const planned = { tool: tool.name, effect: tool.effect, input: args };
  for (const level of hooks) {
    const verdict = await level.beforeToolCall?.(planned, ctx);
    if (verdict?.block !== undefined) {
      return { refusal: { code: "blocked", message: String(verdict.block) } };
    }
  }
  const { approval } = tool.definition;
  const needed = typeof approval === "function" ? await approval(args, ctx) : approval;
  return { args, needsApproval: Boolean(needed) };
}
