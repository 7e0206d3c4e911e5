import type { VNode } from "preact";
import { useId, useState } from "preact/hooks";
import type { Resolution } from "../../../client/index.ts";
import { useConsole } from "../context.ts";
import { Button } from "../parts/button.tsx";
import { Form, JsonInput, TextField } from "../parts/form.tsx";
import type { DecisionProps } from "./decide.tsx";

export function Resolve({ call, busy, decide }: DecisionProps): VNode {
  const { client } = useConsole();
  const [found, setFound] = useState<Resolution>();
  const id = useId();
  if (!found) {
    return (
      <div class="row">
        <Button icon="check" onClick={() => setFound({ status: "ok" })}>
          It happened
        </Button>
        <Button icon="close" onClick={() => setFound({ status: "error" })}>
          It did not happen
        </Button>
      </div>
    );
  }
  return (
    <Form onSubmit={() => decide(() => client.resolve(call.callId, found))}>
      {found.status === "ok" ? (
        <div class="field">
          <label for={id}>The output that it would have given (optional)</label>
          <JsonInput id={id} onChange={(output) => setFound({ status: "ok", output })} focus />
        </div>
      ) : (
        <TextField
          label="What went wrong (optional)"
          value={String(found.error ?? "")}
          onChange={(error) => setFound({ status: "error", error: error || undefined })}
        />
      )}
      <div class="row">
        <Button kind="primary" busy={busy}>
          Resolve as {found.status}
        </Button>
        <Button onClick={() => setFound(undefined)}>Back</Button>
      </div>
    </Form>
  );
}
