// What checking a value gives, whichever kind of schema did it.
import type { JsonSchema } from "../api/types.ts";
import { atPath, describeInexact, inexactNumbers, type Path } from "../util/json.ts";
import type { Awaitable } from "../util/time.ts";
import { isOverBudget } from "./budget.ts";

export type Checked = { value: unknown; problems?: undefined } | { problems: string };

/** A zod schema or a JSON Schema, ready for use. */
export interface CompiledSchema {
  /** JSON Schema 2020-12. */
  json: JsonSchema;
  /** Whether a value that passes may break a `pattern` or `format` as `json` states it. */
  isLooserThanJson: boolean;
  /** Each problem names its field. A refinement that throws makes this throw. */
  check(value: unknown): Awaitable<Checked>;
}

export interface Problem {
  path: Path;
  message: string;
  /** The value is of another type, is not an allowed constant, or fits no branch of a union. */
  kind?: keyof typeof NEARNESS;
}

/**
 * How close a branch came, beside how deep its problem lies. A wrong constant, such as a `kind` field,
 * shows that the branch was not meant. Failing at a further union shows that it got that far.
 */
const NEARNESS = { constant: -0.5, type: 0, union: 0.25 };

/** A check stops once it has found more than this. */
export const MAX_PROBLEMS = 10;
const MAX_MESSAGE_CHARS = 500;

export function report(problems: Problem[], value: unknown): Checked {
  const shown = problems.slice(0, MAX_PROBLEMS).map((problem) => {
    const { path, message } = inexactText(problem, value) ?? problem;
    return atPath(path, message.slice(0, MAX_MESSAGE_CHARS));
  });
  if (problems.length > MAX_PROBLEMS) shown.push("and more");
  return { problems: shown.join("; ").toWellFormed() };
}

/** The refusal of a value that used up its budget. Any other error is thrown again. */
export function tooComplex(error: unknown): Checked {
  if (!isOverBudget(error)) throw error;
  return { problems: "it takes too much work to check against the schema; send less at once" };
}

/** What is wrong with a value that fits no branch of a union: the branches that came closest. */
export function closest(branches: Problem[][]): Problem[] {
  const depths = branches.map((problems) =>
    Math.min(...problems.map(({ path, kind }) => path.length + NEARNESS[kind ?? "type"])),
  );
  const deepest = Math.max(...depths);
  const nearest = branches.filter((_, index) => depths[index] === deepest);
  const fewest = Math.min(...nearest.map(({ length }) => length));
  const best = nearest.filter(({ length }) => length === fewest).slice(0, MAX_PROBLEMS);
  const [first = [], ...others] = best;
  const shared = first.filter((one) =>
    others.every((all) => all.some((other) => isSame(one, other))),
  );
  if (shared.length > 0) return shared;
  const options = new Set(
    best.map((problems) =>
      problems
        .slice(0, 3)
        .map(({ path, message }) => atPath(path, message))
        .join(", "),
    ),
  );
  const message = `(${[...options].join(") or (")})`.slice(0, MAX_MESSAGE_CHARS);
  return [{ path: [], message, kind: first[0]?.kind === "constant" ? "constant" : "union" }];
}

function isSame(one: Problem, other: Problem): boolean {
  const isSamePath =
    one.path.length === other.path.length &&
    one.path.every((key, index) => key === other.path[index]);
  return isSamePath && one.message === other.message;
}

/** Text stays text if decoding it would round a number. That is then the cause to report. */
function inexactText({ path, kind }: Problem, root: unknown): Problem | undefined {
  const text = kind && path.reduce((value, key) => Object(value)[key], root);
  if (typeof text !== "string") return undefined;
  const [first] = /^(\s*[[{]|-?\d[\d.eE+-]*$)/.test(text) ? inexactNumbers(text) : [];
  if (!first || Number.isNaN(Number(first.digits))) return undefined;
  return { path, message: describeInexact(first.digits) };
}
