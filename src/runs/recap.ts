// A run so far, in the fewest events that tell it: for a page that draws it afresh.

import type { Part, Run, RunEvent } from "../api/types.ts";
import { type CallRecord, viewCall } from "../calls/state.ts";
import { followEvents } from "./feed.ts";
import type { ResultSource } from "./history/messages.ts";
import { type Sight, withinSight } from "./shown.ts";
import { type RunState, type StoredRun, viewRun } from "./state.ts";

/** A user's message, and all that the agent did until the next. */
export interface Exchange {
  messageId: string;
  input: string | Part[];
  /** Each call follows its turn once, as it is now and with the input that ran. */
  events: RunEvent[];
  /** The model is still busy with an earlier message, so this one's `input` event is yet to come. */
  isUnread?: true;
}

export interface Recap {
  run: Run;
  exchanges: Exchange[];
  /** The number of the last event that it covers. */
  after: number;
}

export function recapOf(
  stored: StoredRun,
  state: RunState,
  source: ResultSource,
  sight: Sight,
): Recap {
  const run = viewRun(state);
  const inputs = steeredInputs(stored, source);
  const exchanges: Exchange[] = [{ messageId: run.runId, input: state.input, events: [] }];
  const recordOf = (callId: string): CallRecord => state.calls.get(callId) as CallRecord;
  let after = 0;
  let draft = { reasoning: "", text: "" };

  function add(...events: RunEvent[]): void {
    const written = (["reasoning", "text"] as const).filter((type) => draft[type]);
    exchanges
      .at(-1)
      ?.events.push(...written.map((type) => ({ type, delta: draft[type] })), ...events);
    draft = { reasoning: "", text: "" };
  }

  for (const next of followEvents(stored)) {
    if (!next) break;
    const [id, event] = next;
    after = id;
    if (event.type === "text" || event.type === "reasoning") draft[event.type] += event.delta;
    else if (event.type === "reset") draft = { reasoning: "", text: "" };
    else if (event.type === "input") {
      add();
      const { messageId } = event;
      exchanges.push({ messageId, input: inputs.get(messageId)?.() ?? "", events: [] });
      inputs.delete(messageId);
    } else if (event.type === "message") {
      const { content, toolCalls: asked = [] } = event.message;
      // The input of a call that was refused is not kept.
      const toolCalls = asked.map((call) => ({
        ...call,
        input: recordOf(call.callId).input ?? call.input,
      }));
      const calls = asked.map(({ callId }) =>
        withinSight(viewCall(recordOf(callId), state.origin), sight),
      );
      draft.text = content;
      add(
        { type: "message", message: { ...event.message, toolCalls } },
        ...calls.map((call) => ({ type: "call", call }) as const),
      );
    }
  }
  add();
  for (const [messageId, input] of inputs) {
    exchanges.push({ messageId, input: input(), events: [], isUnread: true });
  }
  return { run, exchanges, after };
}

/** By message ID. One that answered the run's own question is the output of the call just before it. */
function steeredInputs(
  stored: StoredRun,
  { read }: ResultSource,
): Map<string, () => string | Part[]> {
  const inputs = new Map<string, () => string | Part[]>();
  let lastOutput: unknown;
  for (const event of stored) {
    if (event.type === "call.ended" && event.outcome.status === "ok")
      lastOutput = event.outcome.output;
    if (event.type !== "run.steered") continue;
    const answer = event.passedOn ?? (typeof lastOutput === "string" ? lastOutput : "");
    const { messageId, aside, input = answer } = event;
    inputs.set(messageId, () => (aside === undefined ? input : read(aside)));
  }
  return inputs;
}
