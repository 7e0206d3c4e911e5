import type { ComponentChildren, Ref, RefObject, TargetedKeyboardEvent, VNode } from "preact";
import { useId, useLayoutEffect, useRef } from "preact/hooks";
import { messageOf } from "../../../errors.ts";
import { formatJson } from "../format.ts";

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
  event.currentTarget.form?.requestSubmit();
}

/** Focuses an element that appears because the user asked for it. */
export function useFocus<T extends HTMLElement>(wanted = true): RefObject<T | null> {
  const ref = useRef<T>(null);
  useLayoutEffect(() => {
    if (wanted) ref.current?.focus();
  }, []);
  return ref;
}

interface JsonInputProps {
  id?: string;
  initial?: unknown;
  required?: boolean;
  focus?: boolean;
  "aria-label"?: string;
  "aria-describedby"?: string;
  /** Empty text is `undefined`. Text that is not JSON is not reported: it blocks the form. */
  onChange(value: unknown): void;
}

export function JsonInput({ initial, onChange, focus = false, ...rest }: JsonInputProps): VNode {
  const text = useRef(initial === undefined ? "" : formatJson(initial));
  function read(area: HTMLTextAreaElement): void {
    text.current = area.value;
    try {
      onChange(area.value.trim() ? JSON.parse(area.value.trim()) : undefined);
      area.setCustomValidity("");
    } catch (error) {
      area.setCustomValidity(`This is not JSON: ${messageOf(error)}`);
    }
  }
  return (
    <textarea
      {...rest}
      ref={useFocus<HTMLTextAreaElement>(focus)}
      class="json-input"
      placeholder="JSON"
      spellcheck={false}
      autocapitalize="off"
      value={text.current}
      onInput={(event) => read(event.currentTarget)}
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
