// `POST ctx.callbackUrl`. Its sender is another service, which has no key.

import type { Context } from "hono";
import { ApiError } from "../../api/errors.ts";
import type { Limits } from "../../api/limits.ts";
import type { Answers } from "../../api/types.ts";
import { countCallback, countWrongAddress } from "../../auth/rate-limits.ts";
import type { Callback } from "../../calls/deferred.ts";
import type { Executor } from "../../executor/executor.ts";
import { roomOf } from "../../room/request.ts";
import type { Env } from "../../util/env.ts";
import { readBytes, readJson } from "../body.ts";
import { type Handler, unguarded } from "../gate.ts";

export const CALLBACK_PATH = "/calls/:callId/callback";

const ENDS_AS_CALLBACK = new RegExp(`${CALLBACK_PATH.replace(":callId", "[^/]+")}$`);

export function isCallbackPath(path: string): boolean {
  return ENDS_AS_CALLBACK.test(path);
}

export function callbackHandler(executor: Executor): Handler {
  return unguarded(executor, async (c) => {
    const env = c.env as Env;
    const address = { callId: c.req.param("callId") ?? "", secret: c.req.query("secret") ?? "" };
    await countCallback(address, env);
    using _room = roomOf(c.req).enterBriefly();
    try {
      const status = await executor.deliverCallback(env, address, (form) =>
        form === "output" ? readOutput(c, executor.limits) : readRequest(c, executor.limits),
      );
      return Response.json({ status } satisfies Answers["Receipt"]);
    } catch (error) {
      const isWrong = error instanceof ApiError && error.code === "not_found";
      if (isWrong) await countWrongAddress(c.req.raw, env);
      throw error;
    }
  });
}

async function readOutput(c: Context, limits: Limits): Promise<Callback> {
  const output = await readJson(c, limits);
  if (output !== undefined) return { output };
  throw new ApiError("invalid_json", "The body is empty. Send the call's output as JSON.");
}

/** The body keeps its exact bytes, so that the tool can check a signature. */
async function readRequest(c: Context, limits: Limits): Promise<Callback> {
  const body = new Uint8Array(await readBytes(c, limits)).toBase64();
  return { request: { url: c.req.url, headers: [...c.req.raw.headers], body } };
}
