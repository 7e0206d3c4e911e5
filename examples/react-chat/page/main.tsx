import { getToolName, isToolUIPart } from "ai";
import { createRoot } from "react-dom/client";
import type { Call } from "toolpost/client";
import { type Agent, type Message, useAgent } from "./use-agent.ts";

declare const WORKER_URL: string;

/** Your app's own sign-in gives the customer's JWT. */
const getToken = async () => (await fetch("/token")).text();

localStorage.chatId ??= crypto.randomUUID();

function Chat() {
  const chat = useAgent({
    workerUrl: WORKER_URL,
    agent: "support",
    chatId: localStorage.chatId,
    getToken,
  });
  const isBusy = chat.status === "submitted" || chat.status === "streaming";
  const parts = chat.messages.flatMap((message) => message.parts);
  const hasWaitingCall = parts.some((part) => part.type === "data-call" && WAITS[part.data.status]);

  function send(form: HTMLFormElement) {
    const { text, files } = form.elements as unknown as Record<"text" | "files", HTMLInputElement>;
    chat.sendMessage({ text: text.value, files: files.files ?? undefined });
    form.reset();
  }

  return (
    <>
      {chat.messages.map(({ id, role, parts, metadata }) => (
        <article key={id} className={role}>
          {parts.map((part, index) => (
            <Part key={index} part={part} chat={chat} />
          ))}
          {metadata?.error && <p>This answer failed.</p>}
        </article>
      ))}
      {chat.error && <p role="alert">{chat.error.message}</p>}
      <form
        onSubmit={(event) => {
          event.preventDefault();
          if (!isBusy) send(event.currentTarget);
        }}
      >
        <input name="text" aria-label="Message" placeholder="Refund order A-1001" required />
        <input name="files" aria-label="Files" type="file" accept="image/*,.pdf" multiple />
        <button type="submit" disabled={isBusy}>
          Send
        </button>
        {isBusy && !hasWaitingCall && (
          <button type="button" onClick={chat.cancel}>
            Stop
          </button>
        )}
        {!isBusy && chat.messages.length > 0 && (
          <button type="button" onClick={() => chat.regenerate().then(chat.reload)}>
            Try again
          </button>
        )}
      </form>
    </>
  );
}

const WAITS: Partial<Record<Call["status"], string>> = {
  pending: "Waiting for a manager.",
  input_required: "Waiting for you.",
  deferred: "Under way.",
  unknown: "We are checking whether this went through.",
};

function Part({ part, chat }: { part: Message["parts"][number]; chat: Agent }) {
  if (part.type === "text") return <p>{part.text}</p>;
  if (part.type === "reasoning")
    return (
      <details>
        <summary>Reasoning</summary>
        {part.text}
      </details>
    );
  if (part.type === "file") return <p>📎 {part.filename ?? part.mediaType}</p>;
  if (isToolUIPart(part)) {
    if (getToolName(part) === "ask_user")
      return <p>{(part.input as { question: string }).question}</p>;
    return (
      <p className="call">
        {getToolName(part)} {JSON.stringify(part.input)}
      </p>
    );
  }
  if (part.type !== "data-call") return null;

  const { callId, status, approver, request } = part.data;
  /** A message with no text sends the page's decisions. */
  const send = async (deciding: unknown) => {
    await deciding;
    await chat.sendMessage();
  };
  if (approver) {
    const decide = (approved: boolean) =>
      send(chat.addToolApprovalResponse({ id: callId, approved }));
    return (
      <p className="call">
        <button type="button" onClick={() => decide(true)}>
          Confirm
        </button>
        <button type="button" onClick={() => decide(false)}>
          Refuse
        </button>
      </p>
    );
  }
  if (request?.type === "connect") {
    return (
      <a href={request.url} target="_blank" rel="noreferrer">
        Connect {request.connection}
      </a>
    );
  }
  // Any other answer is typed as the next message.
  const answer = (output: string) =>
    send(chat.addToolOutput({ tool: "ask_user", toolCallId: callId, output }));
  const choices = request?.choices?.map((choice) => (
    <button key={choice} type="button" onClick={() => answer(choice)}>
      {choice}
    </button>
  ));
  return WAITS[status] && <p className="call">{choices ?? WAITS[status]}</p>;
}

createRoot(document.querySelector("main") as HTMLElement).render(<Chat />);
