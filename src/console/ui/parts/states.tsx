import type { ComponentChildren, VNode } from "preact";
import { UNFINISHED } from "../../../api/errors.ts";
import type { CallStatus, Effect, Failure, RunStatus } from "../../../api/types.ts";
import { inPlainWords } from "../store/failures.ts";
import type { Loaded } from "../store/reads.ts";
import { TextButton } from "./controls.tsx";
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
      {inPlainWords(error)} {retry && <TextButton onClick={retry}>Try again</TextButton>}
    </Notice>
  );
}

/** Shows `children` once there is a value, and the wait or the failure until then. */
export function Await<T>(props: {
  loaded: Loaded<T>;
  children(value: T): ComponentChildren;
}): VNode {
  const { value, error } = props.loaded;
  return (
    <>
      <Problem error={error} />
      {value !== undefined ? props.children(value) : error === undefined && <Loading />}
    </>
  );
}

/** Calls that end with these codes were stopped before they ran. No tool failed. */
const STOPPED = ["rejected", "cancelled", "expired"] as const;

type Value = CallStatus | RunStatus | Effect | (typeof STOPPED)[number] | typeof UNFINISHED;

export function howStopped(code: unknown): Value | undefined {
  return STOPPED.find((stopped) => stopped === code);
}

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
  unfinished: "bad",
  cancelled: "plain",
  rejected: "plain",
  expired: "plain",
  read: "plain",
  idempotent: "info",
  write: "warn",
};

/** A status or an effect, in the API's own words. */
export function Badge({ value }: { value: Value }): VNode {
  return <span class={`badge ${TONES[value]}`}>{value.replace("_", " ")}</span>;
}

export function CallBadge({
  call,
}: {
  call: { status: CallStatus; error?: Partial<Failure>; outputError?: Failure };
}): VNode {
  const { status, error, outputError = error } = call;
  if (status === "ok" && outputError?.code === UNFINISHED) return <Badge value={UNFINISHED} />;
  const stopped = status === "error" && !error?.source && howStopped(error?.code);
  return <Badge value={stopped || status} />;
}

const SHORT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const LONG = new Intl.DateTimeFormat(undefined, { dateStyle: "full", timeStyle: "long" });

export function Time({ at }: { at: string }): VNode {
  return (
    <time dateTime={at} title={LONG.format(new Date(at))}>
      {SHORT.format(new Date(at))}
    </time>
  );
}
