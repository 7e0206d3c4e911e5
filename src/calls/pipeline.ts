// The one path of every call: validate → repeats → before hooks → approval → intent → run → outcome.

import type { Failure, InputRequest, Json } from "../api/types.ts";
import type { ToolContext } from "../catalog/context.ts";
import { Later } from "../catalog/deferred.ts";
import type { Approval, Tool } from "../catalog/tool.ts";
import { logException } from "../telemetry/log.ts";
import { isSampled, toolSpan, traced } from "../telemetry/spans.ts";
import { copyJson, isObject } from "../util/json.ts";
import { backoffMs, pause, within } from "../util/time.ts";
import { type Invocation, runToolCode, withToken } from "./invocation.ts";
import { conclude, type Outcome } from "./outcome.ts";
import { type Answer, CANCELLED, type NoAnswer, type Refusal } from "./user-code.ts";

const DEFAULT_ATTEMPTS = 3;

export const INTERRUPTED: Failure = {
  code: "interrupted",
  message: "The Worker restarted during the call.",
};

const NOT_DEFERRED: Failure = {
  code: "misconfigured",
  message: "The tool returned later(), but has no `deferred` option.",
};

/** `refused` is an error that came before any attempt. */
export type Result =
  | Outcome
  | { status: "refused"; error: Failure }
  | { status: "pending"; approval: Approval }
  | { status: "input_required"; request: InputRequest }
  | Begun
  | Unknown;

/** The tool returned `later(state)`. */
export interface Begun {
  status: "deferred";
  state: Json;
}

interface Unknown {
  status: "unknown";
  error: Failure;
  /** Each gives something if an unanswered attempt ends in a way that says what became of the call. */
  late: Promise<Outcome | Begun | undefined>[];
}

/** What a call that is in a log adds to the pipeline. A direct read needs none of it. */
export interface Logged {
  /** What is already known of approval: whose is needed, or that it has been given. */
  approval?: Approval | "given";
  /** What it needs even if its tool asks for none. */
  leastApproval: Approval;
  /** Why the call must not be made because of an identical one, if so. */
  findRepeat(args: unknown): Promise<Failure | undefined>;
  /** Attempts that a crash cut off. */
  lostAttempts: number;
  /** Resolves once the intent to make an attempt is on disk, with what that adds to its `ctx`. */
  beforeAttempt(): Promise<Partial<ToolContext> | undefined>;
}

/** `args` is the input as the schema parsed it. */
type Admission = { args: never; needsApproval?: Approval; refusal?: undefined } | Refusal;

/** Rejects only if `logged` does. */
export function runPipeline(call: Invocation, input: unknown, logged?: Logged): Promise<Result> {
  // Logged work may outlive its request, so that request's sampling does not apply to it.
  if (!logged && !isSampled()) return admitAndRun(call, input);
  return traced(
    toolSpan(call.tool.name, call.ctx.callId),
    call.trace,
    () => admitAndRun(call, input, logged),
    (result) => ({ "error.type": "error" in result ? result.error.code : undefined }),
  );
}

async function admitAndRun(call: Invocation, input: unknown, logged?: Logged): Promise<Result> {
  const valid = await validate(call, input);
  const lostAttempts = logged?.lostAttempts ?? 0;
  if (lostAttempts > 0) {
    if (valid.refusal) return giveUp(call, valid.refusal, lostAttempts);
    return await attemptUntilAnswered(call, input, valid.args, logged);
  }
  if (valid.refusal) return { status: "refused", error: valid.refusal };
  const repeat = logged && (await logged.findRepeat(valid.args));
  if (repeat) return { status: "refused", error: repeat };
  const approval = logged?.approval;
  if (approval && approval !== "given") return { status: "pending", approval };

  const admission = await admit(call, input, valid.args, approval === "given");
  if (admission.refusal) return asked(admission) ?? { status: "refused", error: admission.refusal };
  const needed = admission.needsApproval || (approval !== "given" && logged?.leastApproval);
  if (needed) return { status: "pending", approval: needed };
  return await attemptUntilAnswered(call, input, admission.args, logged);
}

/** The arguments are a copy, so that no hook or attempt can change what the next one gets. */
export async function validate(call: Invocation, input: unknown): Promise<Admission> {
  const { tool, ctx } = call;
  try {
    const checked = await within(call.timeoutMs, tool.input.check(copyJson(input)));
    if (checked.problems === undefined) return { args: checked.value as never };
    const message = `Invalid input for ${tool.name}: ${checked.problems}`;
    return { refusal: { code: "invalid_input", message } };
  } catch (error) {
    logException(
      error,
      ctx.env,
      { callId: ctx.callId, tool: tool.name, traceId: ctx.traceId },
      input,
    );
    return { refusal: { code: "internal", message: "The input could not be checked." } };
  }
}

/** The input for the after hooks: parsed, or as it was sent if today's schema refuses it. */
export async function argsOf(call: Invocation): Promise<unknown> {
  const valid = await validate(call, call.input);
  return valid.refusal ? call.input : valid.args;
}

/** Asks the before hooks about a valid input, and then the approval rule, unless it `isApproved`. */
export async function admit(
  call: Invocation,
  input: unknown,
  args: never,
  isApproved: boolean,
): Promise<Admission> {
  const approval = isApproved ? false : call.tool.definition.approval;
  if (typeof approval !== "function" && !call.hooks.some((hooks) => hooks.beforeToolCall)) {
    return { args, needsApproval: approval };
  }

  const { cancel } = call;
  const result = await runToolCode(call, (ctx) => runBeforeHooks(call, args, approval, ctx), {
    cancel,
  });
  if (!("noAnswer" in result)) {
    const verdict = result.refusal ? result : result.value;
    // The hooks may have changed their copy of the arguments, so the tool gets a new one.
    return verdict.refusal || verdict.needsApproval ? verdict : validate(call, input);
  }
  if (result.noAnswer === CANCELLED) return { refusal: CANCELLED };
  const message = "A check before the call failed, so the call was not made.";
  return { refusal: { code: "blocked", message } };
}

async function runBeforeHooks(
  { tool, hooks }: Invocation,
  args: never,
  approval: Tool["approval"],
  ctx: ToolContext,
): Promise<Admission> {
  const planned = { tool: tool.name, effect: tool.effect, input: args };
  for (const level of hooks) {
    const verdict = await level.beforeToolCall?.(planned, ctx);
    // A slip of the pen must not let through a call that the hook meant to stop.
    if (isObject(verdict) && "blocked" in verdict) throw new Error("A hook blocks with { block }.");
    if (verdict?.block !== undefined) {
      return { refusal: { code: "blocked", message: String(verdict.block) } };
    }
  }
  const needed = typeof approval === "function" ? await approval(args, ctx) : approval;
  return { args, needsApproval: needed === "owner" ? needed : Boolean(needed) };
}

async function attemptUntilAnswered(
  call: Invocation,
  input: unknown,
  firstArgs: never,
  logged?: Logged,
): Promise<Result> {
  let args = firstArgs;
  const { definition, effect } = call.tool;
  const { cancel } = call;
  const attempts = effect === "write" ? 1 : (definition.retry?.attempts ?? DEFAULT_ATTEMPTS);
  const firstDelayMs = definition.retry?.delayMs ?? call.limits.retryDelayMs;
  const late: Promise<Answer | NoAnswer>[] = [];
  let unanswered = logged?.lostAttempts ?? 0;
  let reason = INTERRUPTED;

  while (unanswered < attempts) {
    if (unanswered > 0) {
      await pause(backoffMs(firstDelayMs, unanswered), cancel?.signal);
      const again = await validate(call, input);
      if (again.refusal) break;
      args = again.args;
    }
    const added = logged && !cancel?.signal.aborted && (await logged.beforeAttempt());
    // Reading `request.signal` costs CPU, so the first attempt of a direct read skips it.
    if ((logged || unanswered > 0) && cancel?.signal.aborted) {
      reason = CANCELLED;
      break;
    }
    const run = (ctx: ToolContext): unknown => definition.run(args, Object.assign(ctx, added));
    const result = await runToolCode(call, withToken(call, run), {
      attempt: unanswered + 1,
      cancel,
    });
    if (!("noAnswer" in result)) {
      if (!settles(call, result, unanswered)) break;
      if (!result.refusal && result.value instanceof Later && !definition.deferred) {
        [reason, unanswered] = [NOT_DEFERRED, unanswered + 1];
        break;
      }
      return asked(result) ?? (await begunOrEnded(call, args, result));
    }
    unanswered++;
    reason = result.noAnswer;
    if (result.late) late.push(result.late);
  }

  const result = giveUp(call, reason, unanswered);
  if (result.status === "error") return conclude(call, args, { refusal: reason });
  result.late = late.map(async (attempt) => {
    const answer = await attempt;
    if ("noAnswer" in answer || !settles(call, answer, unanswered - 1)) return undefined;
    return begunOrEnded(call, args, answer);
  });
  return result;
}

function asked(answer: Answer): Result | undefined {
  return answer.refusal && answer.request && { status: "input_required", request: answer.request };
}

function begunOrEnded(call: Invocation, args: never, answer: Answer): Begun | Promise<Outcome> {
  if (answer.refusal || !(answer.value instanceof Later)) return conclude(call, args, answer);
  return { status: "deferred", state: answer.value.state };
}

/** A `ToolError` proves only that its own attempt failed. An unanswered one may have succeeded. */
function settles({ tool }: Invocation, answer: Answer, othersUnanswered: number): boolean {
  return !answer.refusal || othersUnanswered === 0 || tool.effect === "read";
}

function giveUp(
  { tool }: Invocation,
  reason: Failure,
  unanswered: number,
): Unknown | (Outcome & { status: "error" }) {
  return tool.effect === "read" || unanswered === 0
    ? { status: "error", error: reason }
    : { status: "unknown", error: asUnknown(reason), late: [] };
}

/** The error of an `unknown` call, from the reason why no answer came. */
export function asUnknown({ code, message }: Failure): Failure {
  return { code, message: `${message} It may or may not have taken effect, so do not repeat it.` };
}
