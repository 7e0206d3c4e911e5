import { ApiError } from "../api/errors.ts";
import type { ConnectionInfo, ConnectionTokens } from "../api/types.ts";
import { type Caller, isOperator, may } from "../auth/grants.ts";
import type { CallRuntime } from "../calls/invocation.ts";
import type { Connection } from "../catalog/connection.ts";
import type { Scope } from "../catalog/context.ts";
import { askVault, connectUrl, forgetTokens, holderOf } from "../upstream/connections/access.ts";
import type { Standing, Vault } from "../upstream/connections/vault.ts";
import { isoTime } from "../util/time.ts";

type Who = Pick<Scope, "caller" | "env">;

/** A caller's credentials for other services. No operation gives a token back. */
export class Connections {
  readonly #runtime: CallRuntime;

  constructor(runtime: CallRuntime) {
    this.#runtime = runtime;
  }

  /** Those behind the tools and agents that the caller may use. */
  async list({ caller, env, apiUrl }: Scope): Promise<ConnectionInfo[]> {
    const lists = Array.from(
      Map.groupBy(this.#usable(caller), (connection) => holderOf(connection, caller)),
      async ([holder, held]) => {
        const names = held.map(({ name }) => name);
        const standings = await askVault(env, holder, "standings", names);
        return held.map((connection, index) =>
          infoOf(
            connection,
            standings[index] as Standing,
            connectUrl(connection, holder, this.#runtime.apiUrl ?? apiUrl?.()),
          ),
        );
      },
    );
    return (await Promise.all(lists)).flat();
  }

  /** Resolves once the calls that waited for it are on their way. */
  put(who: Who, name: string, { expiresAt, ...tokens }: ConnectionTokens): Promise<void> {
    const connection = this.#changeable(who.caller, name);
    const at = expiresAt === undefined ? undefined : Date.parse(expiresAt);
    return store(who, connection, { ...tokens, expiresAt: at });
  }

  async remove({ caller, env }: Who, name: string): Promise<void> {
    const holder = holderOf(this.#changeable(caller, name), caller);
    await askVault(env, holder, "drop", name).finally(() => forgetTokens(env, holder));
  }

  #usable(caller: Caller): Connection[] {
    const { tools, agents } = this.#runtime.catalog;
    const usable = [
      ...tools.filter(({ name }) => may(caller, `call:${name}`)),
      ...agents
        .values()
        .flatMap((agent) => (may(caller, `run:${agent.name}`) ? agent.tools.values() : [])),
    ];
    return [...new Set(usable.flatMap(({ connection }) => connection ?? []))];
  }

  /** One that the caller has no use for is answered as one that does not exist. */
  #changeable(caller: Caller, name: string): Connection {
    const found = this.#usable(caller).find((connection) => connection.name === name);
    if (!found) throw new ApiError("not_found", `There is no connection named "${name}".`);
    if (!found.options.shared || (isOperator(caller) && may(caller, "*"))) return found;
    const message = `Every caller shares "${name}", so only ADMIN_KEY, or an operator with the grant "*", may change it.`;
    throw new ApiError("forbidden", message);
  }
}

function store(
  { caller, env }: { caller: { id: string } } & Pick<Scope, "env">,
  connection: Connection,
  credential: Omit<Parameters<Vault["put"]>[0], "name">,
): Promise<void> {
  const holder = holderOf(connection, caller);
  const stored = askVault(env, holder, "put", { ...credential, name: connection.name });
  return stored.finally(() => forgetTokens(env, holder));
}

function infoOf({ name, options }: Connection, standing: Standing, url: string): ConnectionInfo {
  const { type, description, shared } = options;
  const [connectedAt, expiresAt] = [standing.connectedAt, standing.expiresAt].map((at) =>
    at === undefined ? undefined : isoTime(at),
  );
  return { name, type, description, shared, connected: !!connectedAt, connectedAt, expiresAt, url };
}
