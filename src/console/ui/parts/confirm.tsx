import type { ComponentChildren, VNode } from "preact";
import { useId, useRef } from "preact/hooks";
import { useAction } from "../hooks.ts";
import { Button } from "./controls.tsx";
import { Problem } from "./states.tsx";

interface ConfirmProps {
  verb: string;
  question: string;
  onConfirm(): Promise<void>;
  children: ComponentChildren;
}

/** A button that asks before it does something that cannot be undone. */
export function Confirm({ verb, question, onConfirm, children }: ConfirmProps): VNode {
  const dialog = useRef<HTMLDialogElement>(null);
  const title = useId();
  const action = useAction();
  const close = () => dialog.current?.close();
  return (
    <>
      <Button onClick={() => dialog.current?.showModal()}>{verb}</Button>
      <dialog ref={dialog} aria-labelledby={title}>
        <div class="stack">
          <h2 id={title}>{question}</h2>
          <p class="muted">{children}</p>
          <Problem error={action.error} />
          <div class="row end">
            <Button onClick={close}>Keep it</Button>
            <Button
              kind="danger"
              busy={action.busy}
              onClick={() => action.run(() => onConfirm().then(close))}
            >
              {verb}
            </Button>
          </div>
        </div>
      </dialog>
    </>
  );
}
