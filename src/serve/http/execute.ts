// JSON-RPC 2.0 over the executor.

import { waitUntil } from "cloudflare:workers";
import { Buffer } from "node:buffer";
import type { Context } from "hono";
import { ApiError, libraryCodeOf } from "../../api/errors.ts";
import type { Call, Failure } from "../../api/types.ts";
import type { WaitingStatus } from "../../api/waiting.ts";
import { countRequest } from "../../auth/rate-limits.ts";
import { withoutOutput } from "../../calls/outcome.ts";
import type { Scope } from "../../catalog/context.ts";
import type { DirectCall } from "../../executor/calls.ts";
import type { Executor } from "../../executor/executor.ts";
import { Hold, isBusy } from "../../room/room.ts";
import { isObject, Unparsed } from "../../util/json.ts";
import { weighText } from "../../util/weigh.ts";
import { type RpcBody, readRpc } from "../body.ts";
import {
  failure,
  type Id,
  INTERNAL_ERROR,
  INVALID_PARAMS,
  INVALID_REQUEST,
  isId,
  METHOD_NOT_FOUND,
  PARSE_ERROR,
} from "../json-rpc.ts";
import { JsonText, type Outgoing } from "../responses.ts";

const CODES: Record<string, number> = {
  invalid_input: INVALID_PARAMS,
  invalid_request: INVALID_REQUEST,
  unknown_tool: METHOD_NOT_FOUND,
  internal: INTERNAL_ERROR,
};
const CALL_FAILED = -32000;
const CODES_BY_STATUS: Record<"running" | WaitingStatus, number> = {
  pending: -32001,
  input_required: -32001,
  deferred: -32001,
  running: -32001,
  unknown: -32002,
};

/** An output this small takes little more than saying that there is no room for it. */
const TRIFLE_BYTES = 1024;

const NO_ROOM: Failure = {
  code: "busy",
  message: "The Worker had no memory to spare for this output.",
};

export type CallOptions = Pick<DirectCall, "idempotencyKey" | "sessionId" | "connection">;

type Entry = { id: Id; call: DirectCall } | { id: Id; call?: undefined; refusal: string };

export async function answerJsonRpc(
  c: Context,
  executor: Executor,
  scope: Scope,
  options: CallOptions,
): Promise<Outgoing> {
  const { limits } = executor;
  let read: RpcBody;
  try {
    read = await readRpc(c, limits);
  } catch (error) {
    if (!(error instanceof ApiError && error.code === "invalid_json")) throw error;
    return new JsonText(failure(null, PARSE_ERROR, error.message), 400);
  }
  const { body, refusals } = read;
  const entryOf = (request: unknown): Entry => {
    const entry = readEntry(executor, scope, request, options);
    const problem = entry.call && refusals.get(request);
    return problem ? { id: entry.id, refusal: failure(entry.id, INVALID_PARAMS, problem) } : entry;
  };
  if (body === undefined)
    return new JsonText(failure(null, PARSE_ERROR, "The request body is empty."), 400);
  if (!Array.isArray(body)) return respond(await answer(executor, scope, entryOf(body)));
  if (body.length === 0 || body.length > limits.batchSize) {
    const message = `A batch holds 1 to ${limits.batchSize} requests, not ${body.length}. None was carried out.`;
    return new JsonText(failure(null, INVALID_REQUEST, message), 400);
  }

  // The gate has counted one.
  await Promise.all(body.slice(1).map(() => countRequest(scope.caller, c.req.raw, scope.env)));
  const batch = answerBatch(executor, scope, c.req.raw.signal, body.map(entryOf));
  // Changes that have not had their turn yet must go on if the caller leaves.
  waitUntil(batch);
  const answers = (await batch).filter((text) => text !== undefined);
  return respond(answers.length > 0 ? `[${answers.join(",")}]` : undefined);
}

function respond(text: string | undefined): Outgoing {
  return text === undefined ? new Response(null, { status: 204 }) : new JsonText(text);
}

function readEntry(
  executor: Executor,
  { caller }: Scope,
  request: unknown,
  options: CallOptions,
): Entry {
  const {
    jsonrpc,
    id,
    method,
    params = {},
  } = isObject(request) ? request : ({} as Record<string, unknown>);
  const hasValidId = isId(id);
  if (
    jsonrpc !== "2.0" ||
    typeof method !== "string" ||
    !hasValidId ||
    typeof params !== "object"
  ) {
    const answerTo = hasValidId ? (id ?? null) : null;
    const message =
      'A request is { "jsonrpc": "2.0", "id": <string or number>, "method": <tool>, "params": <object> }.';
    return { id: answerTo, refusal: failure(answerTo, INVALID_REQUEST, message) };
  }
  const tool = executor.served().findTool(caller, method);
  if (!tool) {
    const error = executor.served().whyNoTool(caller, method);
    const data = error.code === "unknown_tool" ? undefined : { error };
    return { id, refusal: failure(id, codeOf(error), error.message, data) };
  }
  if (Array.isArray(params) && params.length > 1) {
    return {
      id,
      refusal: failure(id, INVALID_PARAMS, "params must be an object, or an array of one object."),
    };
  }
  const input = (Array.isArray(params) ? params[0] : params) ?? {};
  return { id, call: { tool, input, takesUnparsed: true, ...options } };
}

/** A few calls at a time, answered in order. Outputs are let go once the answer or the isolate is full. */
async function answerBatch(
  executor: Executor,
  scope: Scope,
  signal: AbortSignal,
  entries: Entry[],
): Promise<(string | undefined)[]> {
  const { concurrency, batchOutputBytes } = executor.limits;
  using _batch = executor.calls.batch(entries.map(({ call }) => call));

  let bytesLeft = batchOutputBytes;
  using room = new Hold("results", 0);
  const keep = (output: string): Failure | undefined => {
    const bytes = Buffer.byteLength(output);
    if (bytes > bytesLeft) {
      const message = `The outputs of this batch are larger than ${batchOutputBytes} bytes together.`;
      return { code: "output_too_large", message };
    }
    const weight = weighText(output);
    if (weight > TRIFLE_BYTES && !room.fits(weight)) return NO_ROOM;
    room.grow(weight);
    bytesLeft -= bytes;
    return undefined;
  };
  const answers: (string | undefined)[] = [];
  const queue = entries.entries();
  const work = async (): Promise<void> => {
    for (const [index, entry] of queue) answers[index] = await answer(executor, scope, entry, keep);
  };
  const startWorkers = (count: number): Promise<unknown> =>
    Promise.all(Array.from({ length: count }, work));
  // A Worker outlives its caller by only 30 s, so the remaining changes then go to their logs at once.
  let rest: Promise<unknown> | undefined;
  signal.addEventListener("abort", () => {
    rest = startWorkers(entries.length);
  });
  await startWorkers(signal.aborted ? entries.length : Math.min(concurrency, entries.length));
  await rest;
  return answers;
}

/** In a batch, `keep` is asked about each output, and says why if it cannot be kept. */
async function answer(
  executor: Executor,
  scope: Scope,
  entry: Entry,
  keep?: (output: string) => Failure | undefined,
): Promise<string | undefined> {
  const { id } = entry;
  if (!entry.call) return id === undefined ? undefined : entry.refusal;
  let call: Call;
  try {
    call = await executor.calls.make(scope, entry.call);
  } catch (error) {
    if (!(error instanceof ApiError) || (isBusy(error) && !keep)) throw error;
    return id === undefined ? undefined : failure(id, codeOf(error), error.message, { error });
  }
  if (id === undefined) return undefined;

  if (call.status === "ok" && !call.outputError) {
    const output = call.output instanceof Unparsed ? call.output.json : JSON.stringify(call.output);
    const problem = keep?.(output);
    if (!problem) return success(id, output, call.nextPage);
    const { output: _, outputType, ...rest } = call;
    call = { ...rest, ...withoutOutput(entry.call.tool.effect, problem) };
  }
  // A change that completed is no error, so the call stands in for the output that it lacks.
  if (call.status === "ok") return success(id, JSON.stringify(call));
  const message =
    call.error?.message ??
    `The call is ${call.status}. Do not repeat it. Read its outcome at calls/${call.callId}.`;
  return failure(
    id,
    call.status === "error" ? codeOf(call.error as Failure) : CODES_BY_STATUS[call.status],
    message,
    call,
  );
}

function codeOf(error: Failure | ApiError): number {
  const code = libraryCodeOf(error);
  return (Object.hasOwn(CODES, code) && CODES[code]) || CALL_FAILED;
}

function success(id: Id, resultJson: string, nextPage?: Call["nextPage"]): string {
  const more = nextPage ? `,"nextPage":${JSON.stringify(nextPage)}` : "";
  return `{"jsonrpc":"2.0","id":${JSON.stringify(id)},"result":${resultJson}${more}}`;
}
