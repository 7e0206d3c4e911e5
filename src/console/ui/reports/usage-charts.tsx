import type { VNode } from "preact";
import { useEffect, useRef } from "preact/hooks";
import type { UsageQuery, UsageRow } from "../../../client/index.ts";
import { useConsole } from "../context.ts";
import { Await } from "../parts/states.tsx";
import { useRead } from "../store/reads.ts";
import { formatCount, formatUsd } from "../text.ts";
import type { Bars } from "./draw-bars.ts";
import {
  EACH_MINUTE,
  GROUPS,
  type Group,
  largestFirst,
  type Measure,
  nameOf,
  onDays,
  readUsage,
  tokensOf,
} from "./usage.ts";

/** Each part of a split chart is a request of its own. The rest are drawn as one. */
const PARTS = 5;

/** A table beside it has the same figures. */
export function Chart({ label, ...bars }: Bars & { label: string }): VNode {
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

export function barsOf(rows: (UsageRow | undefined)[], measure: Measure): Omit<Bars, "labels"> {
  const all = (name: "usd" | "inputTokens" | "outputTokens") => rows.map((row) => row?.[name] ?? 0);
  return measure === "Cost"
    ? { series: [["Cost", all("usd")]], format: formatUsd }
    : {
        series: [
          ["Input", all("inputTokens")],
          ["Output", all("outputTokens")],
        ],
        format: formatCount,
      };
}

/** Each day's bar, in a part for each of the largest callers, tenants, agents or models. */
export function SplitChart(props: {
  filter: UsageQuery;
  days: string[];
  group: Group;
  measure: Measure;
}): VNode {
  const { filter, days, group, measure } = props;
  const { client } = useConsole();
  const by = GROUPS[group];
  async function amounts(query: UsageQuery): Promise<number[]> {
    const rows = onDays(days, await readUsage(client, query));
    return rows.map((row) => (!row ? 0 : measure === "Cost" ? row.usd : tokensOf(row)));
  }
  async function read(): Promise<Bars["series"]> {
    const all = largestFirst(await readUsage(client, { ...filter, by }), measure);
    const parts: Bars["series"] = await Promise.all(
      all
        .slice(0, PARTS)
        .map(async (row) => [nameOf(row), await amounts({ ...filter, [by]: row.key })]),
    );
    if (all.length <= PARTS) return parts;
    const rest = (await amounts(filter)).map((total, day) =>
      Math.max(
        0,
        parts.reduce((left, [, part]) => left - (part[day] ?? 0), total),
      ),
    );
    return [...parts, [`${formatCount(all.length - PARTS)} more`, rest]];
  }
  return (
    <Await loaded={useRead(["usage", filter, by, measure], read, EACH_MINUTE)}>
      {(series) => (
        <Chart
          label={`${measure} by day and ${group.toLowerCase()}: ${series.map(([name]) => name).join(", ")}`}
          labels={days}
          series={series}
          format={measure === "Cost" ? formatUsd : formatCount}
          legend
        />
      )}
    </Await>
  );
}
