// What turns a tool's answer into the call's outcome: output checks, then the after hooks.

import type { FinishedCall } from "../catalog/hooks.ts";
import type { ToolContext } from "../catalog/tool.ts";
import { isObject } from "../util/json.ts";
import type { Invocation } from "./invocation.ts";
import { failed, type Outcome, withoutOutput } from "./outcome.ts";
import { asJson, checkOutput } from "./output.ts";
import { type Answer, runUserCode } from "./user-code.ts";

/** Every answer passes through here, late and reconciled ones too. Never rejects. */
export async function conclude(call: Invocation, args: unknown, answer: Answer): Promise<Outcome> {
  if (call.ctx.mcp && !answer.refusal && asksForInput(answer.value)) {
    return { status: "ok", output: answer.value, outputType: "input_required" };
  }
  const outcome: Outcome = answer.refusal
    ? { status: "error", error: answer.refusal }
    : await checkOutput(call, answer.value);
  if (!call.hooks.some((hooks) => hooks.afterToolCall)) return outcome;

  const result = await runUserCode(call, (ctx) => consultHooks(call, args, outcome, ctx));
  if ("value" in result) return result.value;
  const problem =
    "refusal" in result
      ? result.refusal
      : {
          code: "output_withheld",
          message: "A check after the call failed, so its result is withheld.",
        };
  return outcome.status === "ok"
    ? withoutOutput(call.tool.effect, problem)
    : { status: "error", error: problem };
}

function asksForInput(value: unknown): boolean {
  return isObject(value) && value.resultType === "input_required";
}

async function consultHooks(
  call: Invocation,
  input: unknown,
  original: Outcome,
  ctx: ToolContext,
): Promise<Outcome> {
  const { name: tool, effect } = call.tool;
  let outcome = original;
  for (const level of call.hooks.toReversed()) {
    const finished = { tool, effect, input, ...outcome } as FinishedCall;
    const replacement = await level.afterToolCall?.(finished, ctx);
    if (replacement) outcome = replace(call, outcome, replacement);
  }
  return outcome;
}

/** A hook changes what is said of a change, never whether it happened. */
function replace(
  call: Invocation,
  outcome: Outcome,
  replacement: { output: unknown } | { error: string },
): Outcome {
  const { effect } = call.tool;
  const said = "output" in replacement ? replacement.output : replacement.error;
  if ("output" in replacement && (outcome.status === "ok" || effect === "read")) {
    return asJson(call, said);
  }
  const message = typeof said === "string" ? said : (JSON.stringify(said) ?? "The call failed.");
  if (outcome.status === "error") return failed(outcome.error.code, message);
  return withoutOutput(effect, { code: "tool_error", message });
}
