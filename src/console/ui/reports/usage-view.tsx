import type { VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { may } from "../../../auth/grants.ts";
import {
  paginate,
  type UsageGrouping,
  type UsageQuery,
  type UsageRow,
} from "../../../client/index.ts";
import { useConsole } from "../context.ts";
import { Choice, More } from "../parts/controls.tsx";
import { Filter, Filters } from "../parts/filters.tsx";
import { Card, Facts, Header } from "../parts/layout.tsx";
import { Await, Notice } from "../parts/states.tsx";
import { Table } from "../parts/table.tsx";
import { link, linkWith, type Route } from "../route.ts";
import { type Loaded, useRead } from "../store/reads.ts";
import { formatCount, formatDuration, formatUsd } from "../text.ts";
import { Budgets } from "./budgets.tsx";
import type { Bars } from "./draw-bars.ts";
import { ExportCsv } from "./export.tsx";

const DAY_MS = 86_400_000;
const ROWS = 20;
const BARS = 8;
const GROUPS = {
  Caller: "owner",
  Tenant: "tenant",
  Agent: "agent",
  Model: "model",
  Day: "day",
} as const;
const MEASURES = ["Cost", "Tokens"] as const;

type Group = keyof typeof GROUPS;
type Measure = (typeof MEASURES)[number];

const dayOf = (ms: number) => new Date(ms).toISOString().slice(0, 10);
const tokensOf = (row: UsageRow) => row.inputTokens + row.outputTokens;

/** Sums cost the directory more than lists do, so they are read on a visit and once a minute. */
function useUsage(by: UsageGrouping, filter: UsageQuery): Loaded<UsageRow[]> {
  const { client } = useConsole();
  const read = () =>
    Array.fromAsync(paginate("rows", (page) => client.usage({ ...page, ...filter, by })));
  return useRead(["usage", by, filter], read, { refetchInterval: 60_000 });
}

/** A table beside it has the same figures. */
function Chart({ label, ...bars }: Bars & { label: string }): VNode {
  const canvas = useRef<HTMLCanvasElement>(null);
  const drawBars = useRead(["charts"], () => import("./draw-bars.ts"), { staleTime: "static" })
    .value?.drawBars;
  useEffect(() => {
    const chart = canvas.current && drawBars?.(canvas.current, bars);
    return () => chart?.destroy();
  }, [drawBars, JSON.stringify(bars)]);
  return (
    <div
      class="chart"
      style={{ height: bars.sideways ? `${70 + 30 * bars.labels.length}px` : "220px" }}
    >
      <canvas ref={canvas} role="img" aria-label={label} />
    </div>
  );
}

function barsOf(rows: (UsageRow | undefined)[], measure: Measure): Omit<Bars, "labels"> {
  const all = (name: "usd" | "inputTokens" | "outputTokens") => rows.map((row) => row?.[name] ?? 0);
  return measure === "Cost"
    ? { series: { Cost: all("usd") }, format: formatUsd }
    : { series: { Input: all("inputTokens"), Output: all("outputTokens") }, format: formatCount };
}

/** Every day of the range, or of its last two years, so that one without use shows as a gap. */
function daysOf(since: string, until: string): string[] {
  const last = Date.parse(until.slice(0, 10));
  const count = Math.min((last - Date.parse(since.slice(0, 10))) / DAY_MS + 1, 731);
  return Array.from({ length: count }, (_, index) => dayOf(last - (count - 1 - index) * DAY_MS));
}

function Breakdown({
  filter,
  group,
  measure,
}: {
  filter: UsageQuery;
  group: Group;
  measure: Measure;
}): VNode {
  const by = GROUPS[group];
  const [shown, setShown] = useState(ROWS);
  const nameOf = ({ key }: UsageRow) => key || "No tenant";
  return (
    <Await loaded={useUsage(by, filter)}>
      {(all) => {
        const rows =
          by === "day"
            ? all.toReversed()
            : all.toSorted(
                (a, b) => (measure === "Cost" && b.usd - a.usd) || tokensOf(b) - tokensOf(a),
              );
        const top = by === "day" ? [] : rows.slice(0, BARS);
        return (
          <>
            {top.length > 1 && (
              <div class="card card-body">
                <Chart
                  label={`${measure} by ${group.toLowerCase()}`}
                  labels={top.map(nameOf)}
                  sideways
                  {...barsOf(top, measure)}
                />
              </div>
            )}
            <Table
              label={`Usage by ${group.toLowerCase()}`}
              rows={rows.slice(0, shown)}
              keyOf={({ key }) => key}
              empty="No agent has run in these days."
              figures={["Runs", "Input tokens", "Output tokens", "Cost"]}
              columns={{
                [group]: (row) =>
                  by === "owner" || by === "tenant" ? (
                    <a href={linkWith({ [by]: row.key })}>{nameOf(row)}</a>
                  ) : (
                    row.key
                  ),
                Runs: ({ runs }) => formatCount(runs),
                "Input tokens": ({ inputTokens }) => formatCount(inputTokens),
                "Output tokens": ({ outputTokens }) => formatCount(outputTokens),
                Cost: ({ usd, unpricedTokens }) =>
                  unpricedTokens
                    ? usd
                      ? `at least ${formatUsd(usd)}`
                      : "no price"
                    : formatUsd(usd),
              }}
            />
            {rows.length > shown && <More onClick={() => setShown(shown + 5 * ROWS)} />}
            <div class="row end">
              <ExportCsv
                name={`usage-by-${by}`}
                rows={() => rows}
                columns={Object.fromEntries(
                  (
                    [
                      "key",
                      "runs",
                      "inputTokens",
                      "cachedTokens",
                      "outputTokens",
                      "usd",
                      "unpricedTokens",
                    ] as const
                  ).map((name) => [name === "key" ? by : name, (row: UsageRow) => row[name]]),
                )}
              />
            </div>
          </>
        );
      }}
    </Await>
  );
}

function Tools({ filter }: { filter: UsageQuery }): VNode {
  const [order, setOrder] = useState<"Failing" | "Slow">("Failing");
  const rank = ({ errors = 0, latencyMs = 0 }: UsageRow) => (order === "Slow" ? latencyMs : errors);
  return (
    <>
      <div class="header">
        <h2>Tools</h2>
        <Choice
          label="Worst tools"
          options={["Failing", "Slow"] as const}
          value={order}
          onChange={setOrder}
        />
      </div>
      <Await loaded={useUsage("tool", filter)}>
        {(rows) => (
          <Table
            label="Tools"
            rows={rows.toSorted((a, b) => rank(b) - rank(a)).slice(0, ROWS)}
            keyOf={({ key }) => key}
            empty="No call was logged in these days."
            figures={["Logged calls", "Errors", "Mean time"]}
            columns={{
              Tool: ({ key }) => (
                <a href={link("history", undefined, { tool: key })}>
                  <code>{key}</code>
                </a>
              ),
              "Logged calls": ({ calls = 0 }) => formatCount(calls),
              Errors: ({ errors = 0 }) => formatCount(errors),
              "Mean time": ({ latencyMs }) =>
                latencyMs === undefined ? "–" : formatDuration(latencyMs),
            }}
          />
        )}
      </Await>
    </>
  );
}

export function View({ query }: Route): VNode {
  const { me } = useConsole();
  const {
    owner,
    tenant,
    until = dayOf(Date.now()),
    since = dayOf(Date.now() - 29 * DAY_MS),
  } = query;
  const filter = { owner, tenant, since, until };
  const days = useUsage("day", filter);
  const sum = (name: Exclude<keyof UsageRow, "key">) =>
    days.value?.reduce((total, row) => total + (row[name] ?? 0), 0) ?? 0;
  const [picked, setPicked] = useState<Measure>();
  const measure = picked ?? (sum("usd") > 0 ? "Cost" : "Tokens");
  const groups = (Object.keys(GROUPS) as Group[]).slice(may(me, "audit") ? 0 : 2);
  const group = groups.find((name) => GROUPS[name] === query.by) ?? (groups[0] as Group);
  return (
    <div class="page">
      <Header title="Usage" />
      <Budgets />
      <Filters>
        {may(me, "audit") && <Filter label="Caller's ID" name="owner" />}
        <Filter label="From (UTC)" name="since" type="date" defaultValue={since} />
        <Filter label="To (UTC)" name="until" type="date" defaultValue={until} />
      </Filters>
      <Await loaded={days}>
        {(rows) => {
          const labels = daysOf(since, until);
          const byDay = new Map(rows.map((row) => [row.key, row]));
          return (
            <>
              <Card
                title="Over time"
                actions={
                  <Choice label="Measure" options={MEASURES} value={measure} onChange={setPicked} />
                }
              >
                <Facts
                  of={{
                    Cost: formatUsd(sum("usd")),
                    Runs: formatCount(sum("runs")),
                    "Input tokens": formatCount(sum("inputTokens")),
                    "Of those, cached": formatCount(sum("cachedTokens")),
                    "Output tokens": formatCount(sum("outputTokens")),
                  }}
                />
                {sum("unpricedTokens") > 0 && (
                  <Notice tone="plain">
                    The cost leaves out {formatCount(sum("unpricedTokens"))} tokens of models that
                    are not in <code>prices</code>.
                  </Notice>
                )}
                <Chart
                  label={`${measure} by day`}
                  labels={labels}
                  {...barsOf(
                    labels.map((day) => byDay.get(day)),
                    measure,
                  )}
                />
              </Card>
              <Choice
                label="By"
                look="tabs"
                options={groups}
                value={group}
                onChange={(name) => location.replace(linkWith({ by: GROUPS[name] }))}
              />
              <Breakdown key={group} filter={filter} group={group} measure={measure} />
              <Tools filter={filter} />
            </>
          );
        }}
      </Await>
    </div>
  );
}
