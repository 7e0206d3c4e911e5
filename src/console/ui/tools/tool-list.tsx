import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { ToolInfo } from "../../../api/types.ts";
import { More } from "../parts/controls.tsx";
import { Form } from "../parts/form.tsx";
import { Icon } from "../parts/icon.tsx";
import { Header } from "../parts/layout.tsx";
import { Badge, Empty } from "../parts/states.tsx";
import { link } from "../route.ts";
import { plural } from "../text.ts";

const PAGE = 100;

/** The tools that hold every word, those that hold them in their name first. */
function search(tools: ToolInfo[], query: string): ToolInfo[] {
  const words = query.toLowerCase().split(/\s+/);
  const holds = (text: string) => words.every((word) => text.toLowerCase().includes(word));
  return tools
    .filter(({ name, alias, effect, description }) =>
      holds(`${name} ${alias} ${effect} ${description}`),
    )
    .sort((a, b) => Number(holds(b.name)) - Number(holds(a.name)));
}

export function ToolList({ tools, open }: { tools: ToolInfo[]; open?: string }): VNode {
  const [query, setQuery] = useState("");
  const [limit, setLimit] = useState(PAGE);
  const found = search(tools, query);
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
            onInput={(event) => setQuery(event.currentTarget.value)}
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
