import { hash } from "node:crypto";

export function sha256(text: string): string {
  return hash("sha256", text);
}

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** The value that `text` holds, or `otherwise` if it is not JSON. */
export function parseOr(text: string, otherwise: unknown): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return otherwise;
  }
}

/** JSON in which the order of an object's keys does not matter. */
export function canonicalJson(value: unknown): string {
  return JSON.stringify(value, (_key, member: unknown) =>
    isObject(member)
      ? Object.fromEntries(Object.entries(member).sort(([a], [b]) => (a < b ? -1 : 1)))
      : member,
  );
}

/** 128 bits, in hex, that identify a JSON value. */
export function digestOf(value: unknown): string {
  return sha256(canonicalJson(value)).slice(0, 32);
}

/** Random digits that have not been used yet. Asking the platform costs the same for few as for many. */
let entropy = "";

export function randomHex(bytes: number): string {
  if (entropy.length < bytes * 2) entropy = crypto.getRandomValues(new Uint8Array(1024)).toHex();
  const hex = entropy.slice(0, bytes * 2);
  entropy = entropy.slice(bytes * 2);
  return hex;
}

/** A deep copy of parsed JSON, at a fraction of what `structuredClone` costs. */
export function copyJson<T>(value: T): T {
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map(copyJson) as T;
  const copy = { ...value };
  for (const key in copy) copy[key] = copyJson(copy[key]);
  return copy;
}
