import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { useConsole } from "../context.ts";
import { useLoad } from "../hooks.ts";
import { Header } from "../parts/layout.tsx";
import { Await, Empty } from "../parts/states.tsx";
import { link } from "../route.ts";
import { plural } from "../text.ts";
import { Composer } from "./composer.tsx";

export function NewChat(): VNode {
  const { client } = useConsole();
  const [session] = useState(() => client.session());
  const loaded = useLoad(client.agents);
  const [picked, setPicked] = useState<string>();
  const agent = picked ?? loaded.value?.agents[0]?.name;
  return (
    <div class="chat">
      <Header title="New chat" />
      <div class="chat-scroll">
        <Await loaded={loaded}>
          {({ agents }) =>
            agents.length === 0 ? (
              <Empty icon="chat" title="No agents">
                Add one to <code>agents/index.ts</code>, or ask for a key with a <code>run:</code>{" "}
                grant.
              </Empty>
            ) : (
              <>
                <Empty icon="chat" title="Chat with an agent">
                  Its tool calls are real, and show as they happen. Earlier chats are in{" "}
                  <a href={link("sessions")}>your sessions</a>.
                </Empty>
                <div class="agents" role="radiogroup" aria-label="Agent">
                  {agents.map(({ name, description, tools }) => (
                    <label key={name} class="card">
                      <input
                        type="radio"
                        class="cover"
                        name="agent"
                        checked={name === agent}
                        onChange={() => setPicked(name)}
                      />
                      <b>{name}</b>
                      {description && <span class="muted">{description}</span>}
                      <span class="hint">{plural(tools.length, "tool")}</span>
                    </label>
                  ))}
                </div>
              </>
            )
          }
        </Await>
      </div>
      {agent && (
        <Composer
          session={session}
          agent={agent}
          onStarted={() => location.assign(link("chat", session.id))}
        />
      )}
    </div>
  );
}
