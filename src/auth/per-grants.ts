import type { Caller } from "./grants.ts";

/** Callers from an issuer can have any number of grant lists, and each result can be large. */
const MAX_ENTRIES = 16;

/** Remembers what `build` makes for each list of grants. It is given nothing else of the caller. */
export function perGrants<T>(build: (caller: Pick<Caller, "grants">) => T): (caller: Caller) => T {
  const built = new Map<string, T>();
  return ({ grants }) => {
    const key = JSON.stringify(grants);
    let value = built.get(key);
    if (value === undefined) {
      value = build({ grants });
      if (built.size >= MAX_ENTRIES) built.delete(built.keys().next().value as string);
      built.set(key, value);
    }
    return value;
  };
}
