// How the Worker and the objects talk: one method, the name of an operation, and its argument.

import { ApiError } from "../api/errors.ts";
import type { Failure } from "../api/types.ts";
import {
  afterChange,
  Hold,
  hasRoom,
  isBusy,
  PATIENCE_MS,
  SMALL,
  takeRoom,
  waitForRoom,
} from "../room/room.ts";
import { chunksOf, whileRead } from "../room/streams.ts";
import { logException } from "../telemetry/log.ts";
import { bindingOf, type Env } from "../util/env.ts";
import { isObject } from "../util/json.ts";
import { type Awaitable, backoffMs, pause } from "../util/time.ts";
import { weigh, weighJson, weighText } from "../util/weigh.ts";
import { locationHintOf } from "./location.ts";

/** A new Worker can reach an object that still runs old code. Raise this when an argument changes. */
const RPC_VERSION = 2;

const ATTEMPTS = 3;

/** For work that has begun, and so may not be refused. */
const FOR_EVER = { patienceMs: Infinity };

/**
 * A refusal travels as a value, so that an exception always means that the object failed. Large
 * JSON goes as a stream, which the Worker reads when it has room for its `weight`.
 */
export type Reply =
  | { json: string }
  | { largeJson: ReadableStream; weight: number }
  | { stream: ReadableStream }
  | { refusal: Failure };

export type Invoke = (
  version: number,
  operation: string,
  argument: unknown,
  isRepeatable: boolean,
) => Promise<Reply>;

type Operation<Subject> = (subject: Subject, argument: never) => unknown;

/** An object's name. It is a promise where a check comes first, whose refusal is then the answer. */
type Address = Awaitable<string | number>;

type Ask<Operations extends Record<string, Operation<never>>> = <
  Name extends keyof Operations & string,
>(
  env: Env,
  address: Address,
  operation: Name,
  argument: Parameters<Operations[Name]>[1],
) => Promise<Awaited<ReturnType<Operations[Name]>>>;

/**
 * A typed way to ask the objects of a binding. If an object fails, as in a crash, the operation is
 * sent again, unless it is one of `sentOnce`. If it has no room, any is sent again for a while.
 */
export function asker<Operations extends Record<string, Operation<never>>>(
  binding: string,
  { sentOnce = [] }: { sentOnce?: (keyof Operations)[] } = {},
): Ask<Operations> {
  return (env, address, operation, argument) => {
    const isRepeatable = !sentOnce.includes(operation);
    return ask(env, { binding, address, operation, argument, isRepeatable }) as never;
  };
}

type Stub = { invoke: Invoke } & Pick<Fetcher, "fetch">;

export function objectOf(env: Env, binding: string, name: string): Stub {
  const namespace = bindingOf<{ getByName(name: string, options: object): Stub }>(env, binding);
  if (namespace) return namespace.getByName(name, { locationHint: locationHintOf(env) });
  const message = `The Durable Object binding ${binding} is missing from wrangler.toml.`;
  throw new ApiError("misconfigured", message);
}

interface Asking {
  binding: string;
  address: Address;
  operation: string;
  argument: unknown;
  isRepeatable: boolean;
}

async function ask(
  env: Env,
  { binding, address, operation, argument, isRepeatable }: Asking,
): Promise<unknown> {
  const name = String(address instanceof Promise ? await address : address);
  const giveUpAt = Date.now() + PATIENCE_MS;
  let failures = 0;
  for (let attempt = 1; ; attempt++) {
    try {
      const object = objectOf(env, binding, name);
      return await read(await object.invoke(RPC_VERSION, operation, argument, isRepeatable));
    } catch (error) {
      if (isBusy(error) && Date.now() < giveUpAt) {
        await pause(backoffMs(50, Math.min(attempt, 5)));
        continue;
      }
      // `busy` says that nothing was done, which after a failed attempt nobody knows.
      if (error instanceof ApiError && !(isBusy(error) && failures > 0)) throw error;
      const { overloaded } = error as { overloaded?: boolean };
      if (!isRepeatable || overloaded || ++failures === ATTEMPTS) {
        logException(error, env, { operation });
        const message =
          "Storage failed, and the request may or may not have been carried out. Read its state, or repeat it with the same idempotency key or runId.";
        throw new ApiError("storage_failed", message);
      }
      await pause(backoffMs(25, failures));
    }
  }
}

function read(reply: Reply): unknown {
  if ("json" in reply) return JSON.parse(reply.json);
  if ("largeJson" in reply) return readLarge(reply.largeJson, reply.weight);
  if ("stream" in reply) return reply.stream;
  throw ApiError.from(reply.refusal);
}

async function readLarge(json: ReadableStream, weight: number): Promise<unknown> {
  using _hold = await waitForRoom("answer", weight, FOR_EVER);
  return await new Response(json).json();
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
  ...[version, name, argument, isRepeatable]: Parameters<Invoke>
): Promise<Reply> {
  try {
    const operation = version === RPC_VERSION && operations[name];
    if (!operation) throw stillDeploying();
    const weight = weigh(isObject(argument) ? Object.values(argument).filter(isData) : argument);
    // Waiting here would keep the argument in memory, so it is the Worker that waits.
    using _hold = weight > SMALL ? takeRoom("argument", weight) : undefined;
    const run = async (): Promise<unknown> => operation(open(), argument as never);
    const reply = await run().then((value) => replyWith(value, { mayWait: isRepeatable }));
    if (!("needs" in reply)) return reply;

    // The reply was let go for want of room. The operation can give it again when there is some.
    using room = await waitForRoom("reply", reply.needs, FOR_EVER);
    const value = await afterChange(run());
    room.release();
    return replyWith(value, { mayWait: false }) as Reply;
  } catch (error) {
    if (error instanceof ApiError) return { refusal: { ...error.toJSON() } };
    throw error;
  }
}

/** A callback arrives as a stub, which would send a request if JSON asked it for `toJSON`. */
function isData(field: unknown): boolean {
  return typeof field !== "function";
}

function replyWith(value: unknown, { mayWait }: { mayWait: boolean }): Reply | { needs: number } {
  if (value instanceof ReadableStream) return { stream: value };
  const json = JSON.stringify(value ?? null);
  if (json.length <= SMALL) return { json };
  const needs = weighText(json);
  if (mayWait && !hasRoom("reply", needs)) return { needs };
  const hold = new Hold("reply", needs);
  return { largeJson: whileRead(chunksOf(json), () => hold.release()), weight: weighJson(json) };
}
