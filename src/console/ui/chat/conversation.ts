import { isWaitingStatus } from "../../../api/waiting.ts";
import {
  type Call,
  type Message,
  paginate,
  type Run,
  type RunEvent,
  type Session,
  type SessionClient,
  type TranscriptMessage,
} from "../../../client/index.ts";

/** A message that came as an event has less than the transcript knows of it. */
type Shown = TranscriptMessage | (Message & { runId: string });

export interface Conversation {
  session: Session;
  messages: Shown[];
  /** The latest run. */
  run?: Run;
  /** What events have said of calls, by ID. Calls that ended earlier have a message instead. */
  calls: Record<string, Call>;
  /** The assistant message that is being written. */
  draft: string;
  /** The ID of the last event of `run` that is part of this. */
  after: number;
}

export function isLive(run: Run | undefined): run is Run {
  return run?.status === "queued" || run?.status === "running" || run?.status === "waiting";
}

/** What a live run has said is left out, since following it replays its events from the start. */
export async function readConversation(client: SessionClient): Promise<Conversation> {
  const session = await client.read();
  // Read before the messages: if the run has ended by now, they hold all of it.
  const run = session.runId === undefined ? undefined : await client.readRun(session.runId);
  const messages: TranscriptMessage[] = [];
  for await (const message of paginate("messages", client.messages)) {
    const isReplayed = message.role !== "user" || message.messageId !== undefined;
    if (isLive(run) && message.runId === run.runId && isReplayed) break;
    messages.push(message);
  }
  return { session, messages, run, calls: {}, draft: "", after: 0 };
}

export function withRun(state: Conversation, run: Run, content: string): Conversation {
  const messages = [...state.messages, { role: "user" as const, content, runId: run.runId }];
  return { ...state, messages, run, draft: "", after: 0 };
}

/** No event says that a run goes on. It does once none of the calls that it waited on still waits. */
function afterCall(run: Run | undefined, call: Call): Run | undefined {
  if (run?.status !== "waiting" || isWaitingStatus(call.status)) return run;
  const waitingOn = run.waitingOn.filter((callId) => callId !== call.callId);
  return { ...run, waitingOn, status: waitingOn.length > 0 ? "waiting" : "running" };
}

export function withEvent(state: Conversation, runId: string, event: RunEvent): Conversation {
  switch (event.type) {
    case "run": {
      const next = { ...state, run: event.run };
      if (isLive(event.run) || !state.draft) return next;
      // The transcript keeps what a run had written when it was stopped.
      return withEvent(next, runId, {
        type: "message",
        message: { role: "assistant", content: state.draft },
      });
    }
    case "input": {
      const content = event.input ?? "(A large message.)";
      return { ...state, messages: [...state.messages, { role: "user", content, runId }] };
    }
    case "text":
      return { ...state, draft: state.draft + event.delta };
    case "progress":
    case "reasoning":
      return state;
    case "reset":
      return { ...state, draft: "" };
    case "message":
      return { ...state, draft: "", messages: [...state.messages, { ...event.message, runId }] };
    case "call":
      return {
        ...state,
        run: afterCall(state.run, event.call),
        calls: { ...state.calls, [event.call.callId]: event.call },
      };
  }
}
