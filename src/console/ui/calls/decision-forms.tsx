// A form for each thing that a call can wait for.

import type { ComponentChildren, VNode } from "preact";
import { useId, useState } from "preact/hooks";
import type { CallDetail } from "../../../client/index.ts";
import { useConsole } from "../context.ts";
import { Confirm } from "../parts/confirm.tsx";
import { Button } from "../parts/controls.tsx";
import { Field, Form, JsonInput, type Values } from "../parts/form.tsx";
import { Recap } from "./recap.tsx";

export interface DecisionProps {
  call: CallDetail;
  busy: boolean;
  decide(request: () => Promise<CallDetail>): Promise<void>;
  onEdit(): void;
}

interface StepProps extends DecisionProps {
  verb: string;
  danger?: boolean;
  /** The input that the step would have run. */
  runs?: unknown;
  request(values: Values): Promise<CallDetail>;
  onBack(): void;
  children?: ComponentChildren;
}

/** The second step of a decision, which takes a comment. */
function Step(props: StepProps): VNode {
  const { verb, danger, runs, busy, decide, request, onEdit, onBack, children } = props;
  return (
    <Form
      deliberate={!danger}
      onInput={onEdit}
      onSubmit={(values) => decide(() => request(values))}
    >
      {children}
      <Field label="Comment, for the record (optional)" name="comment" focus={!children} />
      <Recap input={runs} />
      <div class="row">
        <Button kind={danger ? "danger" : "primary"} busy={busy}>
          {verb}
        </Button>
        <Button
          onClick={() => {
            onEdit();
            onBack();
          }}
        >
          Back
        </Button>
      </div>
    </Form>
  );
}

/** A step whose request takes a JSON value. */
function JsonStep({
  label,
  initial,
  request,
  ...step
}: Omit<StepProps, "request"> & {
  label: string;
  initial?: unknown;
  request(value: unknown, values: Values): Promise<CallDetail>;
}): VNode {
  const [value, setValue] = useState(initial);
  const id = useId();
  return (
    <Step
      {...step}
      runs={initial === undefined ? undefined : value}
      request={(values) => request(value, values)}
    >
      <div class="field">
        <label for={id}>{label}</label>
        <JsonInput
          id={id}
          initial={initial}
          required={initial !== undefined}
          onChange={setValue}
          focus
        />
      </div>
    </Step>
  );
}

export function Approval(props: DecisionProps): VNode {
  const { client } = useConsole();
  const [name, setName] = useState<"edit" | "reject" | "comment">();
  const { callId, approver, input } = props.call;
  const step = { ...props, onBack: () => setName(undefined) };
  const verb = approver ? "Confirm" : "Approve";
  switch (name) {
    case "edit":
      return (
        <JsonStep
          {...step}
          label="Edited input"
          initial={input}
          verb={`${verb} with this input`}
          request={(edited, { comment }) =>
            // A `null` must never mean "no edit", which would approve the first input.
            client.approve(callId, { input: edited ?? {}, comment })
          }
        />
      );
    case "reject":
      return (
        <Step {...step} danger verb="Reject the call" request={(why) => client.reject(callId, why)}>
          <Field label="Reason, for whoever asked (optional)" name="reason" focus />
        </Step>
      );
    case "comment":
      return (
        <Step
          {...step}
          verb={verb}
          runs={input}
          request={(values) => client.approve(callId, values)}
        />
      );
    default:
      return (
        <>
          <Recap input={input} />
          <div class="row">
            <Button
              kind="primary"
              icon="check"
              busy={props.busy}
              onClick={() => props.decide(() => client.approve(callId))}
            >
              {verb}
            </Button>
            <Button onClick={() => setName("reject")}>Reject</Button>
            <Button onClick={() => setName("edit")}>Edit</Button>
            <Button onClick={() => setName("comment")}>Comment</Button>
          </div>
        </>
      );
  }
}

export function Resolve(props: DecisionProps): VNode {
  const { client } = useConsole();
  const [status, setStatus] = useState<"ok" | "error">();
  const { callId } = props.call;
  const step = { ...props, onBack: () => setStatus(undefined) };
  switch (status) {
    case "ok":
      return (
        <JsonStep
          {...step}
          label="The output that it would have given (optional)"
          verb="Record that it happened"
          request={(output, { comment }) => client.resolve(callId, { status, output, comment })}
        />
      );
    case "error":
      return (
        <Step
          {...step}
          verb="Record that it did not happen"
          request={(values) => client.resolve(callId, { ...values, status })}
        >
          <Field label="What went wrong (optional)" name="error" focus />
        </Step>
      );
    default:
      return (
        <div class="row">
          <Button icon="check" onClick={() => setStatus("ok")}>
            It happened
          </Button>
          <Button icon="close" onClick={() => setStatus("error")}>
            It did not happen
          </Button>
        </div>
      );
  }
}

function Decline({ call, busy, decide }: DecisionProps): VNode {
  const { client } = useConsole();
  return (
    <Button busy={busy} onClick={() => decide(() => client.reject(call.callId))}>
      Decline
    </Button>
  );
}

export function Answer(props: DecisionProps): VNode {
  const { client } = useConsole();
  const { callId, request } = props.call;
  const choices = (request?.type === "question" && request.choices) || [];
  const answer = (given = "") => props.decide(() => client.answer(callId, given));
  return (
    <Form onInput={props.onEdit} onSubmit={(values) => answer(values.answer)}>
      {choices.length > 0 && (
        <div class="row choices">
          {choices.map((choice) => (
            <Button key={choice} busy={props.busy} onClick={() => answer(choice)}>
              {choice}
            </Button>
          ))}
        </div>
      )}
      <Field label="Your answer" name="answer" required />
      <div class="row">
        <Button kind="primary" busy={props.busy}>
          Answer
        </Button>
        <Decline {...props} />
      </div>
    </Form>
  );
}

export function Connect(props: DecisionProps): VNode {
  const { request } = props.call;
  const url = request?.type === "connect" ? request.url : undefined;
  return (
    <div class="row">
      <a class="button primary" href={url} target="_blank" rel="noreferrer">
        Connect
      </a>
      <Decline {...props} />
    </div>
  );
}

export function Stop({ call, decide }: DecisionProps): VNode {
  const { client } = useConsole();
  return (
    <div>
      <Confirm
        verb="Stop the call"
        question="Stop waiting for this call?"
        onConfirm={() => decide(() => client.cancel(call.callId))}
      >
        If it is a change, nobody then knows whether it took effect, and it goes to the inbox.
      </Confirm>
    </div>
  );
}
