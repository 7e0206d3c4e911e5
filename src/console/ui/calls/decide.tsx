import type { VNode } from "preact";
import { messageOf } from "../../../api/errors.ts";
import { demandDecider } from "../../../auth/grants.ts";
import type { CallDetail, Me } from "../../../client/index.ts";
import { useConsole } from "../context.ts";
import { useAction } from "../hooks/use-action.ts";
import { Problem } from "../parts/states.tsx";
import { Approval } from "./approval.tsx";
import { Resolve } from "./resolve.tsx";
import { waits } from "./use-inbox.ts";

export interface DecisionProps {
  call: CallDetail;
  busy: boolean;
  decide(request: () => Promise<CallDetail>): void;
}

function refusal(me: Me, call: CallDetail): string | undefined {
  try {
    demandDecider({ ...me, source: "key" }, call);
  } catch (error) {
    return messageOf(error);
  }
}

/** The decision that a call waits for, if any. `onChange` means that the call must be read again. */
export function Decide({ call, onChange }: { call: CallDetail; onChange(): void }): VNode {
  const { me, inbox } = useConsole();
  const { busy, error, run } = useAction();
  // A refusal may mean that someone else was first, so the call is read again either way.
  const decide: DecisionProps["decide"] = (request) =>
    run(() => request().then(inbox.notice).finally(onChange));
  const pending = call.status === "pending";
  const Form = pending ? Approval : Resolve;
  const refused = refusal(me, call);
  return (
    <>
      {waits(call) && (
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
