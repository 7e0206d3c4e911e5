import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { Icon, type IconName } from "./icon.tsx";

interface Props {
  text: string;
  /** What is copied, for the button's name: `call ID`. */
  what: string;
  icon?: IconName;
}

export function Copy({ text, what, icon = "copy" }: Props): VNode {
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
