// An owner's log holds no job, but it is where that owner's vault lives.

import { locateCall } from "../../objects/addresses.ts";
import { asker } from "../../objects/rpc.ts";
import type { VaultRequest } from "../../upstream/connections/access.ts";
import type { Vault, VaultHost } from "../../upstream/connections/vault.ts";
import type { Log } from "../log.ts";
import type { callOperations } from "../operations/calls.ts";
import { dropTickets } from "./tickets.ts";
import type { renewTrust } from "./trust.ts";

const askOther = asker<typeof callOperations & { renewTrust: typeof renewTrust }>("SESSIONS");

const vaults = new WeakMap<Log, Vault>();

export const vaultOperations = {
  vault: async (log: Log, { method, argument }: VaultRequest): Promise<unknown> =>
    (await vaultOf(log))[method](argument as never),

  /** Signs the owner out and disconnects it from everything, upstream too. Counts the connections. */
  async dropCredentials(log: Log): Promise<number> {
    dropTickets(log);
    return (await vaultOf(log)).dropAll();
  },
};

async function vaultOf(log: Log): Promise<Vault> {
  const { Vault } = await import("../../upstream/connections/vault.ts");
  const { env, runtime, store } = log;
  const host: VaultHost = {
    env,
    connections: runtime.catalog.connections,
    values: store.values,
    commit: (write) => store.commit(write),
    waitMs: runtime.limits.approvalMs,
    stillWaits: (callId) =>
      askOther(env, locateCall(callId).log, "whoseCall", callId).then(
        ({ status }) => status === "input_required" || status === "running",
        (error) => error.code !== "not_found",
      ),
    async resumeCall(callId, trust) {
      const { log } = locateCall(callId);
      if (trust) await askOther(env, log, "renewTrust", trust);
      await askOther(env, log, "resumeCall", callId);
    },
  };
  return vaults.getOrInsertComputed(log, () => new Vault(host));
}
