import type { Context } from "hono";
import { bodyLimit } from "hono/body-limit";
import type * as z from "zod";
import { ApiError, messageOf } from "../api/errors.ts";
import type { Limits } from "../api/limits.ts";
import { roomOf } from "../room/request.ts";
import type { CompiledSchema } from "../schema/checked.ts";
import { createCoercer } from "../schema/coerce.ts";
import { compileSchema } from "../schema/compile.ts";
import {
  atPath,
  describeInexact,
  inexactNumbers,
  isDeeperThan,
  LossyJsonError,
  parseExact,
  rawNumber,
} from "../util/json.ts";

const utf8 = new TextDecoder("utf-8", { fatal: true, ignoreBOM: false });

/** Refuses a body past the limit before it is buffered whole, whether or not it states its length. */
export function limitBody(c: Context, { bodyBytes }: Limits): Promise<unknown> | undefined {
  const stated = roomOf(c.req).statedLength;
  if (stated !== undefined && stated <= bodyBytes) return undefined;
  const onError = (): never => {
    throw new ApiError(
      "too_large",
      `The request body is larger than the limit of ${bodyBytes} bytes.`,
    );
  };
  return bodyLimit({ maxSize: bodyBytes, onError })(c, async () => {});
}

export function readBytes(c: Context, limits: Limits): Promise<ArrayBuffer> {
  const read = (): Promise<ArrayBuffer> => c.req.raw.arrayBuffer();
  return roomOf(c.req).upload(limits, () => limitBody(c, limits)?.then(read) ?? read());
}

/**
 * The body as JSON, whatever its `Content-Type` says. An empty body is `undefined`. A number that would
 * lose digits is refused, unless the route uses no numbers and says so by its own `parse`.
 */
export async function readJson(c: Context, limits: Limits, parse = parseExact): Promise<unknown> {
  const text = decode(await readBytes(c, limits));
  if (isDeeperThan(text, limits.bodyDepth)) {
    throw new ApiError(
      "invalid_request",
      `The request body is nested more than ${limits.bodyDepth} levels deep.`,
    );
  }
  await roomOf(c.req).parse(text, limits);
  try {
    return text.trim() ? parse(text) : undefined;
  } catch (error) {
    if (error instanceof LossyJsonError) throw invalid(error.message);
    throw new ApiError("invalid_json", `The request body is not JSON: ${messageOf(error)}`);
  }
}

export interface RpcBody {
  /** One request or a batch. An `id` that no number can hold is a `rawNumber`. */
  body: unknown;
  /** For each request that has any other such number, the message to refuse it with. */
  refusals: Map<unknown, string>;
}

/** A JSON-RPC body, in which each request is answered by itself and under its own `id`. */
export async function readRpc(c: Context, limits: Limits): Promise<RpcBody> {
  const refusals = new Map<unknown, string>();
  const body = await readJson(c, limits, (text) => {
    const parsed: unknown = JSON.parse(text);
    const start = Array.isArray(parsed) ? 1 : 0;
    if (start && (parsed as unknown[]).length > limits.batchSize) return parsed;
    for (const { digits, path } of inexactNumbers(text)) {
      const request = start ? Object(parsed)[path[0] as number] : parsed;
      if (path.length === start + 1 && path[start] === "id") request.id = rawNumber(digits);
      else if (!refusals.has(request)) {
        refusals.set(request, atPath(path.slice(start), describeInexact(digits)));
      }
    }
    return parsed;
  });
  return { body, refusals };
}

function invalid(problems: string): ApiError {
  return new ApiError("invalid_request", `Invalid request: ${problems}`);
}

function decode(bytes: ArrayBuffer): string {
  try {
    return utf8.decode(bytes);
  } catch {
    const message = "The request body is not UTF-8 text. Save or send it as UTF-8.";
    throw new ApiError("invalid_json", message);
  }
}

const prepared = new WeakMap<z.ZodType, CompiledSchema & { coerce(value: unknown): unknown }>();

/** A route's own body, under the same rules as a tool's input. */
export async function readBody<Schema extends z.ZodType>(
  c: Context,
  limits: Limits,
  schema: Schema,
  parse = parseExact,
): Promise<z.output<Schema>> {
  const rules = prepared.getOrInsertComputed(schema, () => {
    const compiled = compileSchema(schema, "input");
    return { ...compiled, coerce: createCoercer(compiled.json) };
  });
  const checked = await rules.check(rules.coerce((await readJson(c, limits, parse)) ?? {}));
  if (checked.problems !== undefined) throw invalid(checked.problems);
  return checked.value as z.output<Schema>;
}
