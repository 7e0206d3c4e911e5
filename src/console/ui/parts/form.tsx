import type { ComponentChildren, Ref, RefObject, TargetedKeyboardEvent, VNode } from "preact";
import { useId, useLayoutEffect, useRef } from "preact/hooks";
import { messageOf } from "../../../api/errors.ts";
import { formatJson, parseJson } from "../text.ts";

export type TextBox = HTMLInputElement | HTMLTextAreaElement;

interface FormProps {
  class?: string;
  formRef?: Ref<HTMLFormElement>;
  onSubmit(): void;
  children: ComponentChildren;
}

export function Form(props: FormProps): VNode {
  return (
    <form
      ref={props.formRef}
      class={props.class ?? "stack"}
      // The Enter that opened this form, or submitted it, may still be held down.
      onKeyDown={(event) => event.key === "Enter" && event.repeat && event.preventDefault()}
      onSubmit={(event) => {
        event.preventDefault();
        props.onSubmit();
      }}
    >
      {props.children}
    </form>
  );
}

/** Enter submits, and Shift+Enter starts a new line. */
export function submitOnEnter(event: TargetedKeyboardEvent<HTMLTextAreaElement>): void {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  if (!event.repeat) event.currentTarget.form?.requestSubmit();
}

/** Focuses an element that appears because the user asked for it. */
export function useFocus<T extends HTMLElement>(wanted = true): RefObject<T | null> {
  const ref = useRef<T>(null);
  useLayoutEffect(() => {
    if (wanted) ref.current?.focus();
  }, []);
  return ref;
}

/** Props for a box of parsed text. Empty is `undefined`. Text that does not parse blocks the form. */
export function useParsed(
  initial: unknown,
  parse: (text: string) => unknown,
  onChange: (value: unknown) => void,
): { value: string; onInput(event: { currentTarget: TextBox }): void } {
  const text = useRef(initial === undefined ? "" : formatJson(initial));
  return {
    value: text.current,
    onInput({ currentTarget: box }) {
      text.current = box.value;
      try {
        onChange(box.value.trim() ? parse(box.value.trim()) : undefined);
        box.setCustomValidity("");
      } catch (error) {
        box.setCustomValidity(messageOf(error));
      }
    },
  };
}

interface JsonInputProps {
  id?: string;
  initial?: unknown;
  required?: boolean;
  focus?: boolean;
  "aria-label"?: string;
  "aria-describedby"?: string;
  onChange(value: unknown): void;
}

export function JsonInput({ initial, onChange, focus = false, ...rest }: JsonInputProps): VNode {
  return (
    <textarea
      {...rest}
      ref={useFocus<HTMLTextAreaElement>(focus)}
      class="json-input"
      placeholder="JSON"
      spellcheck={false}
      autocapitalize="off"
      {...useParsed(initial, parseJson, onChange)}
    />
  );
}

/** One labelled line of text, focused as it appears. */
export function TextField(props: {
  label: string;
  value: string;
  onChange(text: string): void;
}): VNode {
  const id = useId();
  return (
    <div class="field">
      <label for={id}>{props.label}</label>
      <input
        id={id}
        ref={useFocus<HTMLInputElement>()}
        value={props.value}
        onInput={(event) => props.onChange(event.currentTarget.value)}
      />
    </div>
  );
}
