import { TICKET, type Tickets } from "../../auth/issuer/tickets.ts";
import { ownerLog } from "../../objects/addresses.ts";
import { askLog } from "../../sessions/object.ts";
import { randomHex } from "../../util/hash.ts";

export const tickets: Tickets = {
  async issue(env, kind, owner, value) {
    const [log, secret] = [ownerLog(owner), randomHex(32)];
    await askLog(env, log, "issueTicket", { kind, secret, value });
    return `tpt_${log}_${secret}`;
  },

  async take(env, kind, ticket) {
    const [, log, secret = ""] = TICKET.exec(ticket) ?? [];
    return ((log && (await askLog(env, log, "takeTicket", { kind, secret }))) ??
      undefined) as never;
  },

  async personOf(env, kind, ticket, maxAgeMs) {
    const [, log, secret = ""] = TICKET.exec(ticket) ?? [];
    if (!log) return undefined;
    return (await askLog(env, log, "personOf", { kind, secret, maxAgeMs })) ?? undefined;
  },
};
