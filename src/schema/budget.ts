// Some pairs of a schema and a value take far more work than their size suggests. Every walk over a
// value counts its steps against a budget that grows with the value, and stops when that is spent.

const BASE_STEPS = 500_000;
const STEPS_PER_CHARACTER = 16;
/** About a second's work. */
const MAX_STEPS = 24_000_000;
/** A result that took fewer steps is cheaper to work out again than to keep. */
const WORTH_KEEPING = 24;
/** What keeping a result costs, so that the budget bounds memory too. */
const STEPS_TO_KEEP = 16;
const MAX_HELD = 200_000;
const STEPS_TO_HOLD = 8;

class OverBudget extends Error {}

/** The work that is left for one walk over one value. A step is about one keyword on one value. */
export class Budget {
  readonly #value: unknown;
  #limit = BASE_STEPS;
  #spent = 0;
  /** The part of `#spent` that went into results that are kept. */
  #saved = 0;
  #held = 0;
  #kept: Map<unknown, Map<unknown, unknown>> | undefined;

  constructor(value: unknown) {
    this.#value = value;
  }

  /** Throws `OverBudget` once there is nothing left. */
  spend(steps: number): void {
    this.#spent += steps;
    if (this.#spent <= this.#limit) return;
    // Few values get this far, so only they are measured.
    if (this.#limit === BASE_STEPS) {
      this.#limit = Math.min(BASE_STEPS + STEPS_PER_CHARACTER * sizeOf(this.#value), MAX_STEPS);
    }
    if (this.#spent > this.#limit) throw new OverBudget();
  }

  /** Counts an object that may stay in memory until the walk ends, by how many small ones it is worth. */
  hold(size: number): void {
    this.#held += size;
    if (this.#held > MAX_HELD) throw new OverBudget();
    this.spend(STEPS_TO_HOLD);
  }

  /**
   * `work()`, or what it gave before for this schema and this object. Without that, each level of a
   * recursive union would multiply the work of the levels below it.
   */
  once<Result>(schema: unknown, value: unknown, work: () => Result): Result {
    const results = this.#kept?.get(schema);
    if (results?.has(value)) return results.get(value) as Result;
    const before = this.#spent - this.#saved;
    const result = work();
    const steps = this.#spent - this.#saved - before;
    if (steps >= WORTH_KEEPING) {
      this.spend(STEPS_TO_KEEP);
      this.#saved += steps + STEPS_TO_KEEP;
      this.#kept ??= new Map();
      this.#kept.set(schema, (this.#kept.get(schema) ?? new Map()).set(value, result));
    }
    return result;
  }
}

/** A schema that refers to itself without reaching into the value overflows the stack first. */
export function isOverBudget(error: unknown): boolean {
  return (
    error instanceof OverBudget ||
    (error instanceof RangeError && error.message.includes("call stack"))
  );
}

/** About the length of a value's JSON, with each number as one digit. */
function sizeOf(value: unknown): number {
  if (typeof value === "string") return value.length + 3;
  if (typeof value !== "object" || value === null) return 2;
  let size = 3;
  if (Array.isArray(value)) for (const item of value) size += sizeOf(item);
  else for (const key in value) size += key.length + 3 + sizeOf(Reflect.get(value, key));
  return size;
}
