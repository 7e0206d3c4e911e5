import type { ComponentChildren, VNode } from "preact";
import { messageOf } from "../../../api/errors.ts";
import type { CallStatus, Effect, RunStatus } from "../../../api/types.ts";
import type { Loaded } from "../hooks.ts";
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

type Value = CallStatus | RunStatus | Effect;

const TONES: Record<Value, string> = {
  ok: "good",
  completed: "good",
  queued: "info",
  running: "info",
  pending: "warn",
  input_required: "warn",
  deferred: "info",
  waiting: "warn",
  unknown: "odd",
  error: "bad",
  failed: "bad",
  cancelled: "plain",
  read: "plain",
  idempotent: "info",
  write: "warn",
};

/** A status or an effect, in the API's own word. */
export function Badge({ value }: { value: Value }): VNode {
  return <span class={`badge ${TONES[value]}`}>{value}</span>;
}

const UNITS = [
  ["day", 86_400_000],
  ["hour", 3_600_000],
  ["minute", 60_000],
] as const;

const relative = new Intl.RelativeTimeFormat("en");

export function Time({ at }: { at: string }): VNode {
  const ahead = Date.parse(at) - Date.now();
  const unit = UNITS.find(([, ms]) => Math.abs(ahead) >= ms);
  return (
    <time dateTime={at} title={new Date(at).toLocaleString()}>
      {unit ? relative.format(Math.round(ahead / unit[1]), unit[0]) : "just now"}
    </time>
  );
}
