import type { VNode } from "preact";
import { useId, useState } from "preact/hooks";
import { whyCannotDecide } from "../../../auth/grants.ts";
import type { Call, CallDetail, Resolution } from "../../../client/index.ts";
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
  const wait = waitOf(call);
  const refused = whyCannotDecide(me, call);
  return (
    <>
      {wait && (
        <div class={`decide stack ${call.status === "unknown" ? "odd" : "warn"}`}>
          <p>
            <b class="verbatim">{wait.title}</b> {wait.detail}
          </p>
          {wait.Form &&
            (refused ? (
              <p class="hint">Someone else must decide. {refused}</p>
            ) : (
              <wait.Form call={call} busy={busy} decide={decide} />
            ))}
        </div>
      )}
      <Problem error={error} />
    </>
  );
}

interface Wait {
  title: string;
  detail: string;
  Form?(props: DecisionProps): VNode;
}

/** What a call waits for, if anything. */
export function waitOf({ status, approver, request, child }: Call): Wait | undefined {
  if (request?.type === "question") return { title: request.question, detail: "", Form: Answer };
  if (request) {
    const title = `This call needs its owner's connection to ${request.connection}.`;
    return { title, detail: "It goes on once that is made.", Form: Connect };
  }
  switch (status) {
    case "pending":
      return {
        title: `This call needs ${approver ? "its owner's confirmation" : "approval"}.`,
        detail: "It has not run, and will run with exactly this input.",
        Form: Approval,
      };
    case "deferred":
      return {
        title: "This call has begun.",
        detail: child
          ? "Its result comes when its agent has finished. Whatever that agent waits for is in the inbox."
          : "Its result comes later.",
      };
    case "unknown":
      return {
        title: "Did this call take effect?",
        detail:
          "It gave no answer and will not be run again. Check the system behind the tool, then record what you found.",
        Form: Resolve,
      };
  }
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
        {call.approver ? "Confirm" : "Approve"}
      </Button>
      <Button onClick={() => setStep("edit")}>Edit</Button>
      <Button onClick={() => setStep("reject")}>Reject</Button>
    </div>
  );
}

function Answer({ call: { callId, request }, busy, decide }: DecisionProps): VNode {
  const { client } = useConsole();
  const [text, setText] = useState("");
  const answer = (given: string) => decide(() => client.answer(callId, given));
  return (
    <Form onSubmit={() => answer(text)}>
      <TextField label="Your answer" value={text} onChange={setText} />
      <div class="row">
        <Button kind="primary" busy={busy}>
          Answer
        </Button>
        {request?.type === "question" &&
          request.choices?.map((choice) => (
            <Button key={choice} onClick={() => answer(choice)}>
              {choice}
            </Button>
          ))}
        <Button onClick={() => decide(() => client.reject(callId))}>Decline</Button>
      </div>
    </Form>
  );
}

function Connect({ call: { request } }: DecisionProps): VNode {
  return (
    <a
      href={request?.type === "connect" ? request.url : undefined}
      target="_blank"
      rel="noreferrer"
    >
      Connect
    </a>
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
