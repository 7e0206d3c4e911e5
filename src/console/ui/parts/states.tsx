import type { ComponentChildren, VNode } from "preact";
import { messageOf } from "../../../api/errors.ts";
import type { Loaded } from "../hooks/use-load.ts";
import { Icon, type IconName } from "./icon.tsx";

type Children = { children: ComponentChildren };

export function Empty(props: { icon: IconName; title: string } & Children): VNode {
  return (
    <div class="empty">
      <Icon name={props.icon} />
      <h2>{props.title}</h2>
      <p>{props.children}</p>
    </div>
  );
}

export function Loading({ children = "Loading…" }: Partial<Children>): VNode {
  return (
    <p class="loading" role="status">
      {children}
    </p>
  );
}

export function Notice(props: { tone: "bad" | "odd" | "warn" | "plain" } & Children): VNode {
  return (
    <div class={`notice ${props.tone}`} role={props.tone === "bad" ? "alert" : "status"}>
      <Icon name="alert" />
      <div>{props.children}</div>
    </div>
  );
}

export function Problem({ error, retry }: { error: unknown; retry?(): void }): VNode | null {
  if (error === undefined) return null;
  return (
    <Notice tone="bad">
      {messageOf(error)}{" "}
      {retry && (
        <button type="button" class="text-button" onClick={retry}>
          Try again
        </button>
      )}
    </Notice>
  );
}

/** Shows `children` once there is a value, and the wait or the failure until then. */
export function Await<T>(props: {
  loaded: Loaded<T>;
  children(value: T): ComponentChildren;
}): VNode {
  const { value, error, reload } = props.loaded;
  return (
    <>
      <Problem error={error} retry={reload} />
      {value !== undefined ? props.children(value) : error === undefined && <Loading />}
    </>
  );
}
