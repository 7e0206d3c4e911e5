import type { Awaitable } from "../catalog/tool.ts";
import { sha256 } from "../digest.ts";
import type { Env } from "../env.ts";
import { ApiError } from "../errors.ts";
import type { Caller } from "./grants.ts";
import { keyringOf } from "./keys.ts";

export type AuthOptions = "none";

export interface Auth {
  /** Throws an `ApiError` unless the request names a caller. */
  identify(request: Request, env: Env): Awaitable<Caller>;
  /** The caller as of now, for work that waited. Nothing if it is gone. */
  refresh(caller: Caller, env: Env): Awaitable<Caller | undefined>;
}

const ANONYMOUS: Caller = { id: "anonymous", grants: ["*"], source: "none" };

export function createAuth(options?: AuthOptions): Auth {
  if (options === "none") return { identify: () => ANONYMOUS, refresh: (caller) => caller };
  return {
    identify(request, env) {
      const keyring = keyringOf(env);
      if (keyring.size === 0) {
        const message =
          "No key is set. Locally, put ADMIN_KEY=<a long random value> in .dev.vars (npm run dev does); deployed, run: npx wrangler secret put ADMIN_KEY";
        throw new ApiError("unauthorized", message);
      }
      const key = /^bearer +(.+)$/i.exec(request.headers.get("authorization") ?? "")?.[1];
      const caller = key && keyring.get(sha256(key));
      if (caller) return caller;
      throw new ApiError("unauthorized", "Send a valid key as: Authorization: Bearer <key>");
    },
    refresh: (caller, env) =>
      keyringOf(env)
        .values()
        .find(({ id }) => id === caller.id),
  };
}
