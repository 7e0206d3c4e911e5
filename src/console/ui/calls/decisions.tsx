import type { VNode } from "preact";
import type { CallDetail } from "../../../client/index.ts";
import { JsonCode } from "../parts/code.tsx";
import { Time } from "../parts/states.tsx";

export const VERBS = {
  approve: "Approved",
  reject: "Rejected",
  resolve: "Resolved",
  answer: "Answered",
};
const SOURCES = {
  late_result: "A late result",
  reconcile: "The tool's own check",
  resolve: "A person",
  callback: "A callback",
  agent: "The agent",
  poll: "The tool's poll",
  cancel: "The tool's cancel",
};

/** Who decided what on a call, and what was learned of it afterwards. */
export function Decisions({
  call: { decisions = [], evidence = [] },
}: {
  call: CallDetail;
}): VNode {
  return (
    <>
      {decisions.map(({ action, by, at, reason, comment, originalInput }) => (
        <div class="stack" key={action + at}>
          <p class="hint">
            {VERBS[action]} by <b>{by}</b>
            {originalInput !== undefined && ", with an edit,"} on <Time at={at} />
            {reason && `: ${reason}`}
          </p>
          {comment && <p class="verbatim">“{comment}”</p>}
          {originalInput !== undefined && <p class="caption">The input before that edit</p>}
          {originalInput !== undefined && <JsonCode value={originalInput} what="first input" />}
        </div>
      ))}
      {evidence.map(({ source, status, at }) => (
        <p class="hint" key={source + at}>
          {SOURCES[source]} reported <b>{status}</b> on <Time at={at} />
        </p>
      ))}
    </>
  );
}
