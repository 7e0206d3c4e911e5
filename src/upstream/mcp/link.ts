// Keeps the connection to one server, and holds the server to its lock.
import { ToolError } from "../../catalog/tool.ts";
import { canonicalJson } from "../../util/json.ts";
import { type Connection, connect, type Kind, list } from "./connection.ts";
import type { Endpoint } from "./endpoint.ts";
import { verdictOn } from "./failures.ts";
import { type Lock, lockPrompt, lockTool } from "./lock.ts";

/** All that an isolate remembers of a server. It outlives requests, so it is only plain data. */
export interface Link {
  name: string;
  lock: Lock;
  recheckMs: number;
  connection?: Connection;
  /** When `connection` last listed each kind, and which entries then matched the lock. */
  checks: Partial<Record<Kind, { at: number; intact: Set<string> }>>;
}

export interface Entry {
  kind: Kind;
  name: string;
}

/** A connection on which `entry` recently matched the lock. When warm, this sends nothing. */
export async function checkedConnection(
  link: Link,
  endpoint: Endpoint,
  entry: Entry,
  signal: AbortSignal,
): Promise<Connection> {
  const { kind, name } = entry;
  const isSame = canonicalJson(link.connection?.endpoint) === canonicalJson(endpoint);
  const known = isSame ? link.connection : undefined;
  const check = link.checks[kind];
  if (known && check?.intact.has(name) && Date.now() - check.at < link.recheckMs) return known;

  // Without a session, only another handshake shows that the server is still the same one.
  if (known?.sessionId) {
    try {
      return await compare(link, known, entry, signal);
    } catch (error) {
      if (verdictOn(error) !== "stale") throw error;
    }
  }
  return await compare(link, await connect(endpoint, signal), entry, signal);
}

async function compare(
  link: Link,
  connection: Connection,
  { kind, name }: Entry,
  signal: AbortSignal,
): Promise<Connection> {
  const { lock } = link;
  const changed = (what: string): ToolError =>
    new ToolError(
      `${what} no longer matches the lock, so it was not called. ` +
        `Review the change with "toolpost sync ${link.name}".`,
      { code: "binding_changed" },
    );
  const at = Date.now();
  const { server } = connection;
  const isSameServer = server.name === lock.server.name && server.launch === lock.server.launch;
  const listed = isSameServer ? await list(connection, kind, signal) : [];
  const contractOf = kind === "tools" ? lockTool : lockPrompt;
  const intact = new Set(
    listed
      .filter((live) => Object.hasOwn(lock[kind], live.name))
      .filter((live) => canonicalJson(contractOf(live)) === canonicalJson(lock[kind][live.name]))
      .map((live) => live.name),
  );
  // A session with the wrong server is not kept: only a handshake can show that it is back.
  const isKnown = canonicalJson(link.connection) === canonicalJson(connection);
  link.checks = { ...(isKnown && link.checks), [kind]: { at, intact } };
  link.connection = isSameServer ? connection : undefined;
  if (!isSameServer) throw changed(`The server behind ${link.name}`);
  if (!intact.has(name)) throw changed(`${link.name}.${name}`);
  return connection;
}
