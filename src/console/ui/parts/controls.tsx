import type { ComponentChildren, VNode } from "preact";
import { useId, useState } from "preact/hooks";
import { Icon, type IconName } from "./icon.tsx";

interface ButtonProps {
  kind?: "primary" | "danger";
  icon?: IconName;
  /** For a button that sends a request. It is never disabled, as it would lose the keyboard's focus. */
  busy?: boolean;
  /** Without one, the button submits its form. */
  onClick?(): void;
  children: ComponentChildren;
}

export function Button({ kind, icon, busy, onClick, children }: ButtonProps): VNode {
  return (
    <button
      type={onClick ? "button" : "submit"}
      class={`button ${kind ?? ""}`}
      aria-disabled={busy}
      // The first click of a double click may put another action's button under the second.
      onClick={(event) =>
        busy !== undefined && event.detail > 1 ? event.preventDefault() : onClick?.()
      }
    >
      {icon && !busy && <Icon name={icon} />}
      {children}
    </button>
  );
}

export function IconButton(props: { icon: IconName; label: string; onClick(): void }): VNode {
  const { icon, label, onClick } = props;
  return (
    <button type="button" class="icon-button" aria-label={label} title={label} onClick={onClick}>
      <Icon name={icon} />
    </button>
  );
}

export function TextButton(props: { onClick(): void; children: ComponentChildren }): VNode {
  return <button type="button" class="text-button" {...props} />;
}

export function More({ onClick }: { onClick: (() => void) | undefined }): VNode | null {
  if (!onClick) return null;
  return (
    <button type="button" class="more" onClick={onClick}>
      Show more
    </button>
  );
}

interface ChoiceProps<T> {
  label: string;
  options: readonly T[];
  value: T;
  look?: "tabs" | "segments";
  onChange(value: NoInfer<T>): void;
}

/** Radio buttons that look like tabs or segments, so the arrow keys work as they should. */
export function Choice<T extends string>(props: ChoiceProps<T>): VNode {
  const name = useId();
  // A choice that the parent turns down must be undone in the DOM too.
  const [, redraw] = useState({});
  return (
    <div class={props.look ?? "segments"} role="radiogroup" aria-label={props.label}>
      {props.options.map((option) => (
        <label key={option}>
          <input
            type="radio"
            class="cover"
            name={name}
            checked={option === props.value}
            onChange={() => {
              props.onChange(option);
              redraw({});
            }}
          />
          {option}
        </label>
      ))}
    </div>
  );
}

interface CopyProps {
  text: string;
  /** What is copied, for the button's name: `call ID`. */
  what: string;
  icon?: IconName;
}

export function Copy({ text, what, icon = "copy" }: CopyProps): VNode {
  const [outcome, setOutcome] = useState<"check" | "alert">();
  async function copy(): Promise<void> {
    try {
      await navigator.clipboard.writeText(text);
      setOutcome("check");
    } catch {
      setOutcome("alert");
    }
    setTimeout(() => setOutcome(undefined), 2000);
  }
  const said = outcome && { check: "Copied", alert: "The browser refused to copy" }[outcome];
  const label = `Copy ${what}`;
  return (
    <button
      type="button"
      class="icon-button"
      aria-label={label}
      title={said ?? label}
      onClick={copy}
    >
      <Icon name={outcome ?? icon} />
      <span class="unseen" aria-live="polite">
        {said}
      </span>
    </button>
  );
}

export function Id({ value, what, href }: { value: string; what: string; href?: string }): VNode {
  return (
    <span class="id">
      <code title={value}>{href ? <a href={href}>{value}</a> : value}</code>
      <Copy text={value} what={what} />
    </span>
  );
}

export function CopyLink({ hash }: { hash: string }): VNode {
  return <Copy text={new URL(hash, location.href).href} what="link" icon="link" />;
}
