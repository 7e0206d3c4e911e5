import type { VNode } from "preact";
import { useRef, useState } from "preact/hooks";
import { type Run, type SessionClient, ToolpostError } from "../../../client/index.ts";
import { useConsole } from "../context.ts";
import { useAction } from "../hooks.ts";
import { Button } from "../parts/controls.tsx";
import { Form, submitOnEnter, useFocus } from "../parts/form.tsx";
import { Problem } from "../parts/states.tsx";

interface Props {
  session: SessionClient;
  agent: string;
  /** The run that keeps the session busy. */
  live?: Run;
  onStarted(run: Run, input: string): void;
  onCancelled?(): void;
}

export function Composer({ session, agent, live, onStarted, onCancelled }: Props): VNode {
  const { inbox } = useConsole();
  const [input, setInput] = useState("");
  const { busy, error, run } = useAction();
  const box = useFocus<HTMLTextAreaElement>();
  // A message whose request got no answer may have arrived. Sent again, it is the same run.
  const unanswered = useRef<{ input: string; retryWith: ToolpostError["retryWith"] } | undefined>(
    undefined,
  );

  async function send(): Promise<void> {
    const again = unanswered.current?.input === input ? unanswered.current.retryWith : undefined;
    try {
      const started = await session.start({ agent, input, ...again });
      unanswered.current = undefined;
      setInput((typed) => (typed.startsWith(input) ? typed.slice(input.length) : typed));
      box.current?.focus();
      onStarted(started, input);
    } catch (error) {
      if (error instanceof ToolpostError)
        unanswered.current = { input, retryWith: error.retryWith };
      throw error;
    }
  }

  return (
    <div class="composer">
      <Problem error={error} />
      <Form class="" onSubmit={() => live || !input.trim() || run(send)}>
        <textarea
          ref={box}
          rows={1}
          aria-label="Message"
          placeholder={live?.status === "waiting" ? "Waiting for a call…" : `Message ${agent}`}
          value={input}
          onInput={(event) => setInput(event.currentTarget.value)}
          onKeyDown={submitOnEnter}
        />
        {live ? (
          <Button
            key="cancel"
            icon="stop"
            busy={busy}
            onClick={() =>
              run(() => session.cancel(live.runId).then(inbox.notice).then(onCancelled))
            }
          >
            Cancel
          </Button>
        ) : (
          <Button key="send" kind="primary" icon="send" busy={busy}>
            Send
          </Button>
        )}
      </Form>
    </div>
  );
}
