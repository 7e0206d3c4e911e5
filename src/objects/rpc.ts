// How the Worker and the objects talk: one method, the name of an operation, and its argument.

import { ApiError } from "../api/errors.ts";
import type { Failure } from "../api/types.ts";
import { logException } from "../telemetry/log.ts";
import { bindingOf, type Env } from "../util/env.ts";
import { backoffMs, pause } from "../util/time.ts";

/** A new Worker can reach an object that still runs old code. Raise this when an argument changes. */
const RPC_VERSION = 2;

const ATTEMPTS = 3;

const encoder = new TextEncoder();
const decoder = new TextDecoder();

/**
 * A refusal travels as a value, so that an exception always means that the object failed. JSON goes
 * as bytes, because a large one cloned as objects could pass the platform's limit of 32 MiB.
 */
export type Reply = { json: Uint8Array } | { stream: ReadableStream } | { refusal: Failure };

export type Invoke = (version: number, operation: string, argument: unknown) => Promise<Reply>;

type Operation<Subject> = (subject: Subject, argument: never) => unknown;

type Ask<Operations extends Record<string, Operation<never>>> = <
  Name extends keyof Operations & string,
>(
  env: Env,
  address: string | number,
  operation: Name,
  argument: Parameters<Operations[Name]>[1],
) => Promise<Awaited<ReturnType<Operations[Name]>>>;

/**
 * A typed way to ask the objects of a binding. If an object fails, as in a crash, the operation is
 * sent again, unless it is one of `sentOnce`.
 */
export function asker<Operations extends Record<string, Operation<never>>>(
  binding: string,
  { sentOnce = [] }: { sentOnce?: (keyof Operations)[] } = {},
): Ask<Operations> {
  return (env, address, operation, argument) => {
    const attempts = sentOnce.includes(operation) ? 1 : ATTEMPTS;
    return ask(env, { binding, address, operation, argument, attempts }) as never;
  };
}

interface Asking {
  binding: string;
  address: string | number;
  operation: string;
  argument: unknown;
  attempts: number;
}

async function ask(
  env: Env,
  { binding, address, operation, argument, attempts }: Asking,
): Promise<unknown> {
  const namespace = bindingOf<{ getByName(name: string): { invoke: Invoke } }>(env, binding);
  if (!namespace) {
    throw new ApiError(
      "misconfigured",
      `The Durable Object binding ${binding} is missing from wrangler.toml.`,
    );
  }
  for (let attempt = 1; ; attempt++) {
    let reply: Reply;
    try {
      reply = await namespace.getByName(String(address)).invoke(RPC_VERSION, operation, argument);
    } catch (error) {
      const { overloaded } = error as { overloaded?: boolean };
      if (attempt === attempts || overloaded) {
        logException(error, env, { operation });
        const message =
          "Storage failed, and the request may or may not have been carried out. Read its state, or repeat it with the same idempotency key or runId.";
        throw new ApiError("storage_failed", message);
      }
      await pause(backoffMs(25, attempt));
      continue;
    }
    if ("json" in reply) return JSON.parse(decoder.decode(reply.json));
    if ("stream" in reply) return reply.stream;
    throw ApiError.from(reply.refusal);
  }
}

/** A busy object keeps its old code for a while after a deploy. */
export function stillDeploying(): ApiError {
  return new ApiError(
    "deploying",
    "A deploy is still under way, and nothing was done. Try again shortly.",
  );
}

/** The object's side of `asker`. */
export async function carryOut<Subject>(
  operations: Record<string, Operation<Subject>>,
  open: () => Subject,
  ...[version, name, argument]: Parameters<Invoke>
): Promise<Reply> {
  try {
    const operation = version === RPC_VERSION && operations[name];
    if (!operation) throw stillDeploying();
    const value = await operation(open(), argument as never);
    return value instanceof ReadableStream
      ? { stream: value }
      : { json: encoder.encode(JSON.stringify(value ?? null)) };
  } catch (error) {
    if (error instanceof ApiError) return { refusal: { ...error.toJSON() } };
    throw error;
  }
}
