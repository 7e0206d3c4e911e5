import type { VNode } from "preact";

const UNITS = [
  ["day", 86_400_000],
  ["hour", 3_600_000],
  ["minute", 60_000],
] as const;

const relative = new Intl.RelativeTimeFormat("en");

export function Time({ at }: { at: string }): VNode {
  const ahead = Date.parse(at) - Date.now();
  const unit = UNITS.find(([, ms]) => Math.abs(ahead) >= ms);
  return (
    <time dateTime={at} title={new Date(at).toLocaleString()}>
      {unit ? relative.format(Math.round(ahead / unit[1]), unit[0]) : "just now"}
    </time>
  );
}
