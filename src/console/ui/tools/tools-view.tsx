import type { VNode } from "preact";
import { useConsole } from "../context.ts";
import { Header, Split } from "../parts/layout.tsx";
import { Await, Empty } from "../parts/states.tsx";
import { link, type Route } from "../route.ts";
import { useRead } from "../store/reads.ts";
import { Overview } from "./overview.tsx";
import { ToolList } from "./tool-list.tsx";
import { ToolPage } from "./tool-page.tsx";

export function View({ id: name }: Route): VNode {
  const { client } = useConsole();
  // A catalog may be megabytes long, and changes only with a deploy.
  const loaded = useRead(["tools"], async () => Object.values((await client.tools()).tools), {
    staleTime: 10_000,
  });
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
