import { messageOf } from "../api/errors.ts";
import { aliasOf, TOOL_NAME, TOOL_NAME_RULE } from "../api/names.ts";
import type { Effect, JsonSchema, ToolInfo } from "../api/types.ts";
import type { CompiledSchema } from "../schema/checked.ts";
import { createCoercer } from "../schema/coerce.ts";
import { compileSchema, type Schema } from "../schema/compile.ts";
import { isRemoteSchema } from "../schema/json-schema.ts";
import { withoutUnset } from "../schema/slips.ts";
import { withoutProse, withPlainRoot } from "../schema/walk.ts";
import { digestOf } from "../util/hash.ts";
import { isObject } from "../util/json.ts";
import { once } from "../util/once.ts";
import { unknownOption } from "../util/options.ts";
import type { Connection } from "./connection.ts";
import { problemOfDeferred } from "./deferred.ts";
import { APP_SCHEME, metadataOf } from "./metadata.ts";
import type { Service, ServiceTool } from "./service.ts";
import { TOOL_OPTIONS, type Tool } from "./tool.ts";

/** A tool as the pipeline and the adapters use it. Local, generated and remote ones are alike. */
export interface CatalogTool {
  /** `orders.refund` */
  name: string;
  /** `orders_refund` */
  alias: string;
  effect: Effect;
  definition: ServiceTool;
  /** Its own, or else its service's. */
  connection?: Connection;
  info: ToolInfo;
  input: CompiledSchema;
  output?: CompiledSchema;
  coerce(input: unknown): unknown;
  /** Changes when the schemas (but for their prose), the effect, the `identity` or the connection do. */
  digest(): string;
}

export const EFFECTS: Effect[] = ["read", "idempotent", "write"];

/** Throws an error that says what is wrong with it. `lazily` leaves its schemas until they are used. */
export function compileTool(definition: ServiceTool, { lazily = false } = {}): CatalogTool {
  const problem = problemOf(definition);
  if (problem) throw new Error(problem);
  const connection =
    (definition.connection ?? (!definition.agent && definition.service.connection)) || undefined;
  if (connection && !connection.lend)
    throw new Error("its connection must be what connection() returns");
  const { description, effect, approval, returns, identity } = definition;
  const name = `${definition.service.name}.${definition.name}`;
  const alias = aliasOf(name);
  const schemas = once(() => compileSchemas(definition));
  if (!lazily) schemas();
  return {
    name,
    alias,
    effect,
    definition,
    connection,
    get input() {
      return schemas().input;
    },
    get output() {
      return schemas().output;
    },
    coerce: (input) => schemas().coerce(input),
    info: {
      name,
      description,
      alias,
      effect,
      approval: typeof approval === "function" ? "sometimes" : approval ? "always" : "never",
      get parameters() {
        return schemas().parameters;
      },
      get returns() {
        return { ...schemas().output?.json, ...(returns && { description: returns }) };
      },
      tags: definition.tags,
      ...metadataOf(definition),
      ui: appOf(definition),
    },
    digest: once(() =>
      digestOf([
        ...schemas().digested.map((schema) => withoutProse(schema)),
        effect,
        identity,
        ...(connection ? [connection.name] : []),
      ]),
    ),
  };
}

interface Schemas extends Pick<CatalogTool, "input" | "output" | "coerce"> {
  parameters: JsonSchema;
  /** Of the input and the output. */
  digested: JsonSchema[];
}

function compileSchemas(definition: Tool): Schemas {
  const input = compileField(definition.input ?? { type: "object" }, "input");
  const output = definition.output && compileField(definition.output, "output");
  const parameters = objectRooted(input.json);
  return {
    input: input.json.type === "object" ? input : onlyObjects(input),
    output: output && { ...output, json: withoutUnset(output.json) },
    coerce: createCoercer(parameters),
    parameters: withoutUnset(parameters),
    digested: [parameters, output?.json ?? {}],
  };
}

/** A tool's input as JSON Schema, in whichever form is at hand without compiling it. */
export function writtenInputOf({ definition: { input }, info }: CatalogTool): JsonSchema {
  return isRemoteSchema(input) ? input : info.parameters;
}

/** Whether a call to it can ever wait. */
export function canWait({ effect, info, definition, connection }: CatalogTool): boolean {
  return (
    effect !== "read" ||
    info.approval !== "never" ||
    !!(connection || definition.deferred || definition.asksOwner)
  );
}

/** A tool's description, with the prose about its output. */
export function describeTool({ definition: { description, returns } }: CatalogTool): string {
  return returns ? `${description}\n\nReturns: ${returns}` : description;
}

function problemOf({ name, service, ...tool }: ServiceTool): string | undefined {
  const isCount = (value: unknown): boolean => Number.isSafeInteger(value) && Number(value) > 0;
  if (!TOOL_NAME.test(name)) return TOOL_NAME_RULE;
  const unknown = unknownOption(tool, TOOL_OPTIONS);
  if (unknown) return unknown;
  if (typeof tool.run !== "function") return "it needs a run function";
  if (typeof tool.description !== "string" || !tool.description) return "it needs a description";
  const { tags = [] } = tool;
  if (!Array.isArray(tags) || tags.some((tag) => typeof tag !== "string")) {
    return "tags must be a list of words";
  }
  if (!EFFECTS.includes(tool.effect)) return 'it needs an effect: "read", "idempotent" or "write"';
  if (
    !["undefined", "boolean", "function"].includes(typeof tool.approval) &&
    tool.approval !== "owner"
  ) {
    return 'approval must be true, false, "owner" or a function';
  }
  const deferredProblem = tool.deferred !== undefined && problemOfDeferred(tool.deferred);
  if (deferredProblem) return deferredProblem;
  if (tool.deferred && tool.mcp) return "a deferred tool cannot set mcp";
  if (!isCount(tool.timeout ?? 1)) return "timeout must be a positive number of milliseconds";
  if (tool.retry !== undefined && !(isObject(tool.retry) && isCount(tool.retry.attempts ?? 1))) {
    return "retry must be { attempts, delayMs }, with at least 1 attempt";
  }
  if (tool.effect === "write" && tool.retry && tool.retry.attempts !== 1) {
    return 'a write is never retried; if repeating it is safe, its effect is "idempotent"';
  }
  if (tool.effect === "read" && tool.reconcile) return "a read has nothing to reconcile";
  if (tool.repeatKey !== undefined && typeof tool.repeatKey !== "function")
    return "repeatKey must be a function";
  if (tool.effect !== "read" && tool.mcp) return "only a read can set mcp";
  return problemForHosts(tool, service);
}

/** The hints that follow from an effect. Hosts skip their own confirmation on the strength of them. */
export function hintsOf(effect: Effect): { readOnlyHint: boolean; idempotentHint: boolean } {
  return { readOnlyHint: effect === "read", idempotentHint: effect !== "write" };
}

function appOf({ ui }: Tool): string | undefined {
  return typeof ui === "string" ? ui : ui?.uri;
}

function problemForHosts(tool: Tool, { resources = {} }: Service): string | undefined {
  const { effect, annotations, task, mcp } = tool;
  const { title, ...given }: Record<string, unknown> = annotations ?? {};
  const implied: Record<string, boolean> = hintsOf(effect);
  for (const [hint, value = implied[hint] ?? true] of Object.entries(given)) {
    if (typeof value !== "boolean") return `annotations.${hint} must be true or false`;
    if (value !== (implied[hint] ?? value)) {
      return `annotations.${hint} cannot be ${value} when the effect is "${effect}"`;
    }
  }
  const ui = appOf(tool);
  const isApp = ({ uri }: { uri: string }): boolean => uri === ui && uri.startsWith(APP_SCHEME);
  if (tool.ui !== undefined && !Object.values(resources).some(isApp)) {
    return `ui must be a ${APP_SCHEME} resource, or the URI of one in its service`;
  }
  if (task !== undefined && task !== "required") return 'task can only be "required"';
  return task && mcp ? "a task outlives its request, so it cannot set mcp" : undefined;
}

function compileField(schema: Schema, io: "input" | "output"): CompiledSchema {
  try {
    const compiled = compileSchema(schema, io);
    return { ...compiled, json: withPlainRoot(compiled.json) };
  } catch (cause) {
    throw new Error(`its ${io} cannot be used: ${messageOf(cause)}`, { cause });
  }
}

/** MCP and the model APIs want `type: "object"` at the root, even above a union of objects. */
function objectRooted(schema: JsonSchema): JsonSchema {
  const branches = [schema, schema.anyOf ?? [], schema.oneOf ?? []].flat() as JsonSchema[];
  if (branches.some(({ type }) => type !== undefined && ![type].flat().includes("object"))) {
    throw new Error("its input must be an object");
  }
  const { type, ...rest } = schema;
  return { type: "object", ...rest };
}

function onlyObjects({ check, ...rest }: CompiledSchema): CompiledSchema {
  return {
    ...rest,
    check: (value) => (isObject(value) ? check(value) : { problems: "expected an object" }),
  };
}
