import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { Erasure } from "../../../client/index.ts";
import { useConsole } from "../context.ts";
import { Dialog } from "../parts/confirm.tsx";
import { Button } from "../parts/controls.tsx";
import { Field, Form } from "../parts/form.tsx";
import { Card } from "../parts/layout.tsx";
import { Notice } from "../parts/states.tsx";
import { link } from "../route.ts";
import { plural } from "../text.ts";

const ENDINGS = {
  erased: "Nothing is left.",
  incomplete: "These calls had to stay. Settle them, and erase again:",
  erasing: "The rest was still being erased. Erase again to see how far that is.",
};

function Report({ owner, status, erased, left }: Erasure): VNode {
  return (
    <Notice tone={status === "erased" ? "plain" : "warn"}>
      Erased of {owner}: {plural(erased.sessions, "session")}, {plural(erased.calls, "direct call")}
      , {plural(erased.connections, "connection")} and {plural(erased.oauthGrants, "OAuth grant")}.{" "}
      {ENDINGS[status]}
      {left.map(({ callId, reason }) => (
        <p key={callId}>
          <a href={link("calls", callId)}>{reason}</a>
        </p>
      ))}
    </Notice>
  );
}

export function Erase(): VNode {
  const { client } = useConsole();
  const [owner, setOwner] = useState<string>();
  const [report, setReport] = useState<Erasure>();
  return (
    <Card title="Erase a caller">
      <Form onSubmit={(values) => setOwner(values.owner)}>
        <Field
          label="Caller's ID"
          name="owner"
          hint="As History shows it, such as jwt:acme/123."
          required
        />
        <div>
          <Button>Erase…</Button>
        </div>
      </Form>
      {report && <Report {...report} />}
      {owner && (
        <Dialog
          verb="Erase for good"
          question={`Erase all that is stored of ${owner}?`}
          onConfirm={() => client.eraseOwner(owner).then(setReport)}
          onClose={() => setOwner(undefined)}
        >
          Its sessions, calls, history and connections go. This cannot be undone.
        </Dialog>
      )}
    </Card>
  );
}
