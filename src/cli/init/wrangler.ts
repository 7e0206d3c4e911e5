// What an existing Worker's wrangler configuration needs.

import { isObject } from "../../util/json.ts";
import { findWranglerConfig } from "../files.ts";
import { type ConfigFile, type Edit, editConfig, readConfig } from "./config-file.ts";
import type { Plan } from "./plan.ts";

/** The top level of the configuration, or a named environment. */
interface Section {
  compatibility_date?: string;
  compatibility_flags?: string[];
  durable_objects?: { bindings?: { name: string; class_name: string }[] };
  migrations?: { tag: string }[];
  exports?: Record<string, { type?: string }>;
  vars?: object;
  secrets?: { required?: string[] };
  observability?: {
    enabled?: boolean;
    redact_query_string?: boolean;
    traces?: { enabled?: boolean };
  };
  assets?: { not_found_handling?: string; run_worker_first?: unknown };
}

export type WranglerConfig = ConfigFile<
  Section & { main?: string; pages_build_output_dir?: string; env?: Record<string, Section> }
>;

/** By binding. The prefix keeps the classes apart from a `Session` of the Worker's own. */
const CLASSES = { SESSIONS: "ToolpostSession", DIRECTORY: "ToolpostDirectory" };

const RATE_LIMITS = [
  { name: "RATE_LIMIT", namespace_id: "7001", simple: { limit: 1000, period: 10 } },
  { name: "SIGN_IN_LIMIT", namespace_id: "7002", simple: { limit: 30, period: 60 } },
];

/**
 * From this date one request can await another's promise. The flag for that cannot stand in,
 * because Vitest's plugin sets its opposite.
 */
const OLDEST_DATE = "2024-10-14";

/** The flags that the library needs, and the date from which each is on by default. */
const FLAGS = {
  nodejs_compat: "2026-08-04",
  enable_request_signal: "2026-12-01",
  enable_weak_ref: "2025-05-05",
};

/** The file that wrangler would use, if there is one. */
export async function readWranglerConfig(): Promise<WranglerConfig | undefined> {
  const path = findWranglerConfig();
  return path ? readConfig(path) : undefined;
}

export function hasObjects(section: Section): boolean {
  const bound = section.durable_objects?.bindings?.map(({ name }) => name) ?? [];
  return Object.keys(CLASSES).every((name) => bound.includes(name));
}

export function completeWranglerConfig(plan: Plan, config: WranglerConfig): void {
  const { env = {}, ...top } = config.data;
  if (top.pages_build_output_dir) {
    throw new Error("A Pages project cannot define Durable Objects. Run init in a Worker.");
  }
  const sections: [string[], Section][] = [
    [[], top],
    ...Object.entries(env).map(([name, section]): [string[], Section] => [["env", name], section]),
  ];
  // Wrangler takes `exports` or `migrations` for Durable Objects, and never both.
  const usesExports = sections.some(([, { exports = {} }]) =>
    Object.values(exports).some(({ type }) => type === "durable-object"),
  );

  for (const [at, section] of sections) {
    const edits = compatibility(section, section === top ? undefined : top);
    if (!hasObjects(section)) {
      // An environment inherits the classes unless it declares its own, but never a binding.
      const declares = section === top || (usesExports ? section.exports : section.migrations);
      edits.push(...bindings(section, config.path));
      if (declares) edits.push(...classes(section, usesExports));
    }
    editConfig(
      plan,
      config,
      edits.map((edit) => ({ ...edit, path: [...at, ...edit.path] })),
    );
    plan.todo.push(
      ...advice(section).map(
        (line) => `In ${[config.path, at.join(".")].filter(Boolean).join(", under ")}, ${line}`,
      ),
    );
  }
}

/** Flags are added where they will do, since a later date changes much else in a Worker. */
function compatibility(section: Section, parent?: Section): Edit[] {
  const edits: Edit[] = [];
  const own = section.compatibility_date;
  if (own !== undefined && !/^\d{4}-\d\d-\d\d$/.test(own)) {
    throw new Error(
      `compatibility_date must be a string such as "2026-12-01", not ${JSON.stringify(own)}.`,
    );
  }
  if (own === undefined ? !parent : own < OLDEST_DATE) {
    edits.push({ verb: "set", path: ["compatibility_date"], value: OLDEST_DATE });
  }
  const path = ["compatibility_flags"];
  const date = own ?? parent?.compatibility_date;
  if (!parent || section.compatibility_flags) {
    const added = missingFlags(date, section.compatibility_flags);
    return [...edits, ...added.map((value): Edit => ({ verb: "add", path, value }))];
  }
  const { compatibility_date, compatibility_flags = [] } = parent;
  const inherited = [
    ...compatibility_flags,
    ...missingFlags(compatibility_date, compatibility_flags),
  ];
  const added = missingFlags(date, inherited);
  if (added.length > 0) edits.push({ verb: "set", path, value: [...inherited, ...added] });
  return edits;
}

function missingFlags(date = "", flags: string[] = []): string[] {
  return Object.entries(FLAGS)
    .filter(([flag, since]) => date < since && !flags.includes(flag))
    .map(([flag]) => flag);
}

function bindings(section: Section, file: string): Edit[] {
  const objects = Object.entries(CLASSES).map(([name, class_name]) => ({ name, class_name }));
  const lists: [string[], object[]][] = [
    [["durable_objects", "bindings"], objects],
    [["kv_namespaces"], [{ binding: "OAUTH_KV" }]],
    [["ratelimits"], RATE_LIMITS],
  ];
  const used = [...bindingNames(section), ...Object.keys(section.vars ?? {})];
  const taken = bindingNames(lists).find((name) => used.includes(name));
  if (taken)
    throw new Error(
      `Toolpost needs the binding name ${taken}, which ${file} uses. Rename yours, then run init again.`,
    );
  return lists.flatMap(([path, items]) =>
    items.map((value): Edit => ({ verb: "add", path, value })),
  );
}

/** Each kind of binding has its name in `binding` or in `name`. */
function bindingNames(value: unknown): unknown[] {
  if (Array.isArray(value)) return value.flatMap(bindingNames);
  if (!isObject(value)) return [];
  return [value.binding ?? value.name ?? [], ...Object.values(value).map(bindingNames)].flat();
}

function classes({ migrations = [] }: Section, usesExports: boolean): Edit[] {
  const names = Object.values(CLASSES);
  if (usesExports) {
    const value = { type: "durable-object", storage: "sqlite" };
    return names.map((name) => ({ verb: "set", path: ["exports", name], value }));
  }
  const tag = `toolpost-${migrations.length + 1}`;
  return [{ verb: "add", path: ["migrations"], value: { tag, new_sqlite_classes: names } }];
}

/** Settings that serve the Worker's own code too, and so are the user's to change. */
function advice({ compatibility_flags = [], observability, assets, secrets }: Section): string[] {
  const isRecorded = observability?.enabled || observability?.traces?.enabled;
  return [
    ...["no_nodejs_compat", "disable_request_signal", "disable_weak_ref"]
      .filter((flag) => compatibility_flags.includes(flag))
      .map((flag) => `remove the flag ${flag}: Toolpost needs what it switches off`),
    secrets?.required?.includes("ADMIN_KEY") === false &&
      "add ADMIN_KEY to secrets.required, and any other that you use: wrangler dev loads only those",
    isRecorded &&
      !observability?.redact_query_string &&
      "set observability.redact_query_string to true: a URL's query can hold a secret",
    observability?.traces?.enabled &&
      "traces are on, and record the URL of each fetch: keep secrets out of remote servers' paths",
    assets?.not_found_handling === "single-page-application" &&
      assets.run_worker_first !== true &&
      'list "/toolpost*", "/agents/api/*", "/mcp*", "/oauth/*" and "/.well-known/oauth-*" in assets.run_worker_first, with your own routes',
  ].filter((line) => typeof line === "string");
}
