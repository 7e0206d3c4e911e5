import type { VNode } from "preact";
import { useRef, useState } from "preact/hooks";
import { may } from "../../../auth/grants.ts";
import { randomId } from "../../../client/transport.ts";
import { Said } from "../calls/output.tsx";
import { useConsole } from "../context.ts";
import { Confirm } from "../parts/confirm.tsx";
import { Choice } from "../parts/controls.tsx";
import { ActionForm, Field, type Values } from "../parts/form.tsx";
import { Card } from "../parts/layout.tsx";
import { Await, Time } from "../parts/states.tsx";
import { Table } from "../parts/table.tsx";
import { POLLED, reread, useRead } from "../store/reads.ts";
import type { SessionHandle } from "./reads.ts";

const ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;

interface Props {
  session: SessionHandle;
  isOwn: boolean;
  agent?: string;
}

function NewSchedule({ session, agent: usual }: Props): VNode | null {
  const { client } = useConsole();
  const agents = useRead(["agents"], client.agents).value?.agents.map(({ name }) => name);
  const [when, setWhen] = useState("Once");
  /** The ID of each request that has had no answer, so that sending it again adds nothing. */
  const unanswered = useRef(new Map<string, string>()).current;
  async function add({ agent = "", input = "", at, cron, zone }: Values): Promise<void> {
    const time = at ? { at: new Date(at).toISOString() } : { cron, zone };
    const request = { agent, input, ...time };
    const json = JSON.stringify(request);
    const scheduleId = unanswered.get(json) ?? randomId();
    unanswered.set(json, scheduleId);
    await session.client.schedule({ scheduleId, ...request });
    unanswered.delete(json);
    reread(...session.key, "schedules");
  }
  if (!agents?.length) return null;
  return (
    <Card
      title="Schedule a message"
      actions={
        <Choice label="When" options={["Once", "Repeatedly"]} value={when} onChange={setWhen} />
      }
    >
      <ActionForm verb="Schedule it" onSubmit={add}>
        <Field label="Agent" name="agent" options={agents} defaultValue={usual} />
        <Field label="Message" name="input" required />
        {when === "Once" ? (
          <Field key="at" label="Time" name="at" type="datetime-local" required />
        ) : (
          <>
            <Field label="Cron line" name="cron" hint="Such as 0 9 * * mon, or @daily." required />
            <Field label="Time zone" name="zone" defaultValue={ZONE} required />
          </>
        )}
      </ActionForm>
    </Card>
  );
}

export function Schedules(props: Props): VNode {
  const { me } = useConsole();
  const { client, key } = props.session;
  const loaded = useRead([...key, "schedules"], client.schedules, POLLED);
  return (
    <>
      <Await loaded={loaded}>
        {({ schedules }) => (
          <Table
            label="Schedules"
            rows={schedules}
            keyOf={({ scheduleId }) => scheduleId}
            empty="Nothing is scheduled in this session."
            columns={{
              Message: ({ input = "A large message" }) => <Said content={input} />,
              Agent: ({ agent }) => agent,
              Repeats: ({ cron, zone = "UTC" }) => (cron ? `${cron} (${zone})` : "No"),
              Next: ({ nextAt }) => <Time at={nextAt} />,
              Actions:
                props.isOwn || may(me, "*")
                  ? ({ scheduleId }) => (
                      <Confirm
                        verb="End"
                        question="End this schedule?"
                        onConfirm={() =>
                          client.unschedule(scheduleId).then(() => reread(...key, "schedules"))
                        }
                      >
                        A run that it has already queued stays.
                      </Confirm>
                    )
                  : undefined,
            }}
          />
        )}
      </Await>
      {props.isOwn && <NewSchedule {...props} />}
    </>
  );
}
