import { DIRECTORY_SHARDS, SHARDS } from "../objects/addresses.ts";
import { stillDeploying } from "../objects/rpc.ts";
import { logException } from "../telemetry/log.ts";
import type { Env } from "../util/env.ts";
import { askDirectory } from "./object.ts";
import { askLogs, revisitOwner } from "./sweep.ts";

/** Past this many, the owners that an isolate remembers are forgotten. */
const MAX_OWNERS = 10_000;

/** An owner with more logs to revisit than this waits for the sweep to get through some. */
const MAX_LOGS_AT_ONCE = 200;

/** An owner with no calls, for whom the sweep is only started. */
const NOBODY = "";

interface Deployed {
  hasRetention: boolean;
  hasReconcile: boolean;
  signature(): string;
  ownersOfKeys(env: Env): string[];
}

/**
 * An isolate's part in `sweep.ts`: it starts the sweep, and remembers that it is over. Once it is,
 * this costs each isolate one request. It holds only plain data, since requests share it.
 */
export class CatchUp {
  readonly #deployed: Deployed;
  readonly #ready = new Set<string>();
  readonly #seen = new Set<string>();
  #signature: string | undefined;
  #isStarted = false;
  #isCaughtUp = false;

  constructor(deployed: Deployed) {
    this.#deployed = deployed;
  }

  /** Starts the sweep if this deploy has work for idle logs. Never rejects. */
  async start(env: Env): Promise<void> {
    const { hasRetention, hasReconcile } = this.#deployed;
    if (this.#isStarted || !(hasRetention || hasReconcile)) return;
    this.#isStarted = true;
    await this.finishFor(env, NOBODY).catch((error: unknown) => {
      this.#isStarted = false;
      logException(error, env, {});
    });
  }

  /** Starts the sweep if need be. Resolves once the owner's waiting calls have been revisited. */
  async finishFor(env: Env, owner: string): Promise<void> {
    if (this.#isCaughtUp || this.#ready.has(owner)) return;
    const { hasRetention, ownersOfKeys } = this.#deployed;
    this.#signature ??= this.#deployed.signature();
    const signature = this.#signature;
    const anyShard = Math.floor(Math.random() * DIRECTORY_SHARDS);
    if (!(await askDirectory(env, anyShard, "isCaughtUp", signature))) {
      const asked = { signature, hasRetention, owner };
      const answers = await Promise.all(
        SHARDS.map((shard) => askDirectory(env, shard, "startSweep", asked)),
      );
      const logs = [...new Set(answers.flatMap((some) => some ?? []))];
      if (logs.length > MAX_LOGS_AT_ONCE) throw stillDeploying();
      await Promise.all(logs.map((log) => askLogs(env, log, "revisit", undefined)));
      if (hasRetention) await Promise.all(ownersOfKeys(env).map((id) => this.noteOwner(env, id)));
      if (answers.some((some) => some !== null)) return remember(this.#ready, owner);
      await askDirectory(env, anyShard, "markCaughtUp", signature);
    }
    this.#isCaughtUp = true;
  }

  /** Under `retention`, an owner's older direct calls wait for this, as no list has them. Never rejects. */
  async noteOwner(env: Env, owner: string): Promise<void> {
    if (this.#seen.has(owner)) return;
    remember(this.#seen, owner);
    await Promise.all([this.start(env), revisitOwner(env, owner)]).catch((error: unknown) => {
      this.#seen.delete(owner);
      logException(error, env, {});
    });
  }
}

function remember(owners: Set<string>, owner: string): void {
  if (owners.size >= MAX_OWNERS) owners.clear();
  owners.add(owner);
}
