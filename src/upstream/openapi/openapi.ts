import type { Json, JsonObject, JsonSchema } from "../../api/types.ts";
import type { Reply } from "../../catalog/content.ts";
import type { ToolContext } from "../../catalog/context.ts";
import { type Service, type ServiceDefinition, service } from "../../catalog/service.ts";
import type { Tool } from "../../catalog/tool.ts";
import { remoteSchema } from "../../schema/json-schema.ts";
import { isObject } from "../../util/json.ts";
import { adviceOn, checkOptions, type OptionNames } from "../../util/options.ts";
import type { Awaitable } from "../../util/time.ts";
import { type Purpose, purposeOf } from "../attempt.ts";
import { HEADER_NAME } from "../endpoint.ts";
import { LOCK_VERSION } from "../lock.ts";
import {
  IN_LOCK,
  LOCKED_TOOL_OPTIONS,
  type LockedToolOptions,
  type NameIn,
  problemOfTools,
} from "../tool-options.ts";
import type { Target } from "./call.ts";
import { type OpenApiLock, type Operation, selects } from "./lock.ts";

/** Input fields that no caller sees or sets: each is a value, or a function of the call. */
type Fixed = Record<string, Json | ((ctx: ToolContext) => Awaitable<Json | undefined>)>;

export interface OperationOptions<ToolName extends string = string>
  extends LockedToolOptions<ToolName> {
  /** The tool's name, in place of the lock's. */
  name?: string;
  fixed?: Fixed;
  /** Makes the tool's output from the response's body. */
  output?(body: unknown, ctx: ToolContext): Awaitable<unknown>;
}

type OptionsFor<L extends OpenApiLock> = {
  [Name in keyof L["tools"]]?: OperationOptions<NameIn<L["tools"]>>;
};

export interface OpenApiDefinition<L extends OpenApiLock = OpenApiLock, Tools = OptionsFor<L>>
  extends Pick<ServiceDefinition, "description" | "hooks" | "connection"> {
  /** The imported lock file, which has the API's URL, headers and operations. */
  lock: L;
  /** The operations to serve: `"repos_get"`, `"repos_*"` or `"tag:repos"`. By default, all. */
  only?: readonly string[];
  /** By the name in the lock. `GET` and `HEAD` are a `read` unless it says otherwise, and the rest a `write`. */
  tools?: Tools & OptionsFor<L>;
  /** For each change that has no `approval` of its own. */
  approval?: Tool<undefined>["approval"];
  /** For each operation that has a parameter or a field of that name. */
  fixed?: Fixed;
  /** The header in which every change is sent its `callId`, for an API whose document omits it. */
  idempotencyHeader?: string;
  /** The header for the token of `connection`. By default it is sent as a bearer token. */
  tokenHeader?: string;
}

/** A service's tools, by the names that they are served under. */
type Served<L extends OpenApiLock, Tools> = {
  [Key in NameIn<L["tools"]> as Tools extends Record<Key, { name: infer Name extends string }>
    ? Name
    : Key]: Tool;
};

const TOOL_OPTIONS: OptionNames<OperationOptions> = {
  ...LOCKED_TOOL_OPTIONS,
  name: true,
  fixed: true,
  output: true,
};

const OPTIONS: OptionNames<OpenApiDefinition> = {
  lock: true,
  description: true,
  hooks: true,
  connection: true,
  tokenHeader: true,
  only: true,
  tools: true,
  approval: true,
  fixed: true,
  idempotencyHeader: true,
};

/**
 * A REST API as a service. Its tools come from the lock that `toolpost import` wrote.
 *
 * @example export const github = openapi("github", { lock, only: ["tag:issues"], approval: true })
 */
export function openapi<Name extends string, L extends OpenApiLock, const Tools = unknown>(
  name: Name,
  definition: OpenApiDefinition<L, Tools>,
): Service<Name, Served<L, Tools>> {
  checkOptions(`imported service "${name}"`, definition, { ...OPTIONS, ...IN_LOCK });
  const problem = problemOf(definition as OpenApiDefinition);
  if (problem) throw new Error(`Toolpost: imported service "${name}" cannot work: ${problem}.`);
  const { lock, only, tools, approval, fixed, idempotencyHeader, tokenHeader, ...rest } =
    definition as OpenApiDefinition;
  const optionsOf = (key: string): OperationOptions => ownOf(tools, key) ?? {};

  function targetOf(key: string, operation: Operation): Target {
    const options = optionsOf(key);
    const effect = effectOf(operation, options);
    return {
      service: name,
      lock,
      operation,
      effect,
      idempotencyHeader:
        operation.idempotencyHeader ?? (effect === "read" ? undefined : idempotencyHeader),
      tokenHeader,
      fixed: { ...fixedIn(operation, fixed), ...options.fixed },
      output: options.output,
    };
  }

  async function read(key: string, input: JsonObject, ctx: ToolContext): Promise<unknown> {
    const operation = ownOf(lock.tools, key);
    if (!operation || effectOf(operation, optionsOf(key)) !== "read") {
      throw new Error(`reconcile may call ${name}.${key} only if its effect is "read".`);
    }
    const reply = await call(targetOf(key, operation), input, ctx, "last read");
    const { output, outputError } = reply.fields;
    if (outputError) throw new Error(outputError.message);
    return output;
  }

  function toolOf(key: string, operation: Operation): Tool<JsonSchema> {
    const { name: _name, fixed: _fixed, output, reconcile, ...options } = optionsOf(key);
    const { description, returns, tags, inputSchema, url = lock.url, ...request } = operation;
    const target = targetOf(key, operation);
    const { effect } = target;
    return {
      description,
      returns: output ? undefined : returns,
      tags,
      ...options,
      effect,
      approval: options.approval ?? (effect === "read" ? undefined : approval),
      input: remoteSchema(without(Object.keys(target.fixed), inputSchema)),
      identity: { url, ...request } as unknown as Json,
      run: (input, ctx) => call(target, input, ctx, purposeOf({ ...options, effect }, ctx)),
      reconcile:
        reconcile && ((input, ctx) => reconcile(input, ctx, (tool, args) => read(tool, args, ctx))),
    };
  }

  const served = chosenBy(only, lock).map(([key, operation]) => [
    optionsOf(key).name ?? key,
    toolOf(key, operation),
  ]);
  const created = service(name, { ...rest, tools: Object.fromEntries(served) });
  created.isImported = true;
  return created as Service<Name, Served<L, Tools>>;
}

async function call(
  target: Target,
  input: JsonObject,
  ctx: ToolContext,
  purpose: Purpose,
): Promise<Reply> {
  const { callOperation } = await import("./call.ts");
  return callOperation(target, input, ctx, purpose);
}

export function effectOf({ method }: Operation, { effect }: OperationOptions = {}): Tool["effect"] {
  return effect ?? (method === "GET" || method === "HEAD" ? "read" : "write");
}

function chosenBy(only: readonly string[] | undefined, lock: OpenApiLock): [string, Operation][] {
  return Object.entries(lock.tools).filter(
    ([key, { tags }]) => only?.some((pattern) => selects(pattern, key, tags)) ?? true,
  );
}

/** An operation may be called `constructor`. */
function ownOf<Value>(record: Record<string, Value> | undefined, key: string): Value | undefined {
  return record && Object.hasOwn(record, key) ? record[key] : undefined;
}

function fieldsOf({ inputSchema }: Operation): string[] {
  return Object.keys(inputSchema.properties ?? {});
}

/** A service's fixed values go by the name in the request, in any case: `org` fixes `org_path` and `Org`. */
function fixedIn(operation: Operation, fixed: Fixed = {}): Fixed {
  const entries = Object.entries(fixed).flatMap(([name, rule]) =>
    fieldsNamed(name, operation).map((field) => [field, rule]),
  );
  return Object.fromEntries(entries);
}

function fieldsNamed(name: string, operation: Operation): string[] {
  const sentAs = (field: string): string => ownOf(operation.parameters, field)?.name ?? field;
  return fieldsOf(operation).filter((field) => sentAs(field).toLowerCase() === name.toLowerCase());
}

/** An input's schema without some fields. Its root names them in lists, and as keys. */
function without(fields: string[], schema: JsonSchema): JsonSchema {
  if (fields.length === 0) return schema;
  const others = (names: unknown): unknown =>
    Array.isArray(names) ? names.filter((name) => !fields.includes(name)) : names;
  const pruned = (map: unknown): JsonSchema =>
    Object.fromEntries(
      Object.entries(Object(map))
        .filter(([field]) => !fields.includes(field))
        .map(([field, value]) => [field, others(value)]),
    );
  const { properties, required, dependentRequired, anyOf } = schema;
  return {
    ...schema,
    ...(properties ? { properties: pruned(properties) } : {}),
    ...(required ? { required: others(required) } : {}),
    ...(dependentRequired ? { dependentRequired: pruned(dependentRequired) } : {}),
    ...(Array.isArray(anyOf) && { anyOf: anyOf.map((branch) => without(fields, branch)) }),
  };
}

/** A misspelt name must not pass: it would serve too much, or leave a field to the caller. */
function problemOf(definition: OpenApiDefinition): string | undefined {
  const { lock, only, tools = {}, fixed = {}, idempotencyHeader, tokenHeader } = definition;
  if (lock?.lockVersion !== LOCK_VERSION || !lock.openapi || !isObject(lock.tools)) {
    return 'its lock must be the imported file that "toolpost import" wrote';
  }
  if (only && !Array.isArray(only)) return 'only must be a list, such as ["tag:issues"]';
  const header = [idempotencyHeader, tokenHeader].find((one) => one && !HEADER_NAME.test(one));
  if (header) return `"${header}" cannot name a header`;
  const idle = only?.find((pattern) => chosenBy([pattern], lock).length === 0);
  if (idle !== undefined) return `no operation matches "${idle}"`;
  const unused = Object.keys(fixed).find((name) =>
    Object.values(lock.tools).every((operation) => fieldsNamed(name, operation).length === 0),
  );
  if (unused !== undefined) return `no operation has a "${unused}" to fix`;

  const problem = problemOfTools(lock.tools, tools, TOOL_OPTIONS);
  if (problem) return problem;
  const names = new Set<string>();
  for (const [key, operation] of chosenBy(only, lock)) {
    const { name = key, fixed, output = () => {} } = ownOf(tools, key) ?? {};
    if (names.has(name)) return `two of its tools are named "${name}"`;
    names.add(name);
    if (typeof output !== "function") return `tools.${key}.output must be a function`;
    const stray = Object.keys(fixed ?? {}).find((field) => !fieldsOf(operation).includes(field));
    if (stray) return `${key} has no "${stray}" to fix (${adviceOn(stray, fieldsOf(operation))})`;
  }
  return undefined;
}
