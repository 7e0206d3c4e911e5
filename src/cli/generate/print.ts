import { isIdentifier } from "./target.ts";

/** Source code inside a value. Everything else is printed as data, so users' text stays text. */
export class Code {
  readonly print: (indent: string) => string;

  constructor(print: (indent: string) => string) {
    this.print = print;
  }
}

/** A value as a TypeScript expression. Short objects and lists of primitives take one line. */
export function print(value: unknown, indent = ""): string {
  if (value instanceof Code) return value.print(indent);
  if (isPrimitive(value)) return JSON.stringify(value);
  const inner = `${indent}  `;
  const isList = Array.isArray(value);
  const entries = Object.entries(value as object).filter(([, member]) => member !== undefined);
  const parts = entries.map(
    ([key, member]) => (isList ? "" : `${keyOf(key)}: `) + print(member, inner),
  );
  if (parts.length === 0) return isList ? "[]" : "{}";
  if (entries.every(([, member]) => [member].flat().every(isPrimitive))) {
    const line = parts.join(", ");
    if (line.length <= 60) return isList ? `[${line}]` : `{ ${line} }`;
  }
  const lines = parts.map((part) => `${inner}${part},\n`).join("");
  return isList ? `[\n${lines}${indent}]` : `{\n${lines}${indent}}`;
}

/** `.name`, or `["a name"]`. */
export function access(name: string): string {
  return isIdentifier(name) ? `.${name}` : `[${print(name)}]`;
}

function keyOf(key: string): string {
  // Written any other way, this key would set the object's prototype.
  if (key === "__proto__") return `[${print(key)}]`;
  return isIdentifier(key) ? key : print(key);
}

function isPrimitive(value: unknown): boolean {
  return typeof value !== "object" || value === null;
}
