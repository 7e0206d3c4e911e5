import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { GRANT_FORMS, isOperator } from "../../../auth/grants.ts";
import type { NewKey } from "../../../client/index.ts";
import { useConsole } from "../context.ts";
import { Code } from "../parts/code.tsx";
import { Confirm } from "../parts/confirm.tsx";
import { More, TextButton } from "../parts/controls.tsx";
import { ActionForm, Field, useFocus } from "../parts/form.tsx";
import { Card, Header } from "../parts/layout.tsx";
import { Await, Time } from "../parts/states.tsx";
import { Table } from "../parts/table.tsx";
import type { Route } from "../route.ts";
import { POLLED, reread, usePages } from "../store/reads.ts";
import { Erase } from "./erase.tsx";

function Secret({ made, onDone }: { made: NewKey; onDone(): void }): VNode {
  return (
    <div class="decide stack good" tabIndex={-1} ref={useFocus<HTMLDivElement>()}>
      <p>
        <b>The key of {made.caller}.</b> Copy it now: it is never shown again.{" "}
        <TextButton onClick={onDone}>Hide it</TextButton>
      </p>
      <Code text={made.key} what="key" />
    </div>
  );
}

export function View({ query: { tenant } }: Route): VNode {
  const { client, me } = useConsole();
  const keys = usePages(
    ["keys", tenant],
    "keys",
    (page) => client.keys.list({ ...page, tenant }),
    POLLED,
  );
  const [made, setMade] = useState<NewKey>();
  const changed = (key?: NewKey): void => {
    if (key) setMade(key);
    reread("keys");
  };
  return (
    <div class="page">
      <Header title="Keys" />
      {made && <Secret key={made.key} made={made} onDone={() => setMade(undefined)} />}
      <Await loaded={keys}>
        {(rows) => (
          <Table
            label="Keys"
            rows={rows}
            keyOf={({ caller }) => caller}
            empty="No key has been made yet. Those in API_KEYS are not listed here."
            columns={{
              Caller: ({ caller }) => <code>{caller}</code>,
              Grants: ({ grants }) => grants.join(", "),
              Made: ({ createdAt, createdBy }) => (
                <>
                  <Time at={createdAt} /> <p class="hint">by {createdBy}</p>
                </>
              ),
              Expires: ({ expiresAt }) => (expiresAt ? <Time at={expiresAt} /> : "Never"),
              Actions: ({ caller }) => (
                <div class="row">
                  <Confirm
                    verb="Rotate"
                    question={`Give ${caller} a new key?`}
                    onConfirm={({ hours = 0 }) =>
                      client.keys
                        .rotate(caller, { overlapSeconds: Number(hours) * 3600 })
                        .then(changed)
                    }
                    fields={
                      <Field
                        label="Hours for which the old key still works"
                        name="hours"
                        placeholder="0"
                        pattern="\d+"
                      />
                    }
                  >
                    It stays the same caller. Unless it is your own, its connections are dropped.
                  </Confirm>
                  <Confirm
                    verb="Withdraw"
                    question={`Withdraw ${caller}?`}
                    onConfirm={() => client.keys.delete(caller).then(() => changed())}
                  >
                    It stops working within 30 seconds, and its ID can never be used again.
                  </Confirm>
                </div>
              ),
            }}
          />
        )}
      </Await>
      <More onClick={keys.more} />
      <div class="columns">
        <Card title="Make a key">
          <ActionForm
            verb="Make the key"
            onSubmit={({ id = "", grants = "", tenant, expires }) =>
              client.keys
                .create({
                  id,
                  grants: grants.split(/[\s,]+/).filter(Boolean),
                  tenant,
                  expiresAt: expires && new Date(expires).toISOString(),
                })
                .then(changed)
            }
          >
            <Field label="ID" name="id" required />
            <Field label="Grants" name="grants" hint={`Any of ${GRANT_FORMS}.`} required />
            {isOperator(me) && (
              <Field label="Its tenant (optional)" name="tenant" defaultValue={tenant} />
            )}
            <Field label="Expires (optional)" name="expires" type="datetime-local" />
          </ActionForm>
        </Card>
        <Erase />
      </div>
    </div>
  );
}
