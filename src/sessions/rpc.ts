// How the Worker and the objects talk: one method, the name of an operation, and its argument.

import { ApiError } from "../api/errors.ts";
import type { Failure } from "../api/types.ts";
import { logException } from "../telemetry/log.ts";
import { bindingOf, type Env } from "../util/env.ts";
import { backoffMs, pause } from "../util/time.ts";
import type { directoryOperations } from "./directory.ts";
import type { logOperations } from "./objects.ts";

/** A new Worker can reach an object that still runs old code. Raise this when an argument changes. */
const RPC_VERSION = 1;

const ATTEMPTS = 3;

const encoder = new TextEncoder();
const decoder = new TextDecoder();

/** These are not safe, or not useful, to send twice. Every other operation is. */
const SENT_ONCE = new Set(["approve", "reject", "resolve", "reset", "erase"]);

/**
 * A refusal travels as a value, so that an exception always means that the object failed. JSON goes
 * as bytes, because a large one cloned as objects could pass the platform's limit of 32 MiB.
 */
export type Reply =
  { json: Uint8Array } | { stream: ReadableStream } | { refusal: Failure & Record<string, string> };

export type Invoke = (version: number, operation: string, argument: unknown) => Promise<Reply>;

type Operation<Subject> = (subject: Subject, argument: never) => unknown;

type Ask<Operations extends Record<string, Operation<never>>, Address> = <
  Name extends keyof Operations & string,
>(
  env: Env,
  address: Address,
  operation: Name,
  argument: Parameters<Operations[Name]>[1],
) => Promise<Awaited<ReturnType<Operations[Name]>>>;

export const askLog = ask.bind(null, "SESSIONS") as Ask<typeof logOperations, string>;
export const askDirectory = ask.bind(null, "DIRECTORY") as Ask<typeof directoryOperations, number>;

async function ask(
  binding: string,
  env: Env,
  address: string | number,
  operation: string,
  argument: unknown,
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
      if (attempt === ATTEMPTS || SENT_ONCE.has(operation) || overloaded) {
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
    const { code, message, ...details } = reply.refusal;
    throw new ApiError(code, message, details);
  }
}

/** A busy object keeps its old code for a while after a deploy. */
export function stillDeploying(): ApiError {
  return new ApiError(
    "deploying",
    "A deploy is still under way, and nothing was done. Try again shortly.",
  );
}

/** The object's side of `ask`. */
export async function answer<Subject>(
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
