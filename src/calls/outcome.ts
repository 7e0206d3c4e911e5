// What turns a tool's answer into the call's outcome: the checks of its output, then the after hooks.

import { Buffer } from "node:buffer";
import * as z from "zod";
import type { Call, Effect, Failure } from "../api/types.ts";
import { BLOCK, Content, Reply } from "../catalog/content.ts";
import type { ToolContext } from "../catalog/context.ts";
import type { FinishedCall } from "../catalog/hooks.ts";
import type { Reconciliation } from "../catalog/tool.ts";
import { hideSecrets } from "../telemetry/log.ts";
import {
  assertExact,
  isDeeperThan,
  isObject,
  LossyJsonError,
  mapStrings,
  parseExact,
  stringifyExact,
  Unparsed,
} from "../util/json.ts";
import { within } from "../util/time.ts";
import { isHeavierThan } from "../util/weigh.ts";
import { type Invocation, runToolCode } from "./invocation.ts";
import type { Answer } from "./user-code.ts";

/** How a call ended. */
export type Outcome =
  | ({ status: "ok" } & Pick<Call, "output" | "outputType" | "outputError" | "nextPage">)
  | { status: "error"; error: Failure };

/** Far deeper than real data, and shallow enough for every recursive reader. */
export const MAX_DEPTH = 500;

export const NOT_APPLIED: Failure = { code: "not_applied", message: "The change did not happen." };

const BLOCKS = z.array(BLOCK);

/** Every answer of a tool passes through here, late and reconciled ones too. Never rejects. */
export async function conclude(call: Invocation, args: unknown, answer: Answer): Promise<Outcome> {
  if (!answer.refusal && answer.value instanceof Reply && answer.value.fields.nextPage) {
    const { output, nextPage } = answer.value.fields;
    const outcome = await conclude({ ...call, takesUnparsed: false }, args, { value: output });
    return "output" in outcome ? { ...outcome, nextPage } : outcome;
  }
  if (call.ctx.mcp && !answer.refusal && asksForInput(answer.value)) {
    const output = mapStrings(answer.value, (text) => hideSecrets(text, call.secrets));
    return { status: "ok", output, outputType: "input_required" };
  }
  const { refusal } = answer;
  const outcome: Outcome = refusal
    ? {
        status: "error",
        error: { ...refusal, message: hideSecrets(String(refusal.message), call.secrets) },
      }
    : await checkOutput(call, answer.value);
  return hasAfterHooks(call) ? afterHooks(call, args, outcome) : outcome;
}

function hasAfterHooks({ hooks }: Invocation): boolean {
  return hooks.some((level) => level.afterToolCall);
}

/** The outcome as the after hooks leave it. Never rejects. */
export async function afterHooks(
  call: Invocation,
  args: unknown,
  outcome: Outcome,
): Promise<Outcome> {
  const result = await runToolCode(call, (ctx) => runAfterHooks(call, args, outcome, ctx), {
    outcome,
  });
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

/** What a `Reconciliation` says of a call, if it is sure. */
export function answerOfFinding(said: unknown): Answer | undefined {
  const finding = said as Reconciliation | undefined;
  if (finding?.status === "done") return { value: finding.output };
  if (finding?.status !== "never") return undefined;
  return { refusal: { ...NOT_APPLIED, message: finding.reason ?? NOT_APPLIED.message } };
}

function asksForInput(value: unknown): boolean {
  return isObject(value) && value.resultType === "input_required";
}

async function runAfterHooks(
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

/** A hook can replace a change's output or error message, but not its status. */
function replace(
  call: Invocation,
  outcome: Outcome,
  replacement: { output: unknown } | { error: string },
): Outcome {
  const { effect } = call.tool;
  const said = "output" in replacement ? replacement.output : replacement.error;
  // `{ output: call.output }`, of a call that has none.
  if ("output" in replacement && said === undefined && !("output" in outcome)) return outcome;
  if ("output" in replacement && (outcome.status === "ok" || effect === "read")) {
    const wasContent = outcome.status === "ok" && outcome.outputType === "content";
    return asJson(
      call,
      wasContent && hasBlocks(said) ? Object.assign(new Content([]), said) : said,
    );
  }
  const message = typeof said === "string" ? said : (JSON.stringify(said) ?? "The call failed.");
  if (outcome.status === "error") return { status: "error", error: { ...outcome.error, message } };
  return withoutOutput(effect, { code: "tool_error", message });
}

/** A hook is given `content()` as plain JSON, so only its shape says that a copy is still content. */
function hasBlocks(value: unknown): boolean {
  const blocks = isObject(value) && value.content;
  return Array.isArray(blocks) && blocks.every((block) => isObject(block) && "type" in block);
}

/** For an output that someone sends, and can send again: why it would not be stored. */
export async function problemOfOutput(
  call: Invocation,
  value: unknown,
): Promise<Failure | undefined> {
  const checked = await checkOutput(call, value);
  return checked.status === "ok" ? checked.outputError : checked.error;
}

/** Holds an output to its schema, to JSON and to the limits. */
async function checkOutput(call: Invocation, value: unknown): Promise<Outcome> {
  if (value instanceof Reply) {
    const { output, outputError } = value.fields;
    return outputError ? withoutOutput(call.tool.effect, outputError) : checkOutput(call, output);
  }
  const schema = call.tool.output;
  if (!schema) return asJson(call, value);
  const rich = value instanceof Content;
  try {
    const given = rich ? value.metadata : value;
    const checking = within(call.timeoutMs, schema.check(given ?? null));
    // What was checked may be the tool's own object, which other work could change during an `await`.
    const checked = checking instanceof Promise ? await checking : checking;
    if (checked.problems !== undefined) return invalid(call, checked.problems);
    return asJson(call, rich ? new Content(value.content, checked.value) : checked.value);
  } catch {
    return invalid(call, "it could not be checked");
  }
}

/** A copy that is plain JSON, so that what is answered is exactly what is stored. */
function asJson(call: Invocation, value: unknown): Outcome {
  const rich = value instanceof Content;
  const blocks = rich ? BLOCKS.safeParse(value.content) : undefined;
  if (blocks?.error) {
    return invalid(
      call,
      `a content block is wrong: ${z.prettifyError(blocks.error).slice(0, 500)}`,
    );
  }
  try {
    const written = stringifyExact(
      blocks ? { ...(value as Content), content: blocks.data } : value,
    );
    const json = hideSecrets(written, call.secrets);
    const refusal = pastLimits(call, json);
    if (refusal) return refusal;
    if (rich) return { status: "ok", output: parseExact(json), outputType: "content" };
    // Hiding a secret can spoil the JSON, which only parsing would show.
    const isPassedOn =
      call.takesUnparsed && json === written && /^[[{]/.test(json) && !hasAfterHooks(call);
    assertExact(json);
    return { status: "ok", output: isPassedOn ? new Unparsed(json) : JSON.parse(json) };
  } catch (error) {
    return invalid(call, error instanceof LossyJsonError ? error.message : "it is not JSON");
  }
}

function pastLimits(call: Invocation, json: string): Outcome | undefined {
  const { outputBytes } = call.limits;
  // No character takes more than three bytes, so most outputs need no counting.
  if (json.length * 3 > outputBytes && Buffer.byteLength(json) > outputBytes) {
    const message = `The output is larger than the limit of ${outputBytes} bytes.`;
    return withoutOutput(call.tool.effect, { code: "output_too_large", message });
  }
  if (isDeeperThan(json, MAX_DEPTH)) {
    return invalid(call, `it is nested more than ${MAX_DEPTH} levels deep`);
  }
  const { parsedBytes } = call.limits;
  if (isHeavierThan(json, parsedBytes)) {
    const message = `The output has so many objects and values that, parsed, it is larger than the limit of ${parsedBytes} bytes.`;
    return withoutOutput(call.tool.effect, { code: "output_too_large", message });
  }
  return undefined;
}

function invalid({ tool, secrets }: Invocation, problem: string): Outcome {
  const message = `The output of ${tool.name} is invalid: ${hideSecrets(problem, secrets)}`;
  return withoutOutput(tool.effect, { code: "invalid_output", message });
}

/** The tool answered, but its output cannot be given. A change that completed has not failed. */
export function withoutOutput(effect: Effect, problem: Failure): Outcome {
  return effect === "read"
    ? { status: "error", error: problem }
    : { status: "ok", outputError: problem };
}
