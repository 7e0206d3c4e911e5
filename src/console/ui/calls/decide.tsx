import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { whyCannotDecide } from "../../../auth/grants.ts";
import type { Call, CallDetail } from "../../../client/index.ts";
import { useConsole } from "../context.ts";
import { JsonCode } from "../parts/code.tsx";
import { Notice, Problem } from "../parts/states.tsx";
import { link } from "../route.ts";
import { useAction } from "../store/actions.ts";
import { codeOf, isUnanswered } from "../store/failures.ts";
import { reread } from "../store/reads.ts";
import { Answer, Approval, Connect, type DecisionProps, Resolve, Stop } from "./decision-forms.tsx";
import { VERBS } from "./decisions.tsx";
import { ProgressBar } from "./output.tsx";

interface Wait {
  title: string;
  detail: string;
  Form(props: DecisionProps): VNode;
}

/** What a call waits for, if anything. */
export function waitOf({ status, approver, request, child }: Call): Wait | undefined {
  switch (status) {
    case "input_required":
      if (request?.type !== "connect")
        return { title: request?.question ?? "", detail: "", Form: Answer };
      return {
        title: `This call needs its owner's connection to ${request.connection}.`,
        detail: "It goes on once that is made.",
        Form: Connect,
      };
    case "pending":
      return {
        title: `This call needs ${approver ? "its owner's confirmation" : "approval"}.`,
        detail: "It has not run, and will run with exactly this input.",
        Form: Approval,
      };
    case "deferred":
      return {
        title: "This call has begun.",
        detail: `Its result comes ${child ? "when its agent has finished" : "later"}.`,
        Form: Stop,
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

/** Says what became of a decision on the call as it was `before`, whose request failed. */
function Failed(props: { error: unknown; before: CallDetail; call: CallDetail }): VNode | null {
  const { me } = useConsole();
  const { error, before, call } = props;
  const first = call.decisions?.[before.decisions?.length ?? 0];
  const hasMoved = first !== undefined || call.status !== before.status;
  if (!hasMoved && codeOf(error) !== "conflict") return <Problem error={error} />;
  // Only the answer may have been lost. Stopping a call leaves no decision to tell that by.
  if (isUnanswered(error) && (!first || first.by === me.id)) return null;
  return (
    <Notice tone="bad">
      Your decision was not recorded.{" "}
      {first
        ? `This call was ${VERBS[first.action].toLowerCase()} by ${first.by} just before.`
        : "This call had stopped waiting for it."}
    </Notice>
  );
}

/** A call's input and what it waits for. The buttons that decide on it follow the input directly. */
export function Decide({ call }: { call: CallDetail }): VNode {
  const { me } = useConsole();
  const { busy, error, run, clear } = useAction();
  const [before, setBefore] = useState(call);
  const decide: DecisionProps["decide"] = (request) =>
    run(async () => {
      setBefore(call);
      await request().finally(() => reread("call", call.callId));
    });
  const wait = waitOf(call);
  const { status, child, progress, request, owner } = call;
  const refused = whyCannotDecide(me, call, status === "deferred" ? "cancel" : "approve");
  const tone = status === "unknown" ? "odd" : status === "deferred" ? "info" : "warn";
  return (
    <div class={wait ? `decide stack ${tone}` : "stack"} tabIndex={-1}>
      {wait && (
        <p>
          <b class="verbatim">{wait.title}</b> {wait.detail}
        </p>
      )}
      {!(wait && request?.type === "question") && (
        <JsonCode value={call.input} what="input" whole={wait !== undefined} />
      )}
      {progress && <ProgressBar {...progress} />}
      {child && (
        <a href={link("sessions", child.sessionId, { owner })}>Read what its agent has done</a>
      )}
      {wait && !refused && (
        <wait.Form key={call.updatedAt} call={call} busy={busy} decide={decide} onEdit={clear} />
      )}
      {wait && refused && status !== "deferred" && (
        <p class="hint">Someone else must decide. {refused}</p>
      )}
      {error !== undefined && <Failed error={error} before={before} call={call} />}
    </div>
  );
}
