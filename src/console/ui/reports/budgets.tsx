import type { VNode } from "preact";
import { ProgressBar } from "../calls/output.tsx";
import { useConsole } from "../context.ts";
import { Card } from "../parts/layout.tsx";
import { Problem, Time } from "../parts/states.tsx";
import { useRead } from "../store/reads.ts";
import { formatCount, formatUsd } from "../text.ts";

const FORMATS = { usd: formatUsd, tokens: (count: number) => `${formatCount(count)} tokens` };

export function Budgets(): VNode {
  // Under this key, they are read again whenever a run in the caller's reach has moved on.
  const { value, error } = useRead(["sessions", "budgets"], useConsole().client.budgets);
  if (!value?.budgets.length) return <Problem error={error} />;
  return (
    <div class="columns">
      {value.budgets.map(({ of, per, spent, renewsAt, ...limits }) => (
        <Card key={of} title={`${of === "owner" ? "Your" : "Your tenant's"} budget for the ${per}`}>
          {(["usd", "tokens"] as const).map((unit) => {
            const limit = limits[unit];
            if (limit === undefined) return null;
            const message = `${FORMATS[unit](spent[unit])} of ${FORMATS[unit](limit)}`;
            return (
              <ProgressBar key={unit} progress={spent[unit]} total={limit} message={message} />
            );
          })}
          <p class="hint">
            It renews on <Time at={renewsAt} />.
          </p>
        </Card>
      ))}
    </div>
  );
}
