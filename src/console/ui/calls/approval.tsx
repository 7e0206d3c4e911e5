import type { VNode } from "preact";
import { useId, useState } from "preact/hooks";
import { useConsole } from "../context.ts";
import { Button } from "../parts/button.tsx";
import { Form, JsonInput, TextField } from "../parts/form.tsx";
import type { DecisionProps } from "./decide.tsx";

type StepProps = DecisionProps & { onBack(): void };

function Edit({ call, busy, decide, onBack }: StepProps): VNode {
  const { client } = useConsole();
  const [input, setInput] = useState(call.input);
  const id = useId();
  return (
    // An emptied box must never mean "no edit", which would approve the first input.
    <Form onSubmit={() => decide(() => client.approve(call.callId, { input: input ?? {} }))}>
      <div class="field">
        <label for={id}>Edited input</label>
        <JsonInput id={id} initial={call.input} onChange={setInput} required focus />
      </div>
      <div class="row">
        <Button kind="primary" busy={busy}>
          Approve with this input
        </Button>
        <Button onClick={onBack}>Back</Button>
      </div>
    </Form>
  );
}

function Reject({ call, busy, decide, onBack }: StepProps): VNode {
  const { client } = useConsole();
  const [reason, setReason] = useState("");
  return (
    <Form
      onSubmit={() => decide(() => client.reject(call.callId, { reason: reason || undefined }))}
    >
      <TextField label="Reason, for whoever asked (optional)" value={reason} onChange={setReason} />
      <div class="row">
        <Button kind="danger" busy={busy}>
          Reject the call
        </Button>
        <Button onClick={onBack}>Back</Button>
      </div>
    </Form>
  );
}

export function Approval(props: DecisionProps): VNode {
  const { client } = useConsole();
  const [step, setStep] = useState<"edit" | "reject">();
  const { call, busy, decide } = props;
  if (step) {
    const Step = step === "edit" ? Edit : Reject;
    return <Step {...props} onBack={() => setStep(undefined)} />;
  }
  return (
    <div class="row">
      <Button
        kind="primary"
        icon="check"
        busy={busy}
        onClick={() => decide(() => client.approve(call.callId))}
      >
        Approve
      </Button>
      <Button onClick={() => setStep("edit")}>Edit</Button>
      <Button onClick={() => setStep("reject")}>Reject</Button>
    </div>
  );
}
