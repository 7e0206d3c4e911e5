// What turns a tool's answer into the call's outcome: output checks, then the after hooks.
import { Buffer } from "node:buffer";
import { Content } from "../catalog/content.ts";
import type { FinishedCall } from "../catalog/hooks.ts";
import type { ToolContext } from "../catalog/tool.ts";
import { isObject } from "../digest.ts";
import { type Answer, type Invocation, runUserCode } from "./invocation.ts";
import { failed, type Outcome, withoutOutput } from "./outcome.ts";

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

export async function checkOutput(call: Invocation, value: unknown): Promise<Outcome> {
  const schema = call.tool.output;
  if (!schema) return asJson(call, value);
  const rich = value instanceof Content;
  try {
    const checked = await schema.check(rich ? value.metadata : (value ?? null));
    if (checked.problems !== undefined) return invalid(call, checked.problems);
    return asJson(call, rich ? new Content(value.content, checked.value) : checked.value);
  } catch {
    return invalid(call, "it could not be checked");
  }
}

/** A copy that is plain JSON, so that what is answered is exactly what is stored. */
function asJson(call: Invocation, value: unknown): Outcome {
  const rich = value instanceof Content;
  if (rich && !(Array.isArray(value.content) && value.content.every(isBlock))) {
    return invalid(call, "content() takes a list of text, image, audio or resource blocks");
  }
  let json: string;
  try {
    json = JSON.stringify(value) ?? "null";
  } catch {
    return invalid(call, "it is not JSON");
  }
  const { outputBytes } = call.limits;
  // No character takes more than three bytes, so most outputs need no counting.
  if (json.length * 3 > outputBytes && Buffer.byteLength(json) > outputBytes) {
    const message = `The output is larger than the limit of ${outputBytes} bytes.`;
    return withoutOutput(call.tool.effect, { code: "output_too_large", message });
  }
  const output: unknown = JSON.parse(json);
  return rich ? { status: "ok", output, outputType: "content" } : { status: "ok", output };
}

function isBlock(block: unknown): boolean {
  if (!isObject(block)) return false;
  const has = (...fields: string[]): boolean => fields.every((f) => typeof block[f] === "string");
  if (block.type === "text") return has("text");
  if (block.type === "image" || block.type === "audio") return has("data", "mimeType");
  if (block.type === "resource_link") return has("uri", "name");
  return block.type === "resource" && isObject(block.resource);
}

function invalid({ tool }: Invocation, problem: string): Outcome {
  const message = `The output of ${tool.name} is invalid: ${problem}`;
  return withoutOutput(tool.effect, { code: "invalid_output", message });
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
    if (!replacement) continue;
    if ("output" in replacement) outcome = asJson(call, replacement.output);
    else if (outcome.status === "error")
      outcome = failed(outcome.error.code, String(replacement.error));
    else
      outcome = withoutOutput(effect, { code: "tool_error", message: String(replacement.error) });
  }
  return outcome;
}
