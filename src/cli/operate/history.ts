import { UNFINISHED } from "../../api/errors.ts";
import type { HistoryEntry, UsageRow } from "../../api/types.ts";
import { type HistoryQuery, paginate, type UsageQuery } from "../../client/index.ts";
import { csvLine } from "../../util/printing.ts";
import { note, print, table } from "../output.ts";
import { type Options, withClient } from "./connect.ts";

type Formats = Options & { csv?: boolean };

type Columns<Row> = Record<string, (row: Row) => string | number | undefined>;

/** How many entries a table shows, unless it is told. JSON and CSV have all of them. */
const TABLE_ENTRIES = 50;
const PAGE = 500;

const HISTORY = {
  createdAt: (entry) => entry.createdAt,
  tool: (entry) => entry.tool,
  status: (entry) => entry.status,
  error: (entry) => entry.error?.code,
  tenant: (entry) => entry.tenant,
  owner: (entry) => entry.owner,
  approvedBy: (entry) => entry.decisions?.findLast(({ action }) => action === "approve")?.by,
  decision: (entry) => entry.decision?.action,
  decidedBy: (entry) => entry.decision?.by,
  decidedAt: (entry) => entry.decision?.at,
  comment: ({ decision }) => decision?.comment ?? decision?.reason,
  durationMs: (entry) => entry.durationMs,
  agent: (entry) => entry.agent,
  sessionId: (entry) => entry.sessionId,
  runId: (entry) => entry.runId,
  callId: (entry) => entry.callId,
  input: (entry) => entry.input,
} satisfies Columns<HistoryEntry>;

export async function showHistory(
  options: Formats & HistoryQuery & { limit?: string },
): Promise<void> {
  const { tool, owner, tenant, status, decidedBy, since, until, json, csv } = options;
  const query = { tool, owner, tenant, status, decidedBy, since, until };
  if (options.limit !== undefined && !/^[1-9]\d*$/.test(options.limit)) {
    throw new Error("--limit must be a positive whole number.");
  }
  const most = Number(options.limit ?? (json || csv ? Infinity : TABLE_ENTRIES));
  const limit = Math.min(most + 1, PAGE);
  const calls: HistoryEntry[] = [];
  let count = 0;
  await withClient(options, async (client) => {
    for await (const entry of paginate("calls", (page) =>
      client.history({ ...query, ...page, limit }),
    )) {
      if (count++ === most) return;
      // An export may be larger than memory.
      if (csv) printCsv(HISTORY, [entry], { hasHead: count === 1 });
      else calls.push(entry);
    }
  });
  const { createdAt, callId, input } = HISTORY;
  const shownStatus = ({ status, error }: HistoryEntry): string =>
    error?.code === UNFINISHED && status === "ok" ? UNFINISHED : status;
  const brief = { createdAt, tool: HISTORY.tool, status: shownStatus, owner: HISTORY.owner };
  const columns = { ...brief, decidedBy: HISTORY.decidedBy, callId, input };
  if (!csv) print(options, { calls }, tableOf(columns, calls) || "No call matches.");
  else if (count === 0) printCsv(HISTORY, []);
  if (count > most) note(`These are the newest ${most}. --limit shows more.`);
}

export async function showUsage(options: Formats & UsageQuery): Promise<void> {
  const { by = "day", owner, tenant, since, until } = options;
  const rows = await withClient(options, (client) =>
    Array.fromAsync(
      paginate("rows", (page) => client.usage({ by, owner, tenant, since, until, ...page })),
    ),
  );
  const counts =
    by.toLowerCase() === "tool"
      ? (["calls", "errors", "latencyMs"] as const)
      : (["runs", "inputTokens", "cachedTokens", "outputTokens", "usd", "unpricedTokens"] as const);
  const columns: Columns<UsageRow> = { key: (row) => row.key };
  for (const name of counts) columns[name] = (row) => row[name];
  if (options.csv) printCsv(columns, rows);
  else print(options, { rows }, tableOf(columns, rows) || "Nothing was used.");
}

function printCsv<Row>(columns: Columns<Row>, rows: Row[], { hasHead = true } = {}): void {
  if (hasHead) console.log(csvLine(Object.keys(columns)));
  for (const row of rows) console.log(csvLine(Object.values(columns).map((cell) => cell(row))));
}

/** Empty if there are no rows. */
function tableOf<Row>(columns: Columns<Row>, rows: Row[]): string {
  const cells = rows.map((row) =>
    Object.values(columns).map((cell) => String(cell(row) ?? "") || "-"),
  );
  return rows.length > 0 ? table([Object.keys(columns), ...cells]) : "";
}
