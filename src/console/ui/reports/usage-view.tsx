import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { may } from "../../../auth/grants.ts";
import type { UsageQuery, UsageRow } from "../../../client/index.ts";
import { useConsole } from "../context.ts";
import { Choice, More } from "../parts/controls.tsx";
import { Filter, Filters } from "../parts/filters.tsx";
import { Card, Facts, Header } from "../parts/layout.tsx";
import { Await, Notice } from "../parts/states.tsx";
import { Table } from "../parts/table.tsx";
import { link, linkWith, type Route } from "../route.ts";
import { formatCount, formatDuration, formatUsd } from "../text.ts";
import { Budgets } from "./budgets.tsx";
import { ExportCsv } from "./export.tsx";
import {
  dayBefore,
  daysOf,
  GROUPS,
  type Group,
  largestFirst,
  MEASURES,
  type Measure,
  nameOf,
  onDays,
  useUsage,
} from "./usage.ts";
import { barsOf, Chart, SplitChart } from "./usage-charts.tsx";

const ROWS = 20;
const BARS = 8;
const CSV = [
  "runs",
  "inputTokens",
  "cachedTokens",
  "outputTokens",
  "usd",
  "unpricedTokens",
] as const;

function costOf({ usd, unpricedTokens }: UsageRow): string {
  if (!unpricedTokens) return formatUsd(usd);
  return usd ? `at least ${formatUsd(usd)}` : "no price";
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
  return (
    <Await loaded={useUsage({ ...filter, by })}>
      {(all) => {
        const rows = by === "day" ? all.toReversed() : largestFirst(all, measure);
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
                  by === "day" ? row.key : <a href={linkWith({ [by]: row.key })}>{nameOf(row)}</a>,
                Runs: ({ runs }) => formatCount(runs),
                "Input tokens": ({ inputTokens }) => formatCount(inputTokens),
                "Output tokens": ({ outputTokens }) => formatCount(outputTokens),
                Cost: costOf,
              }}
            />
            {rows.length > shown && <More onClick={() => setShown(shown + 5 * ROWS)} />}
            <div class="row end">
              <ExportCsv
                name={`usage-by-${by}`}
                rows={() => rows}
                columns={{
                  [by]: ({ key }) => key,
                  ...Object.fromEntries(CSV.map((name) => [name, (row: UsageRow) => row[name]])),
                }}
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
      <Await loaded={useUsage({ ...filter, by: "tool" })}>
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
    agent,
    model,
    until = dayBefore(Date.now(), 0),
    since = dayBefore(Date.now(), 29),
  } = query;
  const filter = { owner, tenant, agent, model, since, until };
  const days = useUsage(filter);
  const sum = (name: Exclude<keyof UsageRow, "key">) =>
    days.value?.reduce((total, row) => total + (row[name] ?? 0), 0) ?? 0;
  const [picked, setPicked] = useState<Measure>();
  const measure = picked ?? (sum("usd") > 0 ? "Cost" : "Tokens");
  const groups = (Object.keys(GROUPS) as Group[]).slice(may(me, "audit") ? 0 : 2);
  const group = groups.find((name) => GROUPS[name] === query.by) ?? (groups[0] as Group);
  const splits = groups.filter((name) => name !== "Day");
  const split = splits.find((name) => GROUPS[name] === query.split);
  return (
    <div class="page">
      <Header title="Usage" />
      <Budgets />
      <Filters>
        {may(me, "audit") && <Filter label="Caller's ID" name="owner" />}
        <Filter label="Agent's name" name="agent" />
        <Filter label="Model's name" name="model" />
        <Filter label="From (UTC)" name="since" type="date" defaultValue={since} />
        <Filter label="To (UTC)" name="until" type="date" defaultValue={until} />
      </Filters>
      <Await loaded={days}>
        {(rows) => {
          const labels = daysOf(since, until);
          return (
            <>
              <Card
                title="Over time"
                actions={
                  <>
                    <select
                      aria-label="Split the chart"
                      onChange={({ currentTarget }) =>
                        location.replace(linkWith({ split: currentTarget.value || undefined }))
                      }
                    >
                      <option value="" selected={!split}>
                        Not split
                      </option>
                      {splits.map((name) => (
                        <option key={name} value={GROUPS[name]} selected={name === split}>
                          By {name.toLowerCase()}
                        </option>
                      ))}
                    </select>
                    <Choice
                      label="Measure"
                      options={MEASURES}
                      value={measure}
                      onChange={setPicked}
                    />
                  </>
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
                {split ? (
                  <SplitChart filter={filter} days={labels} group={split} measure={measure} />
                ) : (
                  <Chart
                    label={`${measure} by day`}
                    labels={labels}
                    {...barsOf(onDays(labels, rows), measure)}
                  />
                )}
              </Card>
              <Choice
                label="By"
                look="tabs"
                options={groups}
                value={group}
                onChange={(name) => location.replace(linkWith({ by: GROUPS[name] }))}
              />
              <Breakdown key={group} filter={filter} group={group} measure={measure} />
              {!agent && !model && <Tools filter={filter} />}
            </>
          );
        }}
      </Await>
    </div>
  );
}
