import type { VNode } from "preact";
import type { Effect, ToolInfo } from "../../../client/index.ts";
import { basePath } from "../context.ts";
import { Id } from "../parts/controls.tsx";
import { Card, Facts } from "../parts/layout.tsx";
import { Badge, Empty } from "../parts/states.tsx";

export const EFFECTS: Record<Effect, string> = {
  read: "Changes nothing, so it is retried when it gives no answer.",
  idempotent: "Makes a change that is safe to repeat, so it is retried under the same call ID.",
  write: "Makes a change and is never repeated. With no answer, it waits in the inbox.",
};

export function Overview({ tools }: { tools: ToolInfo[] }): VNode {
  const effects = (Object.keys(EFFECTS) as Effect[]).filter((effect) =>
    tools.some((tool) => tool.effect === effect),
  );
  return (
    <div class="page narrow">
      <Empty icon="tools" title="Pick a tool to try it">
        This Worker serves each tool over HTTP, over MCP and to its agents, under the same grants
        and approval rules.
      </Empty>
      <Card title="Connect">
        <Facts
          of={{
            "HTTP API": <Id value={location.origin + basePath} what="API address" />,
            "MCP server": <Id value={`${location.origin}/mcp`} what="MCP address" />,
            OpenAPI: (
              <Id value={`${location.origin}${basePath}/openapi.json`} what="OpenAPI address" />
            ),
          }}
        />
      </Card>
      {effects.length > 0 && (
        <Card title="Effects">
          {effects.map((effect) => (
            <p class="effect" key={effect}>
              <Badge value={effect} /> {EFFECTS[effect]}
            </p>
          ))}
        </Card>
      )}
    </div>
  );
}
