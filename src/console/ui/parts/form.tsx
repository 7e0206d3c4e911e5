import type { ComponentChildren, Ref, RefObject, TargetedKeyboardEvent, VNode } from "preact";
import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import { messageOf } from "../../../api/errors.ts";
import { isObject } from "../../../util/json.ts";
import { useAction } from "../store/actions.ts";
import { formatJson, parseJson } from "../text.ts";
import { Button } from "./controls.tsx";
import { Problem } from "./states.tsx";

export type TextBox = HTMLInputElement | HTMLTextAreaElement;

/** What a form's named fields hold, trimmed. An empty one is `undefined`. */
export type Values = Record<string, string | undefined>;

interface FormProps {
  class?: string;
  formRef?: Ref<HTMLFormElement>;
  /** Enter in a field does not submit it, unless Ctrl or ⌘ is held. */
  deliberate?: boolean;
  onInput?(): void;
  onSubmit(values: Values): void;
  children: ComponentChildren;
}

export function Form(props: FormProps): VNode {
  function onKeyDown(event: TargetedKeyboardEvent<HTMLFormElement>): void {
    if (event.key !== "Enter") return;
    const isMeant = event.ctrlKey || event.metaKey;
    const isInField = (event.target as Element).matches("input, select");
    // The Enter that opened this form, or submitted it, may still be held down.
    if (event.repeat || (props.deliberate && (isMeant || isInField))) event.preventDefault();
    if (props.deliberate && isMeant && !event.repeat) event.currentTarget.requestSubmit();
  }
  return (
    <form
      ref={props.formRef}
      class={props.class ?? "stack"}
      onKeyDown={onKeyDown}
      onInput={props.onInput}
      onSubmit={(event) => {
        event.preventDefault();
        const entries = [...new FormData(event.currentTarget)];
        props.onSubmit(
          Object.fromEntries(entries.map(([name, text]) => [name, `${text}`.trim() || undefined])),
        );
      }}
    >
      {props.children}
    </form>
  );
}

/** A form that sends one request, and is emptied once that has worked. */
export function ActionForm(props: {
  verb: string;
  onSubmit(values: Values): Promise<unknown>;
  children: ComponentChildren;
}): VNode {
  const { busy, error, run, clear } = useAction();
  const form = useRef<HTMLFormElement>(null);
  const submit = (values: Values) => props.onSubmit(values).then(() => form.current?.reset());
  return (
    <Form
      deliberate
      formRef={form}
      onInput={clear}
      onSubmit={(values) => run(() => submit(values))}
    >
      {props.children}
      <Problem error={error} />
      <div>
        <Button kind="primary" busy={busy}>
          {props.verb}
        </Button>
      </div>
    </Form>
  );
}

/** Focuses an element that appears because the user asked for it. */
export function useFocus<T extends HTMLElement>(wanted = true): RefObject<T | null> {
  const ref = useRef<T>(null);
  useLayoutEffect(() => {
    if (wanted) ref.current?.focus();
  }, []);
  return ref;
}

interface FieldProps {
  label: string;
  name: string;
  hint?: string;
  /** Makes it a choice. An empty option stands for any. */
  options?: readonly string[];
  type?: "search" | "date" | "datetime-local";
  defaultValue?: string;
  placeholder?: string;
  pattern?: string;
  required?: boolean;
  focus?: boolean;
}

/** One labelled line of text, or a choice. Its form reads it by `name`. */
export function Field({ label, hint, options, focus = false, ...rest }: FieldProps): VNode {
  const id = useId();
  const ref = useFocus<HTMLInputElement>(focus);
  return (
    <div class="field">
      <label for={id}>{label}</label>
      {options ? (
        <select id={id} name={rest.name}>
          {options.map((option) => (
            <option
              key={option}
              value={option}
              {...{ defaultSelected: option === rest.defaultValue }}
            >
              {option || "Any"}
            </option>
          ))}
        </select>
      ) : (
        <input
          id={id}
          ref={ref}
          autocomplete="off"
          aria-describedby={hint && `${id}-hint`}
          {...rest}
          type={rest.type as "text"}
        />
      )}
      {hint && (
        <p class="hint" id={`${id}-hint`}>
          {hint}
        </p>
      )}
    </div>
  );
}

const TYPED = "\0typed";

/** Stands in a value for text that is not one yet, so that the text is kept as it was typed. */
export function unfinished(text: string): unknown {
  return { [TYPED]: text };
}

export function unfinishedText(value: unknown): string | undefined {
  return isObject(value) ? (value[TYPED] as string | undefined) : undefined;
}

/** Props for a box of parsed text. Empty is `undefined`. Text that does not parse blocks the form. */
export function useParsed<Box extends TextBox>(
  initial: unknown,
  parse: (text: string) => unknown,
  onChange: (value: unknown) => void,
  focus = false,
): { ref: Ref<Box>; value: string; onInput(event: { currentTarget: Box }): void } {
  const [text, setText] = useState(
    () => unfinishedText(initial) ?? (initial === undefined ? "" : formatJson(initial)),
  );
  const ref = useFocus<Box>(focus);
  function read(typed: string): unknown {
    try {
      ref.current?.setCustomValidity("");
      // To the browser, a space is enough for a required box.
      const isEmpty = ref.current?.required ? !typed : !typed.trim();
      return isEmpty ? undefined : parse(typed.trim());
    } catch (error) {
      ref.current?.setCustomValidity(messageOf(error));
      return unfinished(typed);
    }
  }
  useLayoutEffect(() => void read(text), []);
  return {
    ref,
    value: text,
    onInput({ currentTarget: { value } }) {
      setText(value);
      onChange(read(value));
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

export function JsonInput({ initial, onChange, focus, ...rest }: JsonInputProps): VNode {
  return (
    <textarea
      {...rest}
      class="json-input"
      placeholder="JSON"
      spellcheck={false}
      autocapitalize="off"
      {...useParsed<HTMLTextAreaElement>(initial, parseJson, onChange, focus)}
    />
  );
}
