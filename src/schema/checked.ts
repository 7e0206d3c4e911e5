import type { JsonSchema } from "../api/types.ts";
import type { Awaitable } from "../util/time.ts";

export type Checked = { value: unknown; problems?: undefined } | { problems: string };

/** A zod schema or a JSON Schema, ready for use. */
export interface CompiledSchema {
  /** JSON Schema 2020-12. */
  json: JsonSchema;
  /** Each problem names its field. A refinement that throws makes this throw. */
  check(value: unknown): Awaitable<Checked>;
}

export const MAX_PROBLEMS = 10;

export function summarize(problems: string[]): Checked {
  const shown = problems.slice(0, MAX_PROBLEMS).map((problem) => problem.slice(0, 500));
  if (problems.length > MAX_PROBLEMS) shown.push("and more");
  return { problems: shown.join("; ") };
}
