import type { Signal } from "@preact/signals";
import type { TargetedKeyboardEvent, VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import type { Part } from "../../../client/index.ts";
import { randomId } from "../../../client/transport.ts";
import { Said } from "../calls/output.tsx";
import { Button, IconButton, TextButton } from "../parts/controls.tsx";
import { Form, useFocus } from "../parts/form.tsx";
import { Problem } from "../parts/states.tsx";
import type { LiveSession } from "../sessions/reads.ts";
import { useAction } from "../store/actions.ts";
import { useDraft } from "../store/drafts.ts";
import { reread } from "../store/reads.ts";

interface Draft {
  text: string;
  /** A request that has had no answer. Sent again with this `runId`, it adds nothing twice. */
  sent?: { text: string; sessionId: string; runId: string };
  /** Messages that joined a run at work, and enter its transcript when the model next looks. */
  steered?: { text: string; messageId: string; runId: string }[];
}

/** Without an ID, the draft of a chat that has not begun. */
export function useChatDraft(sessionId?: string): Signal<Draft> {
  return useDraft<Draft>(`chat ${sessionId ?? ""}`, { text: "" });
}

/** Enter submits, and Shift+Enter starts a new line. */
function submitOnEnter(event: TargetedKeyboardEvent<HTMLTextAreaElement>): void {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  if (!event.repeat) event.currentTarget.form?.requestSubmit();
}

async function partOf(file: File): Promise<Part> {
  const { name: filename, type: mimeType } = file;
  if (mimeType !== "application/pdf" && !mimeType.startsWith("image/")) {
    throw new Error(`${filename} is neither an image nor a PDF.`);
  }
  const url = await new Promise<string>((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result as string);
    reader.onerror = () => reject(new Error(`${filename} could not be read.`));
    reader.readAsDataURL(file);
  });
  const data = url.slice(url.indexOf(",") + 1);
  return mimeType === "application/pdf"
    ? { type: "file", mimeType, filename, data }
    : { type: "image", mimeType, data };
}

/** What was sent and is not in the transcript yet. */
function Waiting({
  session,
  steered = [],
}: { session: LiveSession } & Pick<Draft, "steered">): VNode {
  const { error, run } = useAction();
  const { active, runs, client } = session;
  const queued = runs.value?.filter(({ status }) => status === "queued").reverse();
  return (
    <>
      {steered
        .filter(({ runId }) => runId === active?.runId)
        .map(({ messageId, text }) => (
          <p key={messageId} class="upcoming hint">
            <b>Sent, not read yet:</b> <span>{text}</span>
          </p>
        ))}
      {queued?.map(({ runId, agent, input = "A large message" }) => (
        <div key={runId} class="upcoming hint">
          <b>Queued for {agent}:</b>
          <span>
            <Said content={input} />
          </span>
          <TextButton onClick={() => run(() => client.cancel(runId))}>Remove</TextButton>
        </div>
      ))}
      {!!queued?.length && <Problem error={error} />}
    </>
  );
}

export function Composer(props: { session: LiveSession; agent: string; onBegun?(): void }): VNode {
  const { session, agent } = props;
  const { client, active } = session;
  const draft = useChatDraft(props.onBegun ? undefined : client.id);
  const change = (changes: Partial<Draft>) => (draft.value = { ...draft.value, ...changes });
  const [files, setFiles] = useState<File[]>([]);
  const sending = useAction();
  const stopping = useAction();
  const box = useFocus<HTMLTextAreaElement>();
  const picker = useRef<HTMLInputElement>(null);
  const { text, sent, steered = [] } = draft.value;
  const arrived = new Set(
    session.messages.value?.map((one) => ("messageId" in one && one.messageId) || one.runId),
  );

  function attach(chosen: File[]): void {
    setFiles(chosen);
    change({ sent: undefined });
    sending.clear();
  }

  /** Whatever has been typed since stays in the box. */
  function delivered(): void {
    const { text, sent } = draft.value;
    if (!sent) return;
    change({ text: text.startsWith(sent.text) ? text.slice(sent.text.length) : text });
    attach([]);
  }
  // The session's events may tell of a message whose own answer was lost.
  const hasArrived = sent !== undefined && arrived.has(sent.runId) && !sending.busy;
  useEffect(() => void (hasArrived && delivered()), [hasArrived]);

  async function send(ifBusy: "steer" | "queue"): Promise<void> {
    const runId = sent?.text === text ? sent.runId : randomId();
    const parts = await Promise.all(files.map(partOf));
    if (parts.length > 0 && text.trim()) parts.unshift({ type: "text", text });
    change({ sent: { text, sessionId: client.id, runId } });
    const run = await client.start({
      agent,
      input: parts.length > 0 ? parts : text,
      runId,
      ifBusy,
    });
    if (active?.status === "running" && run.runId !== runId) {
      change({ steered: [...unread, { text, messageId: runId, runId: run.runId }] });
    }
    delivered();
    box.current?.focus();
    reread(...session.key);
    props.onBegun?.();
  }

  const unread = steered.filter(({ messageId }) => !arrived.has(messageId));
  const isEmpty = !text.trim() && files.length === 0;
  const submit = (ifBusy: "steer" | "queue") => isEmpty || sending.run(() => send(ifBusy));
  return (
    <div class="composer">
      <Waiting session={session} steered={unread} />
      <Problem error={sending.error ?? (active && stopping.error)} />
      {files.map((file, index) => (
        <p key={index} class="upcoming hint">
          <span>{file.name}</span>
          <IconButton
            icon="close"
            label={`Remove ${file.name}`}
            onClick={() => attach(files.toSpliced(index, 1))}
          />
        </p>
      ))}
      <Form class="" onSubmit={() => submit("steer")}>
        <IconButton
          icon="attach"
          label="Attach images or PDFs"
          onClick={() => picker.current?.click()}
        />
        <input
          ref={picker}
          type="file"
          hidden
          multiple
          accept="image/*,application/pdf"
          onChange={({ currentTarget }) => {
            attach([...files, ...(currentTarget.files ?? [])]);
            currentTarget.value = "";
          }}
        />
        <textarea
          ref={box}
          rows={1}
          aria-label="Message"
          placeholder={`Message ${agent}`}
          value={text}
          onInput={({ currentTarget }) => {
            change({ text: currentTarget.value });
            sending.clear();
          }}
          onKeyDown={submitOnEnter}
        />
        {active && isEmpty ? (
          <Button
            key="cancel"
            icon="stop"
            busy={stopping.busy}
            onClick={() =>
              stopping.run(() => client.cancel(active.runId).then(() => box.current?.focus()))
            }
          >
            Cancel
          </Button>
        ) : (
          <Button key="send" kind="primary" icon="send" busy={sending.busy}>
            Send
          </Button>
        )}
      </Form>
      {active && !isEmpty && (
        <p class="hint">
          The agent reads this before its next step.{" "}
          <TextButton onClick={() => submit("queue")}>Queue it for afterwards</TextButton>
        </p>
      )}
    </div>
  );
}
