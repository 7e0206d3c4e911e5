import { ApiError } from "../../api/errors.ts";
import type { ConnectionInfo, ConnectionTokens } from "../../api/types.ts";
import { type Caller, isOperator, may } from "../../auth/grants.ts";
import { type Trust, trustOf } from "../../auth/trust.ts";
import type { CallRuntime } from "../../calls/invocation.ts";
import type { Connection, ConnectionOptions } from "../../catalog/connection.ts";
import type { Scope } from "../../catalog/context.ts";
import {
  askVault,
  connectUrl,
  forgetTokens,
  holderOf,
  tagOf,
} from "../../upstream/connections/access.ts";
import type { Authorization, Beginning } from "../../upstream/connections/oauth.ts";
import type { NewCredential, Standing } from "../../upstream/connections/vault.ts";
import type { Env } from "../../util/env.ts";
import { isoTime } from "../../util/time.ts";
import { tickets } from "./tickets.ts";

type Who = Pick<Scope, "caller" | "env">;

/** What the ticket of a visit to a connection's issuer holds. */
interface Connecting extends Authorization {
  name: string;
  caller: { id: string };
  trust?: Trust;
}

const loadOAuth = () => import("../../upstream/connections/oauth.ts");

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
    return store(who, connection, { ...tokens, expiresAt: at, trust: trustOf(who.caller) });
  }

  async remove({ caller, env }: Who, name: string): Promise<void> {
    const holder = holderOf(this.#changeable(caller, name), caller);
    await askVault(env, holder, "drop", name).finally(() => forgetTokens(env, holder));
  }

  // For the connect page

  /** Nothing if there is no such connection. */
  typeOf(name: string): ConnectionOptions["type"] | undefined {
    return this.#runtime.catalog.connections.get(name)?.options.type;
  }

  /** This much is open to all, so that the page can ask for the right things. */
  describe(name: string): Pick<ConnectionInfo, "name" | "type" | "description" | "shared"> {
    const { type, description, shared } = this.#find(name).options;
    return { name, type, description, shared };
  }

  /** `tag` is from the link, and says whom that was made for. */
  whyCannotConnect(caller: Caller, name: string, tag?: string): ApiError | undefined {
    const found = this.#runtime.catalog.connections.get(name);
    if (found && tag !== undefined && tag !== tagOf(holderOf(found, caller))) {
      return new ApiError("forbidden", "This link was made for someone else.");
    }
    // One that the caller has no use for is answered as one that does not exist.
    if (!found || !this.#usable(caller).includes(found)) return noSuchConnection(name);
    if (!found.options.shared || (isOperator(caller) && may(caller, "*"))) return undefined;
    const message = `Every caller shares "${name}", so only ADMIN_KEY, or an operator with the grant "*", may change it.`;
    return new ApiError("forbidden", message);
  }

  /** The tool of each call that would go on if the caller connected. */
  waiting({ caller, env }: Who, name: string): Promise<string[]> {
    return askVault(env, holderOf(this.#changeable(caller, name), caller), "waiting", name);
  }

  /** Where to send the caller's browser, and the ticket that it must come back with. */
  async begin(
    { caller, env }: Who,
    name: string,
    beginning: Beginning,
  ): Promise<{ location: string; ticket: string }> {
    const connection = this.#changeable(caller, name);
    const options = oauthOf(connection);
    const [standing] = await askVault(env, holderOf(connection, caller), "standings", [name]);
    const scopes = standing?.scopes;
    const { begin } = await loadOAuth();
    const { location, ...kept } = await begin(name, options, env, { ...beginning, scopes });
    const connecting: Connecting = {
      ...kept,
      name,
      caller: { id: caller.id },
      trust: trustOf(caller),
    };
    return { location, ticket: await tickets.issue(env, "connecting", caller.id, connecting) };
  }

  /** Stores what the issuer's `answer` is good for. False if the ticket is not. */
  async finish(env: Env, name: string, ticket: string, answer: URLSearchParams): Promise<boolean> {
    const connecting = await tickets.take<Connecting>(env, "connecting", ticket);
    if (connecting?.name !== name) return false;
    const { caller, scopes, server, trust } = connecting;
    const connection = this.#find(name);
    const options = oauthOf(connection);
    const tokens = await (await loadOAuth()).finish(name, options, env, connecting, answer);
    const known = options.type === "mcp" ? server : undefined;
    await store({ caller, env }, connection, { ...tokens, scopes, server: known, trust });
    return true;
  }

  async clientMetadata(name: string, redirectUri: string): Promise<object> {
    if (this.#find(name).options.type !== "mcp") throw noSuchConnection(name);
    return (await loadOAuth()).clientMetadata(redirectUri);
  }

  #find(name: string): Connection {
    const found = this.#runtime.catalog.connections.get(name);
    if (!found) throw noSuchConnection(name);
    return found;
  }

  #usable(caller: Caller): Connection[] {
    const { tools, agents, servedAgents } = this.#runtime.catalog;
    const usable = new Set(tools.filter(({ name }) => may(caller, `call:${name}`)));
    const addToolsOf = (agent = ""): void =>
      agents.get(agent)?.tools.forEach((tool) => void usable.add(tool));
    for (const agent of servedAgents.keys()) if (may(caller, `run:${agent}`)) addToolsOf(agent);
    // The loop also visits what it adds, so this reaches agents that are tools at any depth.
    for (const { definition } of usable) addToolsOf(definition.agent?.name);
    return [
      ...new Set(usable.values().flatMap(({ connection }) => (connection ? [connection] : []))),
    ];
  }

  #changeable(caller: Caller, name: string): Connection {
    const refusal = this.whyCannotConnect(caller, name);
    if (refusal) throw refusal;
    return this.#find(name);
  }
}

function noSuchConnection(name: string): ApiError {
  return new ApiError("not_found", `There is no connection named "${name}" for this caller.`);
}

function oauthOf({ name, options }: Connection): Exclude<ConnectionOptions, { type: "token" }> {
  if (options.type === "token") throw noSuchConnection(name);
  return options;
}

function store(
  { caller, env }: { caller: { id: string } } & Pick<Scope, "env">,
  connection: Connection,
  credential: Omit<NewCredential, "name">,
): Promise<void> {
  const holder = holderOf(connection, caller);
  // The calls that wait for a shared connection are other people's.
  const trust = holder === caller.id ? credential.trust : undefined;
  const stored = askVault(env, holder, "put", { ...credential, trust, name: connection.name });
  return stored.finally(() => forgetTokens(env, holder));
}

function infoOf({ name, options }: Connection, standing: Standing, url: string): ConnectionInfo {
  const { type, description, shared } = options;
  const [connectedAt, expiresAt] = [standing.connectedAt, standing.expiresAt].map((at) =>
    at === undefined ? undefined : isoTime(at),
  );
  return { name, type, description, shared, connected: !!connectedAt, connectedAt, expiresAt, url };
}
