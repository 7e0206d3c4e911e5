// Validates JSON against JSON Schema 2020-12. It is our own because a remote server can supply the
// schema and any caller the value, and no library that runs without `eval` bounds what the pair costs.

import type { JsonSchema } from "../../api/types.ts";
import { isObject } from "../../util/json.ts";
import { Budget, isOverBudget } from "../budget.ts";
import { closest, MAX_PROBLEMS, type Problem } from "../checked.ts";
import { type Resolver, refOf } from "../references.ts";
import { listOf, requiredOf } from "../walk.ts";
import { keysOf, rulesOf } from "./keywords.ts";
import { compilePattern } from "./pattern.ts";

/** One pass over a value. */
interface Pass {
  budget: Budget;
  /** A schema stops looking once it has found this many problems. */
  limit: number;
}

/** Which of a value's items or fields, by position, a schema has applied to. `unevaluated*` asks. */
type Evaluated = Uint8Array | undefined;

/** Gives an empty list for a value that fits. Lists are shared, so nobody changes one. */
type Check = (value: unknown, pass: Pass, evaluated?: Evaluated) => Problem[];

const NONE: Problem[] = [];
const NOT_ALLOWED = refusal("is not allowed");
const UNKNOWN_FIELD = refusal("unknown field");
const REQUIRED = refusal("is required");
const AMBIGUOUS = refusal("fits more than one of the schemas in oneOf");

/** The validator throws what `isOverBudget` knows, if a value is too much work. */
export function createValidator(
  root: JsonSchema,
  resolve: Resolver,
): (value: unknown) => Problem[] {
  const checks = new Map<unknown, Check>();

  /** Compiles on first use, which also lets a schema refer to itself. */
  function checkOf(schema: unknown, ifFalse = NOT_ALLOWED): Check {
    if (!isObject(schema)) return () => (schema === false ? ifFalse : NONE);
    let compiled: Check | undefined;
    const check: Check =
      checks.get(schema) ??
      ((value, pass, evaluated) => {
        compiled ??= compile(schema);
        return compiled(value, pass, evaluated);
      });
    checks.set(schema, check);
    return check;
  }

  function compile(schema: JsonSchema): Check {
    const parts = [
      ...rulesOf(schema).map(({ holds, problem }): Check => {
        const problems = [problem];
        return (value, { budget }) => (holds(value, budget) ? NONE : problems);
      }),
      ...fieldChecks(schema, checkOf),
      ...itemChecks(schema, checkOf),
      ...branchChecks(schema, checkOf),
    ];
    if (refOf(schema) !== undefined) parts.push(referenceCheck(checkOf(resolve(schema))));
    return withUnevaluated(schema, checkOf, allOf(parts));
  }

  const check = checkOf(root);
  return (value) => {
    // Most values fit, and deciding that is quicker if each branch stops at its first problem.
    const first = check(value, { budget: new Budget(value), limit: 1 });
    try {
      return first.length > 0
        ? check(value, { budget: new Budget(value), limit: MAX_PROBLEMS + 1 })
        : first;
    } catch (error) {
      if (isOverBudget(error)) return first;
      throw error;
    }
  };
}

type CheckOf = (schema: unknown, ifFalse?: Problem[]) => Check;

function allOf(checks: Check[]): Check {
  return (value, pass, evaluated) => {
    let problems = NONE;
    for (const check of checks) {
      pass.budget.spend(1);
      problems = join(problems, check(value, pass, evaluated), pass);
      if (problems.length >= pass.limit) break;
    }
    return problems;
  };
}

function referenceCheck(target: Check): Check {
  return (value, pass, evaluated) =>
    evaluated || typeof value !== "object"
      ? target(value, pass, evaluated)
      : pass.budget.once(target, value, () => target(value, pass));
}

function fieldChecks(schema: JsonSchema, checkOf: CheckOf): Check[] {
  const checks: Check[] = [];
  const declared = new Map(entriesOf(schema.properties).map(([k, field]) => [k, checkOf(field)]));
  const patterns = entriesOf(schema.patternProperties).map(([pattern, field]) => ({
    matches: compilePattern(pattern),
    check: checkOf(field),
  }));
  const other =
    isGiven(schema.additionalProperties) && checkOf(schema.additionalProperties, UNKNOWN_FIELD);
  const name = isGiven(schema.propertyNames) && checkOf(schema.propertyNames);

  if (requiredOf(schema).length > 0) checks.push(requiredCheck(requiredOf(schema)));
  if (declared.size > 0 || patterns.length > 0 || other || name) {
    checks.push((value, pass, evaluated) => {
      if (!isObject(value)) return NONE;
      let problems = NONE;
      let position = 0;
      for (const key of keysOf(value, pass.budget)) {
        let found = declared.get(key)?.(value[key], pass);
        for (const { matches, check } of patterns) {
          if (matches(key, pass.budget)) found = join(found ?? NONE, check(value[key], pass), pass);
        }
        if (other) found ??= other(value[key], pass);
        if (found && evaluated) evaluated[position] = 1;
        if (name && name(key, pass).length > 0) found = refusal("this name is not allowed");
        problems = join(problems, found ?? NONE, pass, key);
        if (problems.length >= pass.limit) break;
        position++;
      }
      return problems;
    });
  }
  const { dependencies, dependentRequired, dependentSchemas } = schema;
  for (const [key, need] of [dependencies, dependentRequired, dependentSchemas].flatMap(
    entriesOf,
  )) {
    const check = Array.isArray(need) ? requiredCheck(need) : checkOf(need);
    checks.push((value, pass, evaluated) =>
      isObject(value) && Object.hasOwn(value, key) ? check(value, pass, evaluated) : NONE,
    );
  }
  return checks;
}

function requiredCheck(keys: string[]): Check {
  return allOf(
    keys.map((key) => {
      const missing = REQUIRED.map((problem) => ({ ...problem, path: [key] }));
      return (value) => (!isObject(value) || Object.hasOwn(value, key) ? NONE : missing);
    }),
  );
}

function itemChecks(schema: JsonSchema, checkOf: CheckOf): Check[] {
  const checks: Check[] = [];
  // A schema under a keyword that JSON Schema lacks has not been upgraded, and may be a draft-7 tuple.
  const leading = listOf(schema.prefixItems ?? schema.items).map((item) => checkOf(item));
  const rest = isGiven(schema.items) ? checkOf(schema.items) : undefined;
  if (leading.length > 0 || rest) {
    checks.push((value, pass, evaluated) => {
      if (!Array.isArray(value)) return NONE;
      const count = rest ? value.length : Math.min(value.length, leading.length);
      evaluated?.fill(1, 0, count);
      let problems = NONE;
      for (let index = 0; index < count && problems.length < pass.limit; index++) {
        pass.budget.spend(0.5);
        const check = (leading[index] ?? rest) as Check;
        problems = join(problems, check(value[index], pass), pass, index);
      }
      return problems;
    });
  }
  if (isGiven(schema.contains)) {
    const check = checkOf(schema.contains);
    const min = Number(schema.minContains ?? 1);
    const max = Number(schema.maxContains ?? Infinity);
    const range = max === Infinity ? `at least ${min}` : `${min} to ${max}`;
    const problems = refusal(`must have ${range} items that fit the schema in contains`);
    checks.push((value, pass, evaluated) => {
      if (!Array.isArray(value)) return NONE;
      pass.budget.spend(value.length / 2);
      let count = 0;
      value.forEach((item, index) => {
        if (check(item, pass).length > 0) return;
        count++;
        if (evaluated) evaluated[index] = 1;
      });
      return count >= min && count <= max ? NONE : problems;
    });
  }
  return checks;
}

function branchChecks(schema: JsonSchema, checkOf: CheckOf): Check[] {
  const checks = listOf(schema.allOf).map((part) => checkOf(part));
  for (const keyword of ["anyOf", "oneOf"]) {
    if (!Array.isArray(schema[keyword])) continue;
    const branches = schema[keyword].map((branch) => tentative(checkOf(branch)));
    checks.push((value, pass, evaluated) => {
      const failures: Problem[][] = [];
      for (const branch of branches) {
        const problems = branch(value, pass, evaluated);
        if (problems.length > 0) failures.push(problems);
        else if (keyword === "anyOf" && !evaluated) return NONE;
      }
      const fitting = branches.length - failures.length;
      if (fitting > 0) return keyword === "oneOf" && fitting > 1 ? AMBIGUOUS : NONE;
      if (pass.limit === 1 || failures.length === 0) return failures[0] ?? NOT_ALLOWED;
      pass.budget.spend(16 * failures.length);
      return closest(failures);
    });
  }
  if (isGiven(schema.not)) {
    const check = checkOf(schema.not);
    checks.push((value, pass) => (check(value, pass).length > 0 ? NONE : NOT_ALLOWED));
  }
  if (isGiven(schema.if)) {
    const condition = tentative(checkOf(schema.if));
    const [ifSo, ifNot] = [checkOf(schema.then), checkOf(schema.else)];
    checks.push((value, pass, evaluated) =>
      (condition(value, pass, evaluated).length > 0 ? ifNot : ifSo)(value, pass, evaluated),
    );
  }
  return checks;
}

/** A check that counts as having evaluated something only if the value fits. */
function tentative(check: Check): Check {
  return (value, pass, evaluated) => {
    pass.budget.spend(1 + (evaluated ? 8 + evaluated.length / 8 : 0));
    const trial = evaluated?.slice();
    const problems = check(value, pass, trial);
    if (trial && problems.length === 0) evaluated?.set(trial);
    return problems;
  };
}

function withUnevaluated(schema: JsonSchema, checkOf: CheckOf, check: Check): Check {
  const { unevaluatedItems, unevaluatedProperties } = schema;
  const items = isGiven(unevaluatedItems) && checkOf(unevaluatedItems);
  const fields = isGiven(unevaluatedProperties) && checkOf(unevaluatedProperties, UNKNOWN_FIELD);
  if (!items && !fields) return check;
  return (value, pass, outer) => {
    const rest = Array.isArray(value) ? items : isObject(value) && fields;
    if (!rest) return check(value, pass, outer);
    const keys = isObject(value) ? keysOf(value, pass.budget) : undefined;
    const evaluated = new Uint8Array((keys ?? (value as unknown[])).length);
    pass.budget.spend(8 + evaluated.length / 2);
    let problems = check(value, pass, evaluated);
    // After a failure, a field that the schema declares may not have been reached.
    if (problems.length > 0) return problems;
    for (let index = 0; index < evaluated.length && problems.length < pass.limit; index++) {
      const key = keys?.[index] ?? index;
      if (!evaluated[index]) problems = join(problems, rest(Object(value)[key], pass), pass, key);
    }
    outer?.fill(1);
    return problems;
  };
}

/** Both lists, up to the limit. With `key`, the second is about that member of the value. */
function join(problems: Problem[], more: Problem[], pass: Pass, key?: string | number): Problem[] {
  if (more.length === 0) return problems;
  if (problems.length === 0 && key === undefined) return more;
  pass.budget.spend(2 * more.length);
  const moved =
    key === undefined
      ? more
      : more.map(({ path, message, kind }) => ({ path: [key, ...path], message, kind }));
  return problems.length === 0 ? moved : [...problems, ...moved].slice(0, pass.limit);
}

function refusal(message: string): Problem[] {
  return [{ path: [], message }];
}

/** Go and Java write `null` for a keyword that they do not use. */
function isGiven(schema: unknown): boolean {
  return schema !== undefined && schema !== null;
}

function entriesOf(map: unknown): [string, unknown][] {
  return isObject(map) ? Object.entries(map) : [];
}
