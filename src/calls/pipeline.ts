// The one path of every call: validate → before hooks → approval → record intent → run → after hooks.
import type { Failure } from "../api/types.ts";
import { isSampled, toolSpan, traced } from "../telemetry/spans.ts";
import { backoffMs, pause } from "../util/time.ts";
import { admit, validate } from "./admit.ts";
import { conclude } from "./conclude.ts";
import type { Invocation } from "./invocation.ts";
import { CANCELLED, doubtOf, type Outcome } from "./outcome.ts";
import { type Answer, runUserCode, type Silence } from "./user-code.ts";

const DEFAULT_ATTEMPTS = 3;

export type Result = Outcome | { status: "pending" } | Unanswered;

interface Unanswered {
  status: "unknown";
  error: Failure;
  /** Each gives an outcome if an unanswered attempt ends in a way that settles the call. */
  late: Promise<Outcome | undefined>[];
}

/** What a log knows of the call, and how it learns of attempts. A read needs no log. */
export interface Journal {
  /** The hooks and the approval rule have had their say already. */
  admitted?: boolean;
  /** Attempts that a crash cut off. */
  lostAttempts?: number;
  /** Resolves once the attempt is on record. */
  beforeAttempt?(): Promise<void>;
}

export const INTERRUPTED: Failure = {
  code: "interrupted",
  message: "The Worker restarted during the call.",
};

export function runPipeline(call: Invocation, input: unknown, journal?: Journal): Promise<Result> {
  // Logged work may outlive its request, whose span then says nothing about sampling.
  if (!journal && !isSampled()) return admitAndRun(call, input, {});
  return traced(
    toolSpan(call.tool.name, call.ctx.callId),
    call.trace,
    () => admitAndRun(call, input, journal ?? {}),
    (result) => ({ "error.type": "error" in result ? result.error.code : undefined }),
  );
}

async function admitAndRun(call: Invocation, input: unknown, journal: Journal): Promise<Result> {
  const admission = await (journal.admitted ? validate : admit)(call, input);
  if (admission.refusal) return giveUp(call, admission.refusal, journal.lostAttempts ?? 0);
  if (admission.needsApproval) return { status: "pending" };
  return await attemptUntilAnswered(call, input, admission.args, journal);
}

async function attemptUntilAnswered(
  call: Invocation,
  input: unknown,
  firstArgs: never,
  journal: Journal,
): Promise<Result> {
  let args = firstArgs;
  const { definition, effect } = call.tool;
  const { cancel } = call;
  const attempts = effect === "write" ? 1 : (definition.retry?.attempts ?? DEFAULT_ATTEMPTS);
  const firstDelayMs = definition.retry?.delayMs ?? call.limits.retryDelayMs;
  const late: Promise<Answer | Silence>[] = [];
  let unanswered = journal.lostAttempts ?? 0;
  let reason = INTERRUPTED;

  while (unanswered < attempts) {
    if (unanswered > 0) {
      await pause(backoffMs(firstDelayMs, unanswered), cancel?.signal);
      const again = await validate(call, input);
      if (again.refusal) break;
      args = again.args;
    }
    if (journal.beforeAttempt && !cancel?.signal.aborted) await journal.beforeAttempt();
    // Looking at a connection's signal is dear, so an unlogged first attempt does not.
    if ((journal.beforeAttempt || unanswered > 0) && cancel?.signal.aborted) {
      reason = CANCELLED;
      break;
    }
    const result = await runUserCode(call, (ctx) => definition.run(args, ctx), {
      attempt: unanswered + 1,
      cancel,
    });
    if (!("silence" in result)) {
      if (settles(call, result, unanswered)) return conclude(call, args, result);
      break;
    }
    unanswered++;
    reason = result.silence;
    if (result.late) late.push(result.late);
  }

  const result = giveUp(call, reason, unanswered);
  if (result.status === "error") return conclude(call, args, { refusal: reason });
  result.late = late.map(async (attempt) => {
    const answer = await attempt;
    if ("silence" in answer || !settles(call, answer, unanswered - 1)) return undefined;
    return conclude(call, args, answer);
  });
  return result;
}

/** A refusal speaks for its own attempt only. Another that went unanswered may have succeeded. */
function settles({ tool }: Invocation, answer: Answer, othersUnanswered: number): boolean {
  return !answer.refusal || othersUnanswered === 0 || tool.effect === "read";
}

function giveUp(
  { tool }: Invocation,
  reason: Failure,
  unanswered: number,
): Unanswered | (Outcome & { status: "error" }) {
  return tool.effect === "read" || unanswered === 0
    ? { status: "error", error: reason }
    : { status: "unknown", error: doubtOf(reason), late: [] };
}
