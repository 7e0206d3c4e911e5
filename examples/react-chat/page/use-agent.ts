import { type UseChatHelpers, useChat } from "@ai-sdk/react";
import { DefaultChatTransport, type UIMessage } from "ai";
import { useEffect, useMemo, useState } from "react";
import { type Call, createClient, type Run } from "toolpost/client";

export type Message = UIMessage<Pick<Run, "runId" | "status" | "error">, { call: Call }>;

export interface Agent extends UseChatHelpers<Message> {
  /** Ends the run, and with it any call that waits. `stop` only disconnects. */
  cancel(): Promise<unknown>;
  /** Shows the conversation as it is stored. */
  reload(): void;
}

interface Options {
  workerUrl: string;
  agent: string;
  chatId: string;
  getToken(): Promise<string>;
}

/** `useChat`, kept in step with the stored conversation: after a reload, and when a manager decides. */
export function useAgent({ workerUrl, agent, chatId, getToken }: Options): Agent {
  const api = `${workerUrl}/agents/api/v1/chat/ui/${agent}`;
  const fetchAsUser = useMemo(
    () => async (url: RequestInfo | URL, init?: RequestInit) => {
      const headers = new Headers(init?.headers);
      headers.set("authorization", `Bearer ${await getToken()}`);
      return fetch(url, { ...init, headers });
    },
    [getToken],
  );

  const [error, setError] = useState<Error>();
  const chat = useChat<Message>({
    id: chatId,
    onError: (error) => setError(readable(error)),
    transport: new DefaultChatTransport({
      api,
      fetch: fetchAsUser,
      // The Worker has the history, so only the message that is new or has a decision is sent.
      prepareSendMessagesRequest({ id, messages, trigger, messageId }) {
        setError(undefined);
        const message = messages.find((one) => one.id === messageId) ?? messages.at(-1);
        return { body: { id, trigger, messageId, messages: [message] } };
      },
    }),
  });

  // How many changes the page has heard of, and how many of those it shows.
  const [heard, setHeard] = useState(0);
  const [shown, setShown] = useState(0);
  const reload = () => setHeard((count) => count + 1);
  useEffect(reload, [api, chatId]);
  const isIdle = chat.status === "ready" || chat.status === "error";

  useEffect(() => {
    if (!isIdle || shown === heard) return;
    const leaving = new AbortController();
    async function load() {
      const response = await fetchAsUser(`${api}/${chatId}/messages`, { signal: leaving.signal });
      const { messages, error } = await response.json();
      if (error) throw new Error(error.message);
      chat.setMessages(messages);
      setShown(heard);
      // A stream makes the chat busy, however briefly, and a click on Send would then be lost.
      if (!isPaused(messages.at(-1))) await chat.resumeStream();
    }
    load().catch((error) => leaving.signal.aborted || setError(error));
    return () => leaving.abort();
  }, [isIdle, heard, shown]);

  // A session can be watched once its first answer has begun.
  const exists = chat.messages.some(({ role }) => role === "assistant");
  useEffect(() => {
    if (!exists) return;
    const leaving = new AbortController();
    const session = createClient({ url: workerUrl, fetch: fetchAsUser }).session(chatId);
    async function watch() {
      for await (const { type } of session.watch({ after: "now", signal: leaving.signal })) {
        if (type !== "text" && type !== "reasoning") reload();
      }
    }
    watch().catch((error) => leaving.signal.aborted || setError(error));
    return () => leaving.abort();
  }, [exists, chatId]);

  const cancel = () => fetchAsUser(`${api}/${chatId}/cancel`, { method: "POST" });
  return { ...chat, error, cancel, reload };
}

/** Whether its run waits, and not for another agent, whose work the stream would tell of. */
function isPaused(message: Message | undefined): boolean {
  if (message?.metadata?.status !== "waiting") return false;
  return !message.parts.some(
    (part) => part.type === "data-call" && part.data.status === "deferred" && part.data.child,
  );
}

/** `useChat` makes the whole body of a refusal its error's message. */
function readable(error: Error): Error {
  try {
    return new Error(JSON.parse(error.message).error.message);
  } catch {
    return error;
  }
}
