import { basename, dirname, resolve } from "node:path";
import type { Effect } from "../../api/types.ts";
import { canDeclare, checkServiceName, exportNameOf } from "../names.ts";

export const FORMATS = ["service", "list", "map"] as const;
export type Format = (typeof FORMATS)[number];

export interface GenerateOptions {
  /** TypeScript files, or folders of them. */
  sources: string[];
  /** The project's folder, from which other paths are read. By default, the working directory. */
  root?: string;
  /** Take only the functions and methods whose names start with this. */
  prefix?: string;
  /** The module to write. By default, `tools/<name>.generated.ts`. */
  out?: string;
  /** The service's name. By default it follows `out`, else `const`, else the first source. */
  name?: string;
  /** The export's name. By default, the service's name in camel case. */
  const?: string;
  /** `list` and `map` hold descriptions only. */
  format?: Format;
  /** `false` leaves `tools/index.ts` alone. */
  list?: boolean;
  /** Write nothing, and only say whether the file is up to date. */
  check?: boolean;
  onProgress?(message: string): void;
}

export interface GenerateResult {
  /** The module's path from the project's folder. */
  file: string;
  /** Only a check gives `stale`: the file is missing or differs. */
  status: "written" | "unchanged" | "stale";
  exportName: string;
  /** `source` is the function's file and line. */
  tools: { name: string; effect: Effect; source: string }[];
  leftOut: LeftOut[];
  /** The service's place in `tools/index.ts`. Absent for a check, a list and a map. */
  listing?: "listed" | "present" | "unlisted";
  /** The module's text. */
  code: string;
}

/** A function that cannot be served, or a part of one that is served without it. */
export interface LeftOut {
  what: "function" | "part";
  /** The function's name. */
  name: string;
  /** The file and line of the cause. */
  source: string;
  reason: string;
}

export function lineOf({ source, name, reason }: LeftOut): string {
  return `${source}: ${name}: ${reason}`;
}

/** The module to write. */
export interface Target {
  file: string;
  format: Format;
  /** The service's name. */
  name: string;
  exportName: string;
}

/** Names that the generated module uses itself. */
const TAKEN = ["service", "tool", "Object", "undefined"];

export function targetOf(root: string, options: GenerateOptions): Target {
  const { format = "service", out, sources } = options;
  if (!FORMATS.includes(format)) throw new Error(`--format is one of ${FORMATS.join(", ")}.`);
  if (out !== undefined && !/(?<!\.d)\.m?ts$/.test(out)) {
    throw new Error(`--out names a TypeScript module, such as tools/billing.ts, not "${out}".`);
  }
  if (options.const !== undefined && !canDeclare(options.const, TAKEN)) {
    throw new Error(`"${options.const}" cannot be an export's name. Choose another --const.`);
  }
  const name = options.name ?? stemOf(resolve(root, out ?? options.const ?? sources[0] ?? ""));
  checkServiceName(name, " Set one with --name.");
  const kind = format === "service" ? "" : `.${format}`;
  return {
    file: resolve(root, out ?? `tools/${name}${kind}.generated.ts`),
    format,
    name,
    exportName: options.const ?? exportNameOf(name, TAKEN),
  };
}

/** `billing`, for `billing.api.ts`, `billing/` and `billing/index.ts` alike. */
export function stemOf(path: string): string {
  const stem = basename(path).replace(/\..*/s, "");
  return stem === "index" ? basename(dirname(path)) : stem;
}
