// A run keeps its tool contracts across deploys. A copy in every session would be most of what it
// stores, so large ones are kept once, in a log that their digest names. That log is asked only by
// an isolate's first run, and by a run that goes on after a deploy has changed its agent's tools.

import { waitUntil } from "cloudflare:workers";
import type { ToolContract, Toolset } from "../catalog/agent.ts";
import { toolsetLog } from "../objects/addresses.ts";
import { asker } from "../objects/rpc.ts";
import type { Env } from "../util/env.ts";
import { weigh } from "../util/weigh.ts";
import type { Conversation } from "./storage/conversation.ts";
import type { Store } from "./storage/store.ts";

/** Contracts that weigh less are not worth a request. */
const SMALL_BYTES = 32 * 1024;

export interface Keeper {
  env: Env;
  store: Store;
  conversation: Conversation;
}

export const toolsetOperations = {
  saveToolset: ({ store, conversation }: Keeper, toolset: Toolset): void =>
    store.commit(() => conversation.saveToolset(toolset)),
  readToolset: ({ conversation }: Keeper, id: string) => conversation.readToolset(id),
};

const ask = asker<typeof toolsetOperations>("SESSIONS");

/** Those that this isolate knows to be in their own log. */
const shared = new WeakSet<Toolset>();

/** Part of a commit. Until the shared copy is known to be on disk, a session has one of its own. */
export function keepToolset({ env, conversation }: Keeper, toolset: Toolset): void {
  if (shared.has(toolset)) return;
  conversation.saveToolset(toolset);
  if (weigh(toolset.contracts) < SMALL_BYTES) return;
  const saving = ask(env, toolsetLog(toolset.id), "saveToolset", toolset);
  // After a failure, the next run tries again.
  waitUntil(saving.then(() => shared.add(toolset)).catch(() => {}));
}

export async function findToolset(
  { env, conversation }: Keeper,
  id: string,
): Promise<ToolContract[]> {
  return (
    conversation.readToolset(id) ??
    ((await ask(env, toolsetLog(id), "readToolset", id)) as ToolContract[])
  );
}
