import { useEffect, useRef, useState } from "preact/hooks";
import type { Run, SessionClient } from "../../../client/index.ts";
import { useConsole } from "../context.ts";
import { type Loaded, usePoll } from "../hooks.ts";
import { type Conversation, isLive, readConversation, withEvent, withRun } from "./conversation.ts";

/** Events come in bursts, and each drawing parses the draft's Markdown again. */
const DRAW_MS = 50;
/** A waiting run has no stream, and someone else may decide for it. */
const WAITING_POLL_MS = 10_000;
/** Another tab or client may start a run in the session, or reset it. */
const IDLE_POLL_MS = 60_000;

export interface LiveConversation extends Loaded<Conversation> {
  /** Catches up with the latest run after something was done to it. */
  resume(): void;
  /** Adds a run that was just started with this input. */
  add(run: Run, input: string): void;
}

/** A session's transcript, kept current while its latest run goes on. */
export function useConversation(session: SessionClient): LiveConversation {
  const { inbox } = useConsole();
  const [shown, setShown] = useState<{ value?: Conversation; error?: unknown }>({});
  const latest = useRef<Conversation | undefined>(undefined);
  const following = useRef<AbortController | undefined>(undefined);

  /** Replaces whatever is being followed by the run of the conversation that `start` gives. */
  async function follow(start: () => Promise<Conversation> | Conversation): Promise<void> {
    following.current?.abort();
    following.current = new AbortController();
    const { signal } = following.current;
    let due = false;
    let error: unknown;
    const draw = () => {
      due = false;
      if (!signal.aborted) setShown({ value: latest.current, error });
    };
    try {
      let state = await start();
      signal.throwIfAborted();
      latest.current = state;
      draw();
      if (!isLive(state.run)) return;
      const { runId } = state.run;
      for await (const event of session.attach(runId, { after: state.after, signal })) {
        state = latest.current = { ...withEvent(state, runId, event), after: event.id };
        if (!due) setTimeout(draw, DRAW_MS);
        due = true;
      }
      if (state.run?.status === "waiting") inbox.notice();
    } catch (thrown) {
      error = thrown;
    }
    draw();
  }

  const reload = () => void follow(() => readConversation(session));
  const change = (next: (state: Conversation) => Conversation) => {
    const state = latest.current;
    if (state) follow(() => next(state));
  };
  const resume = () => change((state) => state);

  useEffect(() => {
    reload();
    return () => following.current?.abort();
  }, []);

  const run = shown.value?.run;
  async function checkWaiting({ runId, waitingOn }: Run): Promise<void> {
    const now = await session.readRun(runId).catch(() => undefined);
    if (now?.status !== "waiting" || now.waitingOn.join() !== waitingOn.join()) resume();
  }
  usePoll(() => run && checkWaiting(run), run?.status === "waiting" ? WAITING_POLL_MS : undefined);

  async function checkIdle(): Promise<void> {
    const now = await session.read().catch(() => undefined);
    if (now && now.runId !== latest.current?.run?.runId) reload();
  }
  usePoll(checkIdle, shown.value && !isLive(run) ? IDLE_POLL_MS : undefined);

  // A new run is followed from its start, whatever has become of it already.
  const add = (run: Run, input: string) =>
    change((state) => withRun(state, { ...run, status: "running" }, input));
  return { ...shown, reload, resume, add };
}
