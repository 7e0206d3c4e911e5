import type { VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import type { ToolInfo } from "../../../api/types.ts";
import { More } from "../parts/controls.tsx";
import { Form } from "../parts/form.tsx";
import { Icon } from "../parts/icon.tsx";
import { Header } from "../parts/layout.tsx";
import { Badge, Empty } from "../parts/states.tsx";
import { link } from "../route.ts";
import { useDraft } from "../store/drafts.ts";
import { plural } from "../text.ts";

const PAGE = 100;

/** Gives the tools that hold every word of a query, those that hold them in their name first. */
function searchOf(tools: ToolInfo[]): (query: string) => ToolInfo[] {
  const entries = tools.map((tool) => ({
    tool,
    name: tool.name.toLowerCase(),
    text: [tool.name, tool.alias, tool.effect, tool.description].join(" ").toLowerCase(),
  }));
  return (query) => {
    const words = query.toLowerCase().split(/\s+/);
    const holds = (text: string) => words.every((word) => text.includes(word));
    const found = entries.filter(({ text }) => holds(text));
    const { first = [], rest = [] } = Object.groupBy(found, ({ name }) =>
      holds(name) ? "first" : "rest",
    );
    return [...first, ...rest].map(({ tool }) => tool);
  };
}

export function ToolList({ tools, open }: { tools: ToolInfo[]; open?: string }): VNode {
  const typed = useDraft("tool search", "");
  const query = typed.value;
  const [limit, setLimit] = useState(PAGE);
  const found = useMemo(() => searchOf(tools), [tools])(query);
  return (
    <>
      <div class="list-head">
        <Header title="Tools" minor={open !== undefined}>
          <span class="hint" role="status">
            {query && `${found.length} of `}
            {plural(tools.length, "tool")}
          </span>
        </Header>
        <Form
          class="search"
          onSubmit={() => found[0] && location.assign(link("tools", found[0].name))}
        >
          <Icon name="search" />
          <input
            type="search"
            aria-label="Search tools"
            placeholder="Search tools"
            value={query}
            onInput={(event) => (typed.value = event.currentTarget.value)}
          />
        </Form>
      </div>
      <div class="list-body">
        <ul>
          {found.slice(0, limit).map(({ name, effect, description }) => (
            <li key={name}>
              <a class="item" href={link("tools", name)} aria-current={name === open}>
                <code>{name}</code>
                <Badge value={effect} />
                <span class="hint">{description}</span>
              </a>
            </li>
          ))}
        </ul>
        {found.length > limit && <More onClick={() => setLimit(limit + PAGE)} />}
        {tools.length === 0 && (
          <Empty icon="tools" title="No tools">
            Add a service to <code>tools/index.ts</code>, or ask for a key with a <code>call:</code>{" "}
            grant.
          </Empty>
        )}
        {tools.length > 0 && found.length === 0 && (
          <Empty icon="search" title="No tool matches">
            Try fewer words. Names, descriptions and effects are searched.
          </Empty>
        )}
      </div>
    </>
  );
}
