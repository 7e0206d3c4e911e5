// State that a handler keeps with the client between rounds of input. The handler writes and reads
// plain text; on the wire it is encrypted, expires, and holds for one caller and one request only.
import { createHmac } from "node:crypto";
import {
  isInputRequiredResult,
  ProtocolError,
  ProtocolErrorCode,
  type ServerContext,
} from "@modelcontextprotocol/server";
import type { Scope } from "../../catalog/context.ts";
import { settingOf } from "../../util/env.ts";
import { digestOf } from "../../util/hash.ts";
import { CALL_STATE } from "./protocol.ts";

export async function withSealedState<Result>(
  scope: Scope,
  request: { name: string; arguments?: object },
  ctx: ServerContext,
  handle: (ctx: ServerContext) => Promise<Result>,
): Promise<Result> {
  const key = (): Uint8Array =>
    keyFor(scope, [ctx.mcpReq.method, request.name, request.arguments ?? {}]);
  const received = ctx.mcpReq.requestState<string>();
  const state = received === undefined ? undefined : await unseal(received, key());
  const requestState = <State>(): State => state as State;

  const result = await handle({ ...ctx, mcpReq: { ...ctx.mcpReq, requestState } });
  if (!isInputRequiredResult(result) || result.requestState === undefined) return result;
  if (result.requestState.startsWith(CALL_STATE)) return result;
  return { ...result, requestState: await seal(result.requestState, key()) };
}

async function seal(state: string, key: Uint8Array): Promise<string> {
  const { EncryptJWT } = await import("../../auth/jose.ts");
  return new EncryptJWT({ state })
    .setProtectedHeader({ alg: "dir", enc: "A256GCM" })
    .setExpirationTime("10m")
    .encrypt(key);
}

async function unseal(sealed: string, key: Uint8Array): Promise<unknown> {
  const { jwtDecrypt } = await import("../../auth/jose.ts");
  const { payload } = await jwtDecrypt(sealed, key, { keyManagementAlgorithms: ["dir"] }).catch(
    refuse,
  );
  return payload.state;
}

/** Each caller and request has a key of its own, so no other can open its state. */
function keyFor({ caller, env }: Scope, request: unknown): Uint8Array {
  const secret = settingOf(env, "MCP_STATE_KEY") ?? settingOf(env, "ADMIN_KEY");
  if (!secret) {
    const message =
      "misconfigured: Sealing requestState needs the secret MCP_STATE_KEY or ADMIN_KEY.";
    throw new ProtocolError(ProtocolErrorCode.InternalError, message);
  }
  return createHmac("sha256", secret)
    .update(digestOf(["request state", caller.id, request]))
    .digest();
}

function refuse(): never {
  throw new ProtocolError(ProtocolErrorCode.InvalidParams, "Invalid or expired requestState", {
    reason: "invalid_request_state",
  });
}
