import type { ComponentChildren, VNode } from "preact";
import { Icon, type IconName } from "./icon.tsx";

interface Props {
  kind?: "primary" | "danger";
  icon?: IconName;
  /** For a button that sends a request. It is never disabled, as it would lose the keyboard's focus. */
  busy?: boolean;
  /** Without one, the button submits its form. */
  onClick?(): void;
  children: ComponentChildren;
}

export function Button({ kind, icon, busy, onClick, children }: Props): VNode {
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

export function More({ onClick }: { onClick: (() => void) | undefined }): VNode | null {
  if (!onClick) return null;
  return (
    <button type="button" class="more" onClick={onClick}>
      Show more
    </button>
  );
}
