import type { VNode } from "preact";
import { CALL_STATUSES } from "../../../api/filters.ts";
import { type CallStatus, type HistoryEntry, paginate } from "../../../client/index.ts";
import { parseOr } from "../../../util/json.ts";
import { VERBS } from "../calls/decisions.tsx";
import { useConsole } from "../context.ts";
import { More } from "../parts/controls.tsx";
import { Filter, Filters } from "../parts/filters.tsx";
import { Header } from "../parts/layout.tsx";
import { Await, CallBadge, Time } from "../parts/states.tsx";
import { Table } from "../parts/table.tsx";
import { link, type Route } from "../route.ts";
import { usePages } from "../store/reads.ts";
import { spellOut } from "../text.ts";
import { ExportCsv } from "./export.tsx";

/** The times in the table are local, so its days are too. The API judges what is no day. */
function localStart(day: string | undefined, daysLater = 0): string | undefined {
  const start = new Date(`${day}T00:00`);
  start.setDate(start.getDate() + daysLater);
  return start.toJSON() ?? day;
}

/** An approved call may be resolved later, by someone else. */
const approvalOf = ({ decisions }: HistoryEntry) =>
  decisions?.findLast(({ action }) => action === "approve");

/** History keeps only the start of a long input, and a cut in 9000 must not read as 90. */
function marked(input: string): string {
  return parseOr(input, undefined) === undefined ? `${input}…` : input;
}

const CSV: Record<string, (entry: HistoryEntry) => string | number | undefined> = {
  createdAt: ({ createdAt }) => createdAt,
  tool: ({ tool }) => tool,
  status: ({ status }) => status,
  error: ({ error }) => error?.code,
  owner: ({ owner }) => owner,
  tenant: ({ tenant }) => tenant,
  agent: ({ agent }) => agent,
  input: ({ input }) => input && marked(input),
  approvedBy: (entry) => approvalOf(entry)?.by,
  edited: (entry) => approvalOf(entry)?.edited && "yes",
  decision: ({ decision }) => decision?.action,
  decidedBy: ({ decision }) => decision?.by,
  decidedAt: ({ decision }) => decision?.at,
  reason: ({ decision }) => decision?.reason,
  comment: ({ decision }) => decision?.comment,
  durationMs: ({ durationMs }) => durationMs,
  callId: ({ callId }) => callId,
};

function Decided({ decisions = [] }: HistoryEntry): VNode[] {
  return decisions.map(({ action, by, at, edited, reason, comment }) => (
    <div key={action + at}>
      {VERBS[action]} by <b>{by}</b>
      {edited && ", with an edit"}
      <p class="hint">
        <Time at={at} />
      </p>
      {[reason, comment].map(
        (words) =>
          words && (
            <p key={words} class="hint">
              “{words}”
            </p>
          ),
      )}
    </div>
  ));
}

export function View({ query }: Route): VNode {
  const { client } = useConsole();
  const { tool, owner, tenant, decidedBy } = query;
  const range = { since: localStart(query.since), until: localStart(query.until, 1) };
  const filter = { tool, owner, tenant, decidedBy, status: query.status as CallStatus, ...range };
  const list = (page: { cursor?: string }) => client.history({ ...page, ...filter });
  const paged = usePages(["history", filter], "calls", list);
  return (
    <div class="page">
      <Header title="History">
        <ExportCsv name="history" rows={() => paginate("calls", list)} columns={CSV} />
      </Header>
      <Filters>
        <Filter label="Tool" name="tool" placeholder="orders.*" />
        <Filter label="Asked by" name="owner" />
        <Filter label="Decided by" name="decidedBy" />
        <Filter label="Status" name="status" options={["", ...CALL_STATUSES]} />
        <Filter label="From" name="since" type="date" />
        <Filter label="To" name="until" type="date" />
      </Filters>
      <Await loaded={paged}>
        {(rows) => (
          <Table
            label="History"
            rows={rows}
            keyOf={({ callId }) => callId}
            empty={
              paged.more
                ? "Nothing matches among the latest calls."
                : "Nothing to show. History has every change, and every call that waited."
            }
            columns={{
              Asked: ({ createdAt, owner, agent }) => (
                <>
                  <Time at={createdAt} />
                  <p class="hint">
                    by {owner}
                    {agent && `, through ${agent}`}
                  </p>
                </>
              ),
              Call: ({ callId, tool, input }) => (
                <>
                  <a href={link("calls", callId)}>
                    <code>{tool}</code>
                  </a>
                  <p class="hint excerpt">
                    {input === undefined ? "Its input is not kept." : spellOut(marked(input))}
                  </p>
                </>
              ),
              Status: (call) => <CallBadge call={call} />,
              Decision: Decided,
            }}
          />
        )}
      </Await>
      <More onClick={paged.more} />
    </div>
  );
}
