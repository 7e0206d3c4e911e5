import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import type { ToolInfo } from "../../../client/index.ts";
import { isObject } from "../../../util/json.ts";
import { unfinishedText } from "../parts/form.tsx";
import { Header } from "../parts/layout.tsx";
import { Badge } from "../parts/states.tsx";
import { link } from "../route.ts";
import { useDraft } from "../store/drafts.ts";
import { SchemaCard, SnippetCard } from "./cards.tsx";
import { blank } from "./fields.tsx";
import { EFFECTS } from "./overview.tsx";
import { sample, simplify } from "./schema.ts";
import { TryTool } from "./try-tool.tsx";

const APPROVAL = { never: "", sometimes: "may need approval", always: "needs approval" };

/** Text that is no value yet is shown as a string. */
function asTyped(input: unknown): unknown {
  return JSON.parse(JSON.stringify(input, (_, value) => unfinishedText(value) ?? value));
}

export function ToolPage({ tool }: { tool: ToolInfo }): VNode {
  const schema = useMemo(() => simplify(tool.parameters), [tool]);
  const draft = useDraft<unknown>(`input ${tool.name}`, blank(schema) ?? {});
  const input = draft.value;
  const tags = (
    <>
      <Badge value={tool.effect} />
      {tool.approval !== "never" && <span class="badge plain">{APPROVAL[tool.approval]}</span>}
    </>
  );
  const start = sample(schema);
  return (
    <div class="page">
      <div class="intro">
        <Header title={tool.name} tags={tags} back={{ href: link("tools"), label: "Tools" }} />
        <p class="verbatim">{tool.description}</p>
        <p class="hint">{EFFECTS[tool.effect]}</p>
      </div>
      <TryTool tool={tool} schema={schema} draft={draft} />
      <SnippetCard
        tool={tool}
        input={asTyped(
          isObject(start) && isObject(input) && !unfinishedText(input)
            ? { ...start, ...input }
            : input,
        )}
      />
      <div class="columns">
        <SchemaCard title="Parameters" schema={tool.parameters} />
        <SchemaCard title="Returns" schema={tool.returns} />
      </div>
    </div>
  );
}
