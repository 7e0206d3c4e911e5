// Keeps the connections to one server, and holds the server to its lock.

import { waitUntil } from "cloudflare:workers";
import type { Connection as Account } from "../../catalog/connection.ts";
import { LibraryError } from "../../catalog/tool.ts";
import { canonicalJson } from "../../util/json.ts";
import { pause } from "../../util/time.ts";
import type { Endpoint } from "../endpoint.ts";
import { type Connection, connect, type Kind, list } from "./connection.ts";
import { endSession } from "./exchange.ts";
import { verdictOn } from "./failures.ts";
import { type Lock, lockPrompt, lockTool } from "./lock.ts";

const MAX_SESSIONS = 100;
/** Stands for the caller of a connection without a session, which holds nothing of anyone's. */
const ANYONE = "";
const LEASE_MS = 2000;
const POLL_MS = 10;

/** All that an isolate remembers of a server. It outlives requests, so it is only plain data. */
export interface Link {
  name: string;
  lock: Lock;
  recheckMs: number;
  forwardMeta: readonly string[];
  /** The service's `connection`: whose token each request carries. */
  account?: Account;
  /** By caller, the least recently used first. */
  connections: Map<string, Kept>;
  /** The checks that are under way, by caller. `until` is 0 once one has ended. */
  leases: Map<string, { until: number }>;
}

export interface Kept extends Connection {
  /** When it last listed each kind, and which entries then matched the lock. */
  checks: Partial<Record<Kind, { at: number; intact: Set<string> }>>;
  /** How many requests await their answer on it. */
  requests: number;
}

export interface Entry {
  kind: Kind;
  name: string;
}

/** Who needs a connection, for what, and by when. */
export interface Need extends Entry {
  endpoint: Endpoint;
  caller: string;
  signal: AbortSignal;
  deadline?: number;
}

/** A connection on which the entry recently matched the lock. When warm, this sends nothing. */
export async function checkedConnection(link: Link, need: Need): Promise<Kept> {
  const { connections, leases } = link;
  let waitedFor: string | undefined;
  for (;;) {
    const known = knownConnection(link, need);
    const check = known?.checks[need.kind];
    if (known && check?.intact.has(need.name) && Date.now() - check.at < link.recheckMs) {
      return known;
    }
    // Until a handshake shows that the server keeps sessions, one check may do for every caller.
    const isShared = !isPersonal(link) && (connections.size === 0 || connections.has(ANYONE));
    const key = isShared ? ANYONE : need.caller;
    const lease = leases.get(key);
    // If the awaited check was of no use, each call makes its own: queueing would add up failures.
    if (!lease || lease.until <= Date.now() || key === waitedFor) {
      return await underLease(link, key, () => recheck(link, known, need));
    }
    while (Date.now() < lease.until) {
      await pause(POLL_MS, need.signal);
      need.signal.throwIfAborted();
    }
    if (lease.until === 0) waitedFor = key;
  }
}

/**
 * Lets other calls wait for `work`. They cannot await its promise: workerd stops a request's code
 * when its client leaves, and the promise would never settle. A lease then lapses, unrenewed.
 */
async function underLease<T>({ leases }: Link, key: string, work: () => Promise<T>): Promise<T> {
  const lease = { until: Date.now() + LEASE_MS };
  const renewal = setInterval(() => {
    lease.until = Date.now() + LEASE_MS;
  }, LEASE_MS / 4);
  leases.set(key, lease);
  try {
    return await work();
  } finally {
    clearInterval(renewal);
    lease.until = 0;
    if (leases.get(key) === lease) leases.delete(key);
  }
}

/** Each caller has a token of its own, to which the server may show other tools. */
function isPersonal({ account }: Link): boolean {
  return account !== undefined && !account.options.shared;
}

function knownConnection(link: Link, { caller, endpoint }: Need): Kept | undefined {
  const known = link.connections.get(caller) ?? link.connections.get(ANYONE);
  if (!known || canonicalJson(known.endpoint) !== canonicalJson(endpoint)) return undefined;
  if (link.connections.delete(caller)) link.connections.set(caller, known);
  return known;
}

async function recheck(link: Link, known: Kept | undefined, need: Need): Promise<Kept> {
  // Without a session, only another handshake shows that the server is still the same one.
  if (known?.sessionId) {
    try {
      return await compare(link, known, need);
    } catch (error) {
      // Servers report a session that they have lost in every way, even as a 500.
      if (error instanceof LibraryError || verdictOn(error) === "busy") throw error;
    }
  }
  const connection = await connect(need.endpoint, need.signal, need.deadline);
  const isAsBefore = canonicalJson(known?.server) === canonicalJson(connection.server);
  const checks = isAsBefore && !connection.sessionId ? { ...known?.checks } : {};
  const kept = { ...connection, checks, requests: 0 };
  forget(link, ANYONE);
  forget(link, need.caller);
  const { name, launch } = link.lock.server;
  // A session with the wrong server is not kept: only a handshake can show that it is back.
  if (kept.server.name !== name || kept.server.launch !== launch) {
    release(kept);
    throw changed(link, `The server behind ${link.name}`);
  }
  link.connections.set(kept.sessionId || isPersonal(link) ? need.caller : ANYONE, kept);
  const [oldest = ANYONE] = link.connections.keys();
  if (link.connections.size > MAX_SESSIONS) forget(link, oldest);
  return await compare(link, kept, need);
}

function forget({ connections }: Link, caller: string): void {
  const kept = connections.get(caller);
  connections.delete(caller);
  if (kept) release(kept);
}

/** Ending a session would cut off its requests, so one that is in use is left to expire. */
function release(kept: Kept): void {
  if (kept.sessionId && kept.requests === 0) waitUntil(endSession(kept.endpoint, kept));
}

/** Counts a request on a connection until it is answered. */
export function using<T>(kept: Kept, request: Promise<T>): Promise<T> {
  kept.requests++;
  return request.finally(() => kept.requests--);
}

async function compare(link: Link, kept: Kept, { kind, name, signal }: Need): Promise<Kept> {
  const locked = link.lock[kind];
  const contractOf = kind === "tools" ? lockTool : lockPrompt;
  const at = Date.now();
  const intact = new Set(
    (await using(kept, list(kept, kind, signal)))
      .filter((live) => Object.hasOwn(locked, live.name))
      .filter((live) => canonicalJson(contractOf(live)) === canonicalJson(locked[live.name]))
      .map((live) => live.name),
  );
  kept.checks[kind] = { at, intact };
  if (!intact.has(name)) throw changed(link, `${link.name}.${name}`);
  return kept;
}

function changed(link: Link, what: string): LibraryError {
  return new LibraryError(
    `${what} no longer matches the lock, so it was not called. ` +
      `Review the change with "toolpost sync ${link.name}".`,
    { code: "binding_changed" },
  );
}
