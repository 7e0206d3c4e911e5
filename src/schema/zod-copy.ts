// zod lists every problem that it finds, and tries each branch of each union afresh, so one value can
// take it all the time and memory there is. A tool's schema is therefore copied, with a guard around
// each part that repeats work. For an input, the copy also refuses unknown fields.
import * as z from "zod";
import { $constructor, $ZodType, clone, util } from "zod/v4/core";
import { describeInexact, isExact, isObject } from "../util/json.ts";
import { Budget } from "./budget.ts";
import { closest, MAX_PROBLEMS, type Problem } from "./checked.ts";

type Zod = z.core.$ZodType;
type Payload = z.core.ParsePayload;
type Parsed = util.MaybeAsync<Payload>;
type RawIssue = z.core.$ZodRawIssue;

/** The state of one parse. It travels in zod's context. */
export class Parse {
  readonly budget: Budget;
  /** The issues of the array or record whose members are being parsed. */
  listIssues: RawIssue[] = [];
  isInIntersection = false;

  constructor(value: unknown) {
    this.budget = new Budget(value);
  }
}

type Context = z.core.ParseContextInternal & { parse: Parse };

/** Stands in for a schema, and decides whether and how a value is parsed with it. */
type Guard = (payload: Payload, context: Context, inner: Zod["_zod"]) => Parsed;

/** zod starts every async refinement at once, and each holds a chain of promises. */
const SIZE_OF_WAITING = 10;
/** An intersection forgives a record the keys that its other side takes, so those count for less. */
const MAX_BAD_KEYS = 256;
const STEPS_PER_BRANCH = 3;
const STEPS_PER_ISSUE = 16;

const CHILD_FIELDS = ["innerType", "left", "right", "in", "out"];
const CHILD_LISTS = ["items", "options"];
/** The schemas that apply to any number of members. */
const MEMBER_FIELDS = ["element", "keyType", "valueType", "rest", "catchall"];

/** A copy of a schema that must be given `{ parse: new Parse(value) }` as its context. */
export function guardedCopy(root: Zod, refusesUnknown: boolean): Zod {
  const copies = { strict: new Map<Zod, Zod>(), loose: new Map<Zod, Zod>() };

  function copyOf(schema: Zod, isStrict: boolean): Zod {
    const known = isStrict ? copies.strict : copies.loose;
    if (!known.has(schema)) {
      // A schema that contains itself finds this in its own place.
      known.set(
        schema,
        guarded(() => copyOf(schema, isStrict), onceEach(schema)),
      );
      known.set(schema, build(schema, isStrict));
    }
    return known.get(schema) as Zod;
  }

  function build(schema: Zod, isStrict: boolean): Zod {
    const def = (schema as z.core.$ZodTypes)._zod.def;
    if (def.type === "number" && def.coerce) return guarded(() => schema, keepDigits);
    if (def.type === "lazy") {
      const inner = copyOf((schema as z.core.$ZodLazy)._zod.innerType, isStrict);
      // A lazy schema remembers what it resolved to, so its copy starts from a new definition.
      const fresh = { type: "lazy", checks: def.checks, error: def.error, getter: () => inner };
      return clone(schema, fresh as typeof def);
    }
    // A catch would answer the refusal with its fallback, and lose the known fields too. Of a pipe's
    // two sides, only the first that has a shape sees what the caller sent.
    const isOpaque = def.type === "pipe" && /^(transform|unknown|any)$/.test(def.in._zod.def.type);
    const copyChild = (child: unknown, field?: string): Zod =>
      copyOf(child as Zod, isStrict && def.type !== "catch" && (field !== "out" || isOpaque));

    const changes: Record<string, unknown> = {};
    let isList = false;
    for (const field of [...CHILD_FIELDS, ...CHILD_LISTS, ...MEMBER_FIELDS]) {
      const child: unknown = Reflect.get(def, field);
      if (Array.isArray(child)) changes[field] = child.map((item) => copyChild(item));
      if (!(child instanceof $ZodType) || child._zod.def.type === "never") continue;
      const copy = copyChild(child, field);
      isList ||= MEMBER_FIELDS.includes(field);
      changes[field] = MEMBER_FIELDS.includes(field) ? guarded(() => copy, member) : copy;
    }
    if (def.type === "object") {
      const fields = Object.entries(def.shape).map(([key, field]) => [key, copyChild(field)]);
      changes.shape = Object.fromEntries(fields);
      if (isStrict && !def.catchall) changes.catchall = z.never();
    }
    if (Object.keys(changes).length === 0) return schema;

    const copy = clone(schema, util.mergeDefs(def, changes));
    const hasNumberKeys = def.type === "record" && def.keyType._zod.def.type === "number";
    const exact = hasNumberKeys ? guarded(() => copy, keepDigits) : copy;
    if (isList) return guarded(() => exact, list);
    if (def.type === "intersection") return guarded(() => copy, intersection);
    if (def.type !== "union") return copy;
    return guarded(() => copy, union("discriminator" in def ? 1 : def.options.length));
  }

  return copyOf(root, refusesUnknown);
}

interface GuardDef extends z.core.$ZodTypeDef {
  inner(): Zod;
  guard: Guard;
}

const Guarded = $constructor<Zod, GuardDef>("Guarded", (self, def) => {
  $ZodType.init(self, def);
  // What an object or a union asks about its parts.
  for (const trait of ["optin", "optout", "values", "propValues", "pattern"] as const) {
    util.defineLazy(self._zod, trait, () => def.inner()._zod[trait]);
  }
  let inner: Zod | undefined;
  self._zod.parse = (payload, context) => {
    inner ??= def.inner();
    return after(def.guard(payload, context as Context, inner._zod), cutShort, context as Context);
  };
});

function guarded(inner: () => Zod, guard: Guard): Zod {
  return new Guarded({ type: "custom", inner, guard });
}

const list: Guard = (payload, context, inner) => {
  const { parse } = context;
  const outer = parse.listIssues;
  parse.listIssues = payload.issues;
  const result = inner.run(payload, context);
  parse.listIssues = outer;
  return result;
};

/** Once a list has enough issues, its other members are passed over. `cutShort` then ends it. */
const member: Guard = (payload, context, inner) => {
  const { parse } = context;
  if (hasEnough(parse.listIssues)) return payload;
  parse.budget.spend(1);
  const result = inner.run(payload, context);
  if (result instanceof Promise) {
    // If the budget ends the parse here, nobody else will listen.
    result.catch(() => {});
    parse.budget.hold(SIZE_OF_WAITING);
  }
  return result;
};

/** zod keeps the issues of every branch, nested as deep as the value. Only the closest are kept. */
function union(branches: number): Guard {
  return (payload, context, inner) => {
    context.parse.budget.spend(
      branches * (typeof payload.value === "object" ? STEPS_PER_BRANCH : 1),
    );
    return after(inner.run(payload, context), keepClosest, context);
  };
}

function keepClosest(parsed: Payload, { parse }: Context): Payload {
  const [issue] = parsed.issues;
  if (issue?.code !== "invalid_union" || issue.path?.length) return parsed;
  const errors = issue.errors as z.core.$ZodIssue[][];
  if (errors.length === 0) return parsed;
  parse.budget.spend(errors.flat().length * STEPS_PER_ISSUE);
  const issues = closest(errors.map(problemsOf)).map(({ path, message, kind }): RawIssue => {
    return { code: "custom", input: undefined, path: [...path], message, params: { kind } };
  });
  parsed.issues.splice(0, 1, ...issues);
  return parsed;
}

/** zod merges the two sides by comparing each key of an object with each other one. */
const intersection: Guard = (payload, context, inner) => {
  const { parse } = context;
  const outer = parse.isInIntersection;
  parse.budget.spend(2 * STEPS_PER_BRANCH);
  if (!outer) chargeForMerging(payload.value, parse.budget);
  parse.isInIntersection = true;
  const result = inner.run(payload, context);
  parse.isInIntersection = outer;
  return result;
};

function chargeForMerging(value: unknown, budget: Budget): void {
  if (typeof value !== "object" || value === null) return;
  const members = Array.isArray(value) ? value : Object.values(value);
  budget.spend(members === value ? 1 : 1 + members.length ** 2 / 32);
  for (const inner of members) chargeForMerging(inner, budget);
}

/** Where a schema recurses, each object is parsed once, however many branches lead to it. */
function onceEach(schema: Zod): Guard {
  const key = { schema };
  return (payload, context, inner) => {
    const { budget } = context.parse;
    const { value } = payload;
    budget.spend(STEPS_PER_BRANCH);
    if (typeof value !== "object") return inner.run(payload, context);
    const result = budget.once(key, value, () => inner.run({ value, issues: [] }, context));
    const adopt = (parsed: Payload): Payload => {
      payload.value = parsed.value;
      payload.aborted ||= parsed.aborted;
      // zod adds to an issue's path as it goes up, so each reader gets its own.
      for (const issue of parsed.issues)
        payload.issues.push({ ...issue, path: [...(issue.path ?? [])] });
      return payload;
    };
    return after(result, adopt, context);
  };
}

/** `z.coerce.number()` makes a number of text, and so does a record whose keys are numbers. */
const keepDigits: Guard = (payload, context, inner) => {
  const { value } = payload;
  const texts = isObject(value) ? Object.keys(value) : typeof value === "string" ? [value] : [];
  const inexact = texts.find((text) => !Number.isNaN(Number(text)) && !isExact(text));
  if (inexact === undefined) return inner.run(payload, context);
  payload.issues.push({ code: "custom", input: value, message: describeInexact(inexact) });
  return payload;
};

function hasEnough(issues: RawIssue[]): boolean {
  return issues.length > (issues[0]?.code === "invalid_key" ? MAX_BAD_KEYS : MAX_PROBLEMS);
}

/** The last issue is one that nothing forgives, and that stops refinements of a half-parsed value. */
function cutShort(parsed: Payload, { parse }: Context): Payload {
  const { issues } = parsed;
  if (issues.length === 0) return parsed;
  parse.budget.spend(issues.length * STEPS_PER_BRANCH);
  if (!hasEnough(issues)) return parsed;
  issues.length = MAX_PROBLEMS;
  const path = [...(issues.at(-1)?.path ?? [])];
  issues.push({ code: "custom", input: undefined, path, message: "and more", continue: false });
  return parsed;
}

/** `context` is passed on, since a closure for each member of a long list would be much garbage. */
function after(
  result: Parsed,
  next: (parsed: Payload, context: Context) => Payload,
  context: Context,
): Parsed {
  return result instanceof Promise
    ? result.then((parsed) => next(parsed, context))
    : next(result, context);
}

const KINDS: Record<string, Problem["kind"]> = { invalid_type: "type", invalid_value: "constant" };

export function problemsOf(issues: z.core.$ZodIssue[]): Problem[] {
  return issues.slice(0, MAX_PROBLEMS + 1).flatMap((issue): Problem[] => {
    const { code, path, message } = issue;
    if (code === "unrecognized_keys") {
      const keys = issue.keys.slice(0, MAX_PROBLEMS + 1);
      return keys.map((key) => ({ path: [...path, key], message: "unknown field" }));
    }
    return [{ path, message, kind: code === "custom" ? issue.params?.kind : KINDS[code] }];
  });
}
