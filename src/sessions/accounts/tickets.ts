// The entries behind an owner's tickets, in that owner's log. `auth/issuer/tickets.ts` has the idea.

import type { Person, SignedIn, TicketKind } from "../../auth/issuer/tickets.ts";
import { sha256 } from "../../util/hash.ts";
import { seal, unseal } from "../../util/seal.ts";
import type { Log } from "../log.ts";

const MINUTE_MS = 60_000;

/** Each renewal of a sign-in starts its time afresh. */
const LIFETIMES_MS: Record<TicketKind, number> = {
  connecting: 10 * MINUTE_MS,
  browser: 12 * 60 * MINUTE_MS,
  app: 30 * 24 * 60 * MINUTE_MS,
};

/** Of each kind. Past this, the one that would expire first is dropped. */
const MAX_TICKETS = 100;

const PREFIX = "ticket:";

type Ticket = { kind: TicketKind; secret: string };
type Entry = { until: number; sealed: string };

const renewals = new WeakMap<Log, Map<string, Promise<Person | undefined>>>();

export const ticketOperations = {
  issueTicket(log: Log, { value, ...ticket }: Ticket & { value: object }): void {
    const { store } = log;
    const others = [...store.values.list<Entry>({ prefix: `${PREFIX}${ticket.kind}:` })];
    const dropped = others
      .sort(([, a], [, b]) => b.until - a.until)
      .filter(([, { until }], index) => until <= Date.now() || index >= MAX_TICKETS - 1);
    remove(log, dropped);
    write(log, ticket, value);
  },

  takeTicket(log: Log, ticket: Ticket): unknown {
    const value = read(log, ticket);
    if (value) remove(log, [[keyOf(ticket)]]);
    return value;
  },

  personOf(
    log: Log,
    { maxAgeMs, ...ticket }: Ticket & { maxAgeMs: number },
  ): Person | undefined | Promise<Person | undefined> {
    const stored = read<SignedIn>(log, ticket);
    if (!stored || Date.now() - stored.vouchedAt < maxAgeMs) return personIn(stored);
    const underWay = renewals.getOrInsert(log, new Map());
    return underWay.getOrInsertComputed(ticket.secret, () =>
      renew(log, ticket, stored).finally(() => underWay.delete(ticket.secret)),
    );
  },
};

export function dropTickets(log: Log): void {
  remove(log, [...log.store.values.list({ prefix: PREFIX })]);
}

async function renew(log: Log, ticket: Ticket, stored: SignedIn): Promise<Person | undefined> {
  // A sign-out may come meanwhile, and must stand.
  const save = (changed: SignedIn): void => read(log, ticket) && write(log, ticket, changed);
  const renewed = await log.runtime.renewSignIn(log.env, stored, save);
  if (renewed) save(renewed);
  else remove(log, [[keyOf(ticket)]]);
  return personIn(read(log, ticket));
}

/** The issuer's refresh token never leaves the object. */
function personIn(stored: SignedIn | undefined): Person | undefined {
  return stored && { issuer: stored.issuer, claims: stored.claims };
}

function keyOf({ kind, secret }: Ticket): string {
  return `${PREFIX}${kind}:${sha256(secret)}`;
}

function read<Value = undefined>({ store }: Log, ticket: Ticket): Value | undefined {
  const entry = store.values.get<Entry>(keyOf(ticket));
  if (!entry || entry.until <= Date.now()) return undefined;
  return unseal(entry.sealed, ticket.secret, ticket.kind);
}

function write({ store }: Log, ticket: Ticket, value: object): void {
  const { kind, secret } = ticket;
  const entry = { until: Date.now() + LIFETIMES_MS[kind], sealed: seal(value, secret, kind) };
  store.commit(() => store.values.put(keyOf(ticket), entry));
}

function remove({ store }: Log, entries: [key: string, ...unknown[]][]): void {
  if (entries.length > 0) store.commit(() => entries.map(([key]) => store.values.delete(key)));
}
