// Who may erase what. `sessions/erasure/` does it.

import { ApiError } from "../../api/errors.ts";
import type { Erasure } from "../../api/types.ts";
import type { Scope } from "../../catalog/context.ts";
import { locateCall, ownerLog } from "../../objects/addresses.ts";
import { askLog } from "../../sessions/object.ts";
import { forgetTokens } from "../../upstream/connections/access.ts";
import { demand, demandVisible, reachesOwner } from "../access.ts";
import type { KeyCache } from "./stored-keys.ts";

export class Eraser {
  readonly #keys: KeyCache;

  constructor(keys: KeyCache) {
    this.#keys = keys;
  }

  /** A direct call that has ended. */
  async call(scope: Scope, callId: string): Promise<void> {
    const { caller, env } = scope;
    const { log } = locateCall(callId);
    const call = await askLog(env, log, "whoseCall", callId);
    demandVisible(scope, call);
    if (call.owner !== caller.id) demand(caller, "*");
    await askLog(env, log, "eraseCall", callId);
  }

  /** All that is stored of a caller. */
  async owner(scope: Scope, owner: string): Promise<Erasure> {
    const { caller, env } = scope;
    demand(caller, "*");
    if (!reachesOwner(scope, owner)) {
      const message =
        "Your tenant has no such owner. One that has left API_KEYS needs an operator.";
      throw new ApiError("not_found", message);
    }
    const erasure = await askLog(env, ownerLog(owner), "eraseOwner", owner);
    this.#keys.forget(owner);
    forgetTokens(env, owner);
    return erasure;
  }
}
