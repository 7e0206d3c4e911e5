import type { VNode } from "preact";
import { useConsole } from "../context.ts";
import { useLoad } from "../hooks.ts";
import { Header, Split } from "../parts/layout.tsx";
import { Await, Empty } from "../parts/states.tsx";
import { link } from "../route.ts";
import { Overview } from "./overview.tsx";
import { ToolList } from "./tool-list.tsx";
import { ToolPage } from "./tool-page.tsx";

export function ToolsView({ name }: { name?: string }): VNode {
  const { client } = useConsole();
  const loaded = useLoad(async () => Object.values((await client.tools()).tools));
  return (
    <Await loaded={loaded}>
      {(tools) => {
        const tool = tools.find((tool) => tool.name === name || tool.alias === name);
        return (
          <Split
            label="Tools"
            open={name}
            list={<ToolList tools={tools} open={tool?.name ?? name} />}
          >
            {tool ? (
              <ToolPage tool={tool} />
            ) : name === undefined ? (
              <Overview tools={tools} />
            ) : (
              <div class="page">
                <Header title={name} back={{ href: link("tools"), label: "Tools" }} />
                <Empty icon="search" title="No such tool">
                  It was removed, or your key has no grant for it. Pick one from the list.
                </Empty>
              </div>
            )}
          </Split>
        );
      }}
    </Await>
  );
}
