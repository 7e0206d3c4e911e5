// State that a handler keeps with the client between rounds of input. The handler writes and reads
// plain text; on the wire it is signed, expires, and holds for one caller and one request only.
import {
  createRequestStateCodec,
  isInputRequiredResult,
  ProtocolError,
  ProtocolErrorCode,
  type RequestStateCodec,
  type ServerContext,
} from "@modelcontextprotocol/server";
import type { Scope } from "../../catalog/context.ts";
import { settingOf } from "../../util/env.ts";
import { digestOf, sha256 } from "../../util/hash.ts";

const TTL_SECONDS = 10 * 60;

export async function withSignedState<Result>(
  scope: Scope,
  request: { name: string; arguments?: object },
  ctx: ServerContext,
  handle: (ctx: ServerContext) => Promise<Result>,
): Promise<Result> {
  const codec = (): RequestStateCodec<string> =>
    codecFor(scope, [ctx.mcpReq.method, request.name, request.arguments ?? {}]);
  const received = ctx.mcpReq.requestState<string>();
  const state =
    received === undefined ? undefined : await codec().verify(received, ctx).catch(refuse);
  const requestState = <State>(): State => state as State;

  const result = await handle({ ...ctx, mcpReq: { ...ctx.mcpReq, requestState } });
  if (!isInputRequiredResult(result) || result.requestState === undefined) return result;
  return { ...result, requestState: await codec().mint(result.requestState, ctx) };
}

function codecFor({ caller, env }: Scope, request: unknown): RequestStateCodec<string> {
  const secret = settingOf(env, "MCP_STATE_KEY") ?? settingOf(env, "ADMIN_KEY");
  if (!secret) {
    const message =
      "misconfigured: Signing requestState needs the secret MCP_STATE_KEY or ADMIN_KEY.";
    throw new ProtocolError(ProtocolErrorCode.InternalError, message);
  }
  return createRequestStateCodec({
    key: sha256(`toolpost request state:${secret}`),
    ttlSeconds: TTL_SECONDS,
    bind: () => digestOf([caller.id, request]),
  });
}

function refuse(): never {
  throw new ProtocolError(ProtocolErrorCode.InvalidParams, "Invalid or expired requestState", {
    reason: "invalid_request_state",
  });
}
