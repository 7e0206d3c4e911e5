import type { ComponentChildren, VNode } from "preact";
import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import { useAction } from "../store/actions.ts";
import { Button } from "./controls.tsx";
import { Form, type Values } from "./form.tsx";
import { Problem } from "./states.tsx";

interface Props {
  verb: string;
  question: string;
  fields?: ComponentChildren;
  onConfirm(values: Values): Promise<unknown>;
  children: ComponentChildren;
}

export function Dialog({ onClose, ...props }: Props & { onClose(): void }): VNode {
  const dialog = useRef<HTMLDialogElement>(null);
  const title = useId();
  const { busy, error, run, clear } = useAction();
  const close = () => dialog.current?.close();
  useLayoutEffect(() => dialog.current?.showModal(), []);
  return (
    <dialog ref={dialog} aria-labelledby={title} onClose={onClose}>
      <Form onInput={clear} onSubmit={(values) => run(() => props.onConfirm(values).then(close))}>
        <h2 id={title}>{props.question}</h2>
        <p class="muted">{props.children}</p>
        {props.fields}
        <Problem error={error} />
        <div class="row end">
          <Button onClick={close}>Go back</Button>
          <Button kind="danger" busy={busy}>
            {props.verb}
          </Button>
        </div>
      </Form>
    </dialog>
  );
}

/** A button that asks before it does something that cannot be undone. */
export function Confirm(props: Props): VNode {
  const [isOpen, setIsOpen] = useState(false);
  return (
    <>
      <Button onClick={() => setIsOpen(true)}>{props.verb}</Button>
      {isOpen && <Dialog {...props} onClose={() => setIsOpen(false)} />}
    </>
  );
}
