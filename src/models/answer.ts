// A provider may be a user's own code, and passes on what a server sent. What it returns is checked
// here, before any of it is stored.
import * as z from "zod";
import type { Limits } from "../api/limits.ts";
import type { Usage } from "../api/types.ts";
import { isDeeperThan } from "../util/json.ts";
import { tooLarge } from "./failures.ts";
import { type ModelAnswer, ModelError, type RequestedCall } from "./provider.ts";

/** Far past `limits.batchSize`, at which a model is still told to ask for less. */
export const MAX_CALLS = 1000;

const optional = <Schema extends z.ZodType>(schema: Schema) =>
  schema.nullish().transform((value) => value ?? undefined);

const shape = z.object({
  text: optional(z.string()),
  calls: optional(
    z.array(
      z.object({
        name: z.string(),
        input: z.unknown().optional(),
        providerId: optional(z.string()),
        problem: optional(z.string()),
      }),
    ),
  ),
  stopped: optional(z.enum(["length", "refusal"])),
  unmarked: optional(z.boolean()),
  replay: z.unknown().optional(),
});

/** `null` counts as absent. Throws a `fatal` error that names what else is wrong. */
export function checkAnswer(given: unknown, { answerChars, bodyDepth }: Limits): ModelAnswer {
  const parsed = shape.safeParse(given);
  if (!parsed.success) {
    const { path, message } = parsed.error.issues[0] as z.core.$ZodIssue;
    throw malformed(`${["answer", ...path].join(".")}: ${message}`);
  }
  const answer = { ...parsed.data, text: parsed.data.text ?? "" } as ModelAnswer;
  if (answer.calls && answer.calls.length > MAX_CALLS) throw tooManyCalls();
  let chars = jsonOf(answer.replay, "replay").length;
  answer.calls &&= answer.calls.map((call): RequestedCall => {
    const json = jsonOf(call, "calls");
    chars += json.length;
    if (!isDeeperThan(json, bodyDepth + 1)) return call;
    return { ...call, input: {}, problem: `The arguments are nested over ${bodyDepth} deep.` };
  });
  if (Math.max(chars, answer.text.length) > answerChars) throw tooLarge(answerChars);
  return answer;
}

/** Counts that are safe to add up. An odd one is left out, and does not spoil the answer. */
export function checkUsage(given: unknown): Partial<Usage> {
  const usage: Partial<Usage> = {};
  for (const name of ["inputTokens", "outputTokens", "cachedTokens"] as const) {
    const count = Math.ceil(Number(Object(given)[name]));
    if (Number.isSafeInteger(count) && count >= 0) usage[name] = count;
  }
  return usage;
}

export function malformed(problem: string): ModelError {
  return new ModelError("fatal", `The provider's answer is malformed. ${problem}`);
}

export function tooManyCalls(): ModelError {
  return new ModelError("fatal", `The answer has over ${MAX_CALLS} calls.`);
}

function jsonOf(value: unknown, field: string): string {
  try {
    return JSON.stringify(value) ?? "";
  } catch {
    throw malformed(`answer.${field}: It cannot be written as JSON.`);
  }
}
