import type { VNode } from "preact";
import type { CallDetail } from "../../../client/index.ts";
import { CallBadge, Time } from "../parts/states.tsx";
import { link } from "../route.ts";
import { preview } from "../text.ts";

export function CallItems({ calls, open }: { calls: CallDetail[]; open?: string }): VNode {
  return (
    <ul>
      {calls.map(({ callId, tool, status, error, outputError, input, owner, createdAt }) => (
        <li key={callId}>
          <a class="item" href={link("calls", callId)} aria-current={callId === open}>
            <code>{tool}</code>
            <CallBadge call={{ status, error, outputError }} />
            <span class="hint">{preview(input)}</span>
            <span class="hint">
              {owner} · <Time at={createdAt} />
            </span>
          </a>
        </li>
      ))}
    </ul>
  );
}
