import type { VNode } from "preact";
import { useConsole } from "../context.ts";
import { Confirm } from "../parts/confirm.tsx";
import { Card, Header } from "../parts/layout.tsx";
import { Await, Empty, Time } from "../parts/states.tsx";
import { POLLED, reread, useRead } from "../store/reads.ts";

export function View(): VNode {
  const { client } = useConsole();
  const loaded = useRead(["connections"], client.connections, POLLED);
  return (
    <div class="page narrow">
      <Header title="Connections" />
      <Await loaded={loaded}>
        {({ connections }) =>
          connections.length === 0 ? (
            <Empty icon="connections" title="No connections">
              None of your tools needs an account at another service.
            </Empty>
          ) : (
            connections.map(
              ({ name, description, shared, connected, connectedAt, expiresAt, url }) => (
                <Card
                  key={name}
                  title={name}
                  actions={
                    <span class={`badge ${connected ? "good" : "plain"}`}>
                      {connected ? "connected" : "not connected"}
                    </span>
                  }
                >
                  <p>
                    {description} {shared && "One account serves every caller."}
                  </p>
                  {connectedAt && (
                    <p class="hint">
                      Since <Time at={connectedAt} />
                      {expiresAt && [", until ", <Time key="until" at={expiresAt} />]}
                    </p>
                  )}
                  <div class="row">
                    <a class="button" href={url} target="_blank" rel="noreferrer">
                      {connected ? "Connect again" : "Connect"}
                    </a>
                    {connected && (
                      <Confirm
                        verb="Disconnect"
                        question={`Disconnect ${name}?`}
                        onConfirm={() => client.disconnect(name).then(() => reread("connections"))}
                      >
                        Calls that need it will wait until it is connected again.
                      </Confirm>
                    )}
                  </div>
                </Card>
              ),
            )
          )
        }
      </Await>
    </div>
  );
}
