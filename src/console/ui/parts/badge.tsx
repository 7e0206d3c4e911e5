import type { VNode } from "preact";
import type { CallStatus, Effect, RunStatus } from "../../../api/types.ts";

type Value = CallStatus | RunStatus | Effect;

const TONES: Record<Value, string> = {
  ok: "good",
  completed: "good",
  running: "info",
  pending: "warn",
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
