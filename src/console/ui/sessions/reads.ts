import { useSignal } from "@preact/signals";
import { useRef } from "preact/hooks";
import type {
  Page,
  Run,
  Session,
  SessionClient,
  SessionUpdate,
  TranscriptMessage,
} from "../../../client/index.ts";
import { useConsole } from "../context.ts";
import { codeOf } from "../store/failures.ts";
import {
  type Loaded,
  type Paged,
  POLLED,
  reread,
  store,
  usePages,
  useRead,
} from "../store/reads.ts";
import { useStream } from "../store/streams.ts";

/** Text comes in bursts, and each drawing parses its Markdown again. */
const DRAW_MS = 50;

export interface SessionHandle {
  client: SessionClient;
  /** Begins the key of all that is read of it, which each of its events makes stale. */
  key: unknown[];
}

/** The assistant messages of one run, as they were streamed. The last is being written. */
interface Streamed {
  runId?: string;
  texts: string[];
}

export interface LiveSession extends SessionHandle {
  info: Loaded<Session>;
  runs: Paged<Run>;
  /** The run whose turn it is. */
  active?: Run;
  messages: Loaded<TranscriptMessage[]>;
  /** What the assistant has written that `messages` does not have yet. */
  unstored: string[];
}

export function isLive(status: Run["status"] | undefined): boolean {
  return status === "queued" || status === "running" || status === "waiting";
}

function withEvent(streamed: Streamed, event: SessionUpdate): Streamed {
  if (event.type !== "text" && event.type !== "reset" && event.type !== "message") return streamed;
  const texts = streamed.runId === event.runId ? [...streamed.texts] : [""];
  const writing = texts.pop();
  if (event.type === "message") texts.push(event.message.content);
  texts.push(event.type === "text" ? writing + event.delta : "");
  return { runId: event.runId, texts };
}

type MessagePage = Page<"messages", TranscriptMessage>;

/** Reads on from the last page whose runs had all ended, since those before it cannot change. */
async function readTranscript(
  client: SessionClient,
  known: MessagePage[] = [],
): Promise<MessagePage[]> {
  const latest = known.at(-1)?.messages.at(-1)?.runId;
  const open = known.findIndex(({ messages }) =>
    messages.some(({ runId, runStatus }) => runId === latest || isLive(runStatus)),
  );
  const pages = known.slice(0, Math.max(open, 0));
  do pages.push(await client.messages({ cursor: pages.at(-1)?.nextCursor }));
  while (pages.at(-1)?.nextCursor);
  return pages;
}

/** A session, kept current by its events. One that `isNew` is not asked for. */
export function useSession(
  id: string,
  { owner, isNew }: { owner?: string; isNew?: boolean },
): LiveSession {
  const { client: api, me } = useConsole();
  const client = api.session(id, { owner });
  const key = ["session", owner ?? me.id, id];
  const info = useRead([...key, "info"], client.read, {
    enabled: !isNew,
    // A session that does not exist has no stream to say that it has begun.
    refetchInterval: ({ state }) => codeOf(state.error) === "not_found" && POLLED.refetchInterval,
  });
  const { createdAt, resetAt } = info.value ?? {};
  const enabled = createdAt !== undefined;
  const runs = usePages([...key, "runs"], "runs", client.runs, { enabled });
  // Only a reset or a retraction takes messages out of the transcript.
  const retracted = runs.value?.filter((run) => run.retracted).length ?? 0;
  const pagesKey = [...key, "messages", createdAt, resetAt, retracted];
  const pages = useRead(pagesKey, () => readTranscript(client, store.getQueryData(pagesKey)), {
    enabled,
  });

  const heard = useRef<Streamed & { after?: number }>({ texts: [] });
  const drawn = useSignal(heard.current);
  useStream(
    createdAt,
    (options) => {
      // It may have changed while no stream was open.
      reread(...key);
      return client.watch({ ...options, after: heard.current.after });
    },
    (event) => {
      if (heard.current === drawn.peek()) setTimeout(() => (drawn.value = heard.current), DRAW_MS);
      const after = event.type === "session_deleted" ? undefined : event.id;
      heard.current = { ...withEvent(heard.current, event), after };
      if (event.type === "text" || event.type === "reasoning") return;
      reread(...key);
      reread("call");
    },
  );

  const messages = pages.value?.flatMap((page) => page.messages);
  const { runId, texts } = drawn.value;
  const ofRun = messages?.filter((message) => message.runId === runId) ?? [];
  const stored = ofRun.filter(({ role }) => role === "assistant").length;
  return {
    client,
    key,
    info,
    runs,
    active: enabled ? runs.value?.findLast(({ status }) => isLive(status)) : undefined,
    messages: { value: messages, error: pages.error },
    unstored: isLive(ofRun[0]?.runStatus) ? texts.slice(stored).filter(Boolean) : [],
  };
}
