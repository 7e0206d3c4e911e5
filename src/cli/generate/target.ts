import { basename, dirname, resolve } from "node:path";
import { ts } from "ts-json-schema-generator";
import { GROUP_NAME, GROUP_NAME_RULE } from "../../api/names.ts";
import { FORMATS, type Format, type GenerateOptions } from "./options.ts";

/** The module to write. */
export interface Target {
  file: string;
  format: Format;
  /** The service's name. */
  name: string;
  exportName: string;
}

/** Names that the module uses itself, or that only a module may not declare. */
const TAKEN = ["service", "tool", "Object", "undefined", "await", "eval", "arguments"];

export function targetOf(root: string, options: GenerateOptions): Target {
  const { format = "service", out, sources } = options;
  if (!FORMATS.includes(format)) throw new Error(`--format is one of ${FORMATS.join(", ")}.`);
  if (out !== undefined && !/(?<!\.d)\.m?ts$/.test(out)) {
    throw new Error(`--out names a TypeScript module, such as tools/billing.ts, not "${out}".`);
  }
  if (options.const !== undefined && !canExport(options.const)) {
    throw new Error(`"${options.const}" cannot be an export's name. Choose another --const.`);
  }
  const name = options.name ?? stemOf(resolve(root, out ?? options.const ?? sources[0] ?? ""));
  if (!GROUP_NAME.test(name)) {
    throw new Error(
      `"${name}" cannot name a service: use ${GROUP_NAME_RULE}. Set one with --name.`,
    );
  }
  const camel = camelCase(name);
  const kind = format === "service" ? "" : `.${format}`;
  return {
    file: resolve(root, out ?? `tools/${name}${kind}.generated.ts`),
    format,
    name,
    exportName: options.const ?? (canExport(camel) ? camel : `${camel}Tools`),
  };
}

/** `billing`, for `billing.api.ts`, `billing/` and `billing/index.ts` alike. */
export function stemOf(path: string): string {
  const stem = basename(path).replace(/\..*/s, "");
  return stem === "index" ? basename(dirname(path)) : stem;
}

export function camelCase(text: string): string {
  return text.replace(/\W+(\w?)/g, (_, next: string) => next.toUpperCase());
}

export function isIdentifier(text: string): boolean {
  return /^[A-Za-z_$][\w$]*$/.test(text);
}

function canExport(name: string): boolean {
  const token = ts.createScanner(ts.ScriptTarget.Latest, false, undefined, name).scan();
  const isReserved =
    token >= ts.SyntaxKind.FirstReservedWord && token <= ts.SyntaxKind.LastFutureReservedWord;
  return isIdentifier(name) && !isReserved && !TAKEN.includes(name);
}
