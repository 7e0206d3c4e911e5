// The JSON that the HTTP API speaks. Types only, so the client can share them with the Worker.

export type Json = string | number | boolean | null | Json[] | JsonObject;
export type JsonObject = { [key: string]: Json };
export type JsonSchema = Record<string, unknown>;

export type Effect = "read" | "idempotent" | "write";

export interface Failure {
  code: string;
  message: string;
}

export type CallStatus = "pending" | "running" | "ok" | "error" | "unknown";

export interface Call<Output = unknown> {
  callId: string;
  tool: string;
  status: CallStatus;
  output?: Output;
  /** `content`: the output is `{ content: [blocks], metadata? }`, made by `content()`. */
  outputType?: "content" | "input_required";
  /** The change completed, but its output was invalid, too large or withheld. */
  outputError?: Failure;
  /** Why the call is `error` or `unknown`. */
  error?: Failure;
  sessionId?: string;
  runId?: string;
  traceId: string;
}

export interface Decision {
  action: "approve" | "reject" | "resolve";
  by: string;
  at: string;
  reason?: string;
  /** What was asked for, when the approver edited it. The call's `input` is the edit. */
  originalInput?: unknown;
}

/** A report on a call that had no answer. Only the first one settles the call. */
export interface Evidence {
  source: "late_result" | "reconcile" | "resolve";
  status: "ok" | "error";
  at: string;
}

/** A call as read from `calls`. Times are ISO 8601. */
export interface CallDetail extends Call {
  input: unknown;
  owner: string;
  createdAt: string;
  expiresAt?: string;
  /** The latest of `decisions`. */
  decision?: Decision;
  decisions?: Decision[];
  evidence?: Evidence[];
}

export interface Resolution {
  status: "ok" | "error";
  output?: unknown;
  error?: string | { code?: string; message: string };
}

export interface Progress {
  progress: number;
  total?: number;
  message?: string;
}

export type TextPart = { type: "text"; text: string };
export type ImagePart =
  { type: "image"; mimeType: string; data: string } | { type: "image"; url: string };
export type Part = TextPart | ImagePart;

export interface ToolCall {
  callId: string;
  /** The name that the model used: `orders_refund`. */
  name: string;
  input: unknown;
}

export interface UserMessage {
  role: "user";
  content: string | Part[];
}

export interface AssistantMessage {
  role: "assistant";
  content: string;
  toolCalls?: ToolCall[];
}

export interface ToolMessage {
  role: "tool";
  callId: string;
  name: string;
  /** The result as the model saw it. `GET calls/{callId}` has the whole output. */
  content: string | Part[];
  isError: boolean;
}

export type Message = UserMessage | AssistantMessage | ToolMessage;
export type TranscriptMessage = Message & { runId: string };

export interface Usage {
  /** All input tokens, cached ones included. */
  inputTokens: number;
  outputTokens: number;
  cachedTokens: number;
}

export type RunStatus = "running" | "waiting" | "completed" | "failed" | "cancelled";

export interface RunRequest {
  agent: string;
  input: string | Part[];
  runId?: string;
  instructions?: string;
  context?: Json;
  meta?: JsonObject;
  maxTurns?: number;
  mode?: "wait" | "stream" | "background";
}

export interface Run<Output = unknown> {
  sessionId: string;
  runId: string;
  traceId: string;
  agent: string;
  status: RunStatus;
  /** The latest thing that the model said. */
  text: string;
  output?: Output;
  usage: Usage;
  waitingOn: string[];
  error?: Failure;
  createdAt: string;
}

/**
 * One SSE event: `event:` is its `type`, `data:` is all of it, and `id:` counts up from 1.
 * A stream closes once the run has ended or waits, and its last event is then a `run`.
 */
export type RunEvent =
  /** The run started, began to wait, or ended. */
  | { type: "run"; run: Run }
  /** More of the assistant message being written. */
  | { type: "text"; delta: string }
  /** The model started its message again: drop the `text` since the last `message`. */
  | { type: "reset" }
  /** The finished assistant message. Its calls are `running` until a `call` says otherwise. */
  | { type: "message"; message: AssistantMessage }
  /** A call changed status. An output too large to show a model whole is left out. */
  | { type: "call"; call: Call };

export interface Session {
  sessionId: string;
  owner: string;
  createdAt: string;
  updatedAt: string;
  /** Of the latest run. A session that has only direct calls has none of these. */
  agent?: string;
  runId?: string;
  status?: RunStatus;
  preview?: string;
}

/** A page of a list. Pass `nextCursor` as `?cursor=`; `?limit=` sets the size. */
export type Page<Name extends string, Item> = Record<Name, Item[]> & { nextCursor?: string };

/** A step of a run, from `GET sessions/{id}/runs/{runId}/trace`: `{ traceId, spans }`. */
export interface Span {
  spanId: string;
  parentSpanId?: string;
  name: string;
  kind: "run" | "model" | "tool";
  /** Milliseconds since the epoch. A span that is still open has no `end`. */
  start: number;
  end?: number;
  status: "ok" | "error" | "open";
  /** OpenTelemetry's GenAI names, such as `gen_ai.tool.call.id`. */
  attributes: Record<string, string | number>;
}

export interface ToolInfo {
  name: string;
  description: string;
  /** The name toward MCP clients and models. */
  alias: string;
  effect: Effect;
  approval: "never" | "sometimes" | "always";
  parameters: JsonSchema;
  /** A JSON Schema; for an output that is explained in prose, one with only a `description`. */
  returns: JsonSchema;
}

export interface ToolList {
  description: string;
  tools: Record<string, ToolInfo>;
}

export interface AgentInfo {
  name: string;
  description?: string;
  tools: string[];
  output?: JsonSchema;
}

/** `GET me`: who the key belongs to. */
export interface Me {
  id: string;
  grants: readonly string[];
}
