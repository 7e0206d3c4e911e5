import { messageOf } from "../../api/errors.ts";
import { canonicalJson, isObject } from "../../util/json.ts";
import { discoverApi } from "../import/discover.ts";
import { type ApiOptions, apiSourceFrom } from "../import/source.ts";
import { commandLine } from "../invocation.ts";
import { type AnyLock, readLock, remoteNames, writeLock } from "../locks/lock-file.ts";
import { sourceFrom } from "../locks/source.ts";
import { note, print } from "../output.ts";
import { discover } from "./discover.ts";

type SyncOptions = ApiOptions & { check?: boolean };

/** `before` is absent for an addition, and `after` for a removal. */
interface Change {
  path: string[];
  before?: unknown;
  after?: unknown;
}

interface Outcome {
  service: string;
  status: "unchanged" | "updated" | "differs" | "failed";
  changes: Change[];
  warnings: string[];
  error?: string;
}

export async function sync(names: string[], options: SyncOptions): Promise<void> {
  const known = await remoteNames();
  const unknown = names.find((name) => !known.includes(name));
  if (unknown !== undefined) {
    throw new Error(`"${unknown}" has no lock. Remote services: ${known.join(", ") || "none"}.`);
  }
  const { check, json, ...changes } = options;
  if (names.length !== 1 && Object.keys(changes).length > 0) {
    throw new Error("Name the one service whose URL, headers or tools are to change.");
  }
  const chosen = names.length > 0 ? [...new Set(names)] : known;
  const services = await Promise.all(chosen.map((name) => syncOne(name, options)));
  for (const { service, warnings } of services) {
    for (const warning of warnings) note(`${service}: ${warning}`);
  }
  print(options, { services }, services.map(describe).join("\n") || "No service has a lock.");
  if (services.some(({ status }) => status === "differs" || status === "failed")) {
    process.exitCode = 1;
  }
}

async function syncOne(service: string, options: SyncOptions): Promise<Outcome> {
  try {
    const before = await readLock(service);
    const { lock, warnings } = await rediscover(service, before, options);
    const changes = differences(before, lock, []);
    if (changes.length === 0) return { service, status: "unchanged", changes, warnings };
    if (options.check) return { service, status: "differs", changes, warnings };
    await writeLock(service, lock);
    return { service, status: "updated", changes, warnings };
  } catch (error) {
    return { service, status: "failed", changes: [], warnings: [], error: messageOf(error) };
  }
}

function rediscover(
  service: string,
  lock: AnyLock,
  options: SyncOptions,
): Promise<{ lock: AnyLock; warnings: string[] }> {
  if ("openapi" in lock) return discoverApi(service, apiSourceFrom(lock, options));
  if (options.document) throw new Error("--document is for a service that was imported.");
  return discover(service, { ...sourceFrom(lock, options), oauth: lock.oauth });
}

function differences(before: unknown, after: unknown, path: string[]): Change[] {
  if (canonicalJson(before) === canonicalJson(after)) return [];
  if (!isObject(before) || !isObject(after)) return [{ path, before, after }];
  const [old, current] = [new Map(Object.entries(before)), new Map(Object.entries(after))];
  const changes = [...new Set([...old.keys(), ...current.keys()])].flatMap((key) =>
    differences(old.get(key), current.get(key), [...path, key]),
  );
  // A tool's digest changes whenever the rest of it does, so it is shown only if nothing else did.
  const isContract = path.length === 2 && changes.length > 1;
  return isContract ? changes.filter((change) => change.path[2] !== "digest") : changes;
}

function describe({ service, status, changes, error }: Outcome): string {
  if (status === "failed") return `${service}: failed. ${error}`;
  if (status === "unchanged") return `${service}: matches its lock.`;
  const lines = changes.flatMap(({ path, before, after }) => [
    `  ${JSON.stringify(path.join(".")).slice(1, -1)}`,
    ...(before === undefined ? [] : [`    - ${shown(before)}`]),
    ...(after === undefined ? [] : [`    + ${shown(after)}`]),
  ]);
  if (status === "differs") {
    lines.push(`  Accept this with: ${commandLine(`sync ${service}`)}`);
  } else if (changes.some(({ path: [kind] }) => kind === "tools" || kind === "prompts")) {
    lines.push(`  Check that tools/${service}.ts and your agents still fit: names and effects.`);
  }
  const heading = status === "updated" ? "updated its lock." : "differs from its lock.";
  return [`${service}: ${heading}`, ...lines].join("\n");
}

/** An API's operations come and go by the hundred, so a whole one is only named. */
function shown(value: unknown): string {
  const isOperation = isObject(value) && "inputSchema" in value && "method" in value;
  return JSON.stringify(isOperation ? `${value.method} ${value.path}` : value);
}
