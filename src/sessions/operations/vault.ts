// An owner's log holds no job, but it is where that owner's vault lives.

import { locateCall } from "../../objects/addresses.ts";
import { asker } from "../../objects/rpc.ts";
import type { VaultRequest } from "../../upstream/connections/access.ts";
import type { Vault } from "../../upstream/connections/vault.ts";
import type { Log } from "../log.ts";
import type { callOperations } from "./calls.ts";

const askOther = asker<typeof callOperations>("SESSIONS");

const vaults = new WeakMap<Log, Vault>();

export const vaultOperations = {
  async vault(log: Log, { method, argument }: VaultRequest): Promise<unknown> {
    const { Vault } = await import("../../upstream/connections/vault.ts");
    const { env, runtime, store } = log;
    const vault = vaults.getOrInsertComputed(
      log,
      () =>
        new Vault({
          env,
          connections: runtime.catalog.connections,
          values: store.values,
          commit: (write) => store.commit(write),
          waitMs: runtime.limits.approvalMs,
          resumeCall: (callId) => askOther(env, locateCall(callId).log, "resumeCall", callId),
        }),
    );
    return vault[method](argument as never);
  },
};
