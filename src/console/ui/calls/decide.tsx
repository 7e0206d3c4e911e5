import type { VNode } from "preact";
import { useId, useState } from "preact/hooks";
import { isWaitingStatus } from "../../../api/waiting.ts";
import { whyCannotDecide } from "../../../auth/grants.ts";
import type { CallDetail, Resolution } from "../../../client/index.ts";
import { useConsole } from "../context.ts";
import { useAction } from "../hooks.ts";
import { Button } from "../parts/controls.tsx";
import { Form, JsonInput, TextField } from "../parts/form.tsx";
import { Problem } from "../parts/states.tsx";

/** The decision that a call waits for, if any. `onChange` means that the call must be read again. */
export function Decide({ call, onChange }: { call: CallDetail; onChange(): void }): VNode {
  const { me, inbox } = useConsole();
  const { busy, error, run } = useAction();
  // A refusal may mean that someone else was first, so the call is read again either way.
  const decide: DecisionProps["decide"] = (request) =>
    run(() => request().then(inbox.notice).finally(onChange));
  const pending = call.status === "pending";
  const Form = pending ? Approval : Resolve;
  const refused = whyCannotDecide(me, call);
  return (
    <>
      {isWaitingStatus(call.status) && (
        <div class={`decide stack ${pending ? "warn" : "odd"}`}>
          <p>
            <b>{pending ? "This call needs approval." : "Did this call take effect?"}</b>{" "}
            {pending
              ? "It has not run, and will run with exactly this input."
              : "It gave no answer and will not be run again. Check the system behind the tool, then record what you found."}
          </p>
          {refused ? (
            <p class="hint">Someone else must decide. {refused}</p>
          ) : (
            <Form call={call} busy={busy} decide={decide} />
          )}
        </div>
      )}
      <Problem error={error} />
    </>
  );
}

interface DecisionProps {
  call: CallDetail;
  busy: boolean;
  decide(request: () => Promise<CallDetail>): void;
}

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

function Approval(props: DecisionProps): VNode {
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

function Resolve({ call, busy, decide }: DecisionProps): VNode {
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
