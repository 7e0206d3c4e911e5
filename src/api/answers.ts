// What the HTTP API answers with. Each export is the source of a type in `types.ts` and of the schema
// of that name in openapi.json. Only a request for that document evaluates this file.

import * as z from "zod";
import { CALL_STATUSES, CHANGING_LISTS, RUN_STATUSES } from "./filters.ts";
import { Part } from "./requests.ts";
import { WAITING_STATUSES } from "./waiting.ts";

const text = z.string();
const time = z.iso.datetime();
const jsonSchema = z.record(z.string(), z.unknown());
const nextCursor = text.optional();

export const Failure = z.object({
  code: text,
  message: text,
  /** The code is a tool's own, though Toolpost has one of that name. */
  source: z.literal("tool").optional(),
  /** The call that stands in the way, such as the one that this repeats. */
  callId: text.optional(),
});

// Calls

/** What a call that is `input_required` needs from its owner. */
export const InputRequest = z.union([
  z.object({ type: z.literal("question"), question: text, choices: z.array(text).optional() }),
  z.object({ type: z.literal("connect"), connection: text, url: text }),
]);

export const Progress = z.object({
  progress: z.number(),
  total: z.number().optional(),
  message: text.optional(),
});

export const Call = z.object({
  callId: text,
  tool: text,
  status: z.enum(CALL_STATUSES),
  output: z.unknown().optional(),
  /** `content`: the output is `{ content: [blocks], metadata? }`, made by `content()`. */
  outputType: z.enum(["content", "input_required"]).optional(),
  /** The change completed, but its output was invalid, too large or withheld. */
  outputError: Failure.optional(),
  /** The output is one page of several. `input` asks the same tool for the next. */
  nextPage: z.object({ url: text, input: z.record(text, z.unknown()).optional() }).optional(),
  /** Why the call is `error` or `unknown`. */
  error: Failure.optional(),
  /** The call is `pending` until its owner confirms it, and nobody else can. */
  approver: z.literal("owner").optional(),
  request: InputRequest.optional(),
  /** For an agent's tool: the run that does its work, in a session of the same owner. */
  child: z.object({ sessionId: text, runId: text }).optional(),
  /** The latest that an open call has reported, in a run or while it is `deferred`. */
  progress: Progress.optional(),
  sessionId: text.optional(),
  runId: text.optional(),
  traceId: text,
});

/** The answer to a callback. It says nothing else of the call, since its sender has no key. */
export const Receipt = z.object({ status: Call.shape.status });

/** A request that was not carried out. An ID names what stands in its way. */
export const Refusal = z.object({
  error: Failure.extend({
    /** For `already_made`: that call, with its output. */
    call: Call.optional(),
    runId: text.optional(),
    retryAfter: text.optional(),
    /** For `budget_exceeded`. */
    renewsAt: time.optional(),
    /** These two are there for OpenAI's clients, on their routes. */
    type: text.optional(),
    param: z.null().optional(),
  }),
});

export const Decision = z.object({
  action: z.enum(["approve", "reject", "resolve", "answer"]),
  by: text,
  at: time,
  reason: text.optional(),
  comment: text.optional(),
  /** What was asked for, when the approver edited it. The call's `input` is the edit. */
  originalInput: z.unknown().optional(),
});

export const Evidence = z.object({
  source: z.enum(["late_result", "reconcile", "resolve", "callback", "poll", "cancel", "agent"]),
  status: z.enum(["ok", "error"]),
  at: time,
});

export const CallDetail = Call.extend({
  input: z.unknown(),
  owner: text,
  /** The tenant that its owner had when it was made. */
  tenant: text.optional(),
  createdAt: time,
  /** When its status last changed. */
  updatedAt: time,
  expiresAt: time.optional(),
  /** The latest of `decisions`. */
  decision: Decision.optional(),
  decisions: z.array(Decision).optional(),
  /** Reports on a call that had no answer. Only the first one settles it. */
  evidence: z.array(Evidence).optional(),
});

export const CallPage = z.object({ calls: z.array(CallDetail), nextCursor });

const block = z.looseObject({ type: text });

/** The output of a tool that returns `content()`. */
export const Content = z.object({ content: z.array(block), metadata: z.unknown().optional() });

const rpc = z.object({ jsonrpc: z.literal("2.0"), id: z.union([text, z.number(), z.null()]) });
const rpcResponse = z.union([
  rpc.extend({ result: z.unknown(), nextPage: Call.shape.nextPage }),
  rpc.extend({
    error: z.object({ code: z.int(), message: text, data: z.union([Call, Refusal]).optional() }),
  }),
]);

export const JsonRpcAnswer = z.union([rpcResponse, z.array(rpcResponse)]);

// Runs and sessions

export const ToolCall = z.object({
  callId: text,
  /** The name that the model used: `orders_refund`. */
  name: text,
  input: z.unknown(),
});

const content = z.union([text, z.array(Part)]);

export const UserMessage = z.object({ role: z.literal("user"), content });

export const AssistantMessage = z.object({
  role: z.literal("assistant"),
  content: text,
  toolCalls: z.array(ToolCall).optional(),
});

export const ToolMessage = z.object({
  role: z.literal("tool"),
  callId: text,
  name: text,
  /** The result as the model saw it. `GET calls/{callId}` has the whole output. */
  content,
  isError: z.boolean(),
});

export const RunStatus = z.enum(RUN_STATUSES);

const inTranscript = {
  createdAt: time,
  runId: text,
  /** How its run stands, or ended. */
  runStatus: RunStatus,
  runError: Failure.optional(),
  /** It came before a reset, or its run was retracted, so no later run sees it. */
  hidden: z.literal(true).optional(),
};

export const TranscriptMessage = z.union([
  UserMessage.extend({
    ...inTranscript,
    /** For a message that was steered into its run: the `runId` that it was sent with. */
    messageId: text.optional(),
    /** Toolpost wrote it: a correction, or the outcome of the call `callId`, which had waited. */
    automatic: z.literal(true).optional(),
    callId: text.optional(),
  }),
  AssistantMessage.extend({
    ...inTranscript,
    /** If an approver edited a call, its `input` is what ran, and `originalInput` the model's. */
    toolCalls: z.array(ToolCall.extend({ originalInput: z.unknown().optional() })).optional(),
  }),
  ToolMessage.extend({
    ...inTranscript,
    /** This is no result: the model was told that the call had this status. */
    waiting: z.enum(WAITING_STATUSES).optional(),
  }),
]);

export const MessagePage = z.object({ messages: z.array(TranscriptMessage), nextCursor });

export const Usage = z.object({
  /** All input tokens, cached ones included. */
  inputTokens: z.int(),
  outputTokens: z.int(),
  cachedTokens: z.int(),
});

export const Run = z.object({
  sessionId: text,
  runId: text,
  traceId: text,
  agent: text,
  status: RunStatus,
  /** While it is queued, and so not yet in the transcript. A large one is left out. */
  input: content.optional(),
  /** The latest thing that the model said. */
  text,
  output: z.unknown().optional(),
  /** With that of the child runs that have ended. */
  usage: Usage,
  /** For a child run: the call whose work it does. */
  parentCallId: text.optional(),
  waitingOn: z.array(text),
  /** The ways in which the answer may be less than was asked for, such as an image left unseen. */
  warnings: z.array(Failure).optional(),
  /** Why it failed; or, while it waits, why the model could not answer a steered message. */
  error: Failure.optional(),
  /** A chat page regenerated or edited it, so it is no longer part of the conversation. */
  retracted: z.literal(true).optional(),
  createdAt: time,
});

export const RunPage = z.object({ runs: z.array(Run), nextCursor });

export const RunEvent = z.union([
  /** The run was queued, started, was steered, began to wait, or ended. */
  z.object({ type: z.literal("run"), run: Run }),
  /** A user's message joins the transcript. A large one, or the answer to a question, has no `input`. */
  z.object({ type: z.literal("input"), messageId: text, input: content.optional() }),
  /** More of the assistant message being written. */
  z.object({ type: z.literal("text"), delta: text }),
  /** More of the model's thoughts about that message. Only a run that `useChat` began has them. */
  z.object({ type: z.literal("reasoning"), delta: text }),
  /** The model started its message again: drop the `text` since the last `message`. */
  z.object({ type: z.literal("reset") }),
  /** The finished assistant message. Its calls are `running` until a `call` says otherwise. */
  z.object({ type: z.literal("message"), message: AssistantMessage }),
  /** A call changed status. An output too large to show a model whole is left out. */
  z.object({ type: z.literal("call"), call: Call }),
  /** A tool called `ctx.progress`. */
  Progress.extend({ type: z.literal("progress"), callId: text }),
]);

export const Span = z.object({
  spanId: text,
  parentSpanId: text.optional(),
  name: text,
  kind: z.enum(["run", "model", "tool"]),
  /** Milliseconds since the epoch. A span that is still open has no `end`. */
  start: z.number(),
  end: z.number().optional(),
  status: z.enum(["ok", "error", "open"]),
  /** OpenTelemetry's GenAI names, such as `gen_ai.tool.call.id`. */
  attributes: z.record(text, z.union([text, z.number()])),
});

export const RunTrace = z.object({ traceId: text, spans: z.array(Span) });

export const Session = z.object({
  sessionId: text,
  owner: text,
  tenant: text.optional(),
  /** Of its latest reset. Lists leave it out. */
  resetAt: time.optional(),
  /** The start of its first message. */
  title: text.optional(),
  createdAt: time,
  updatedAt: time,
  /** Of the latest run. A session that has only direct calls has none of these four. */
  agent: text.optional(),
  runId: text.optional(),
  status: RunStatus.optional(),
  preview: text.optional(),
});

export const SessionEvent = z.union([
  /** A run's events. A direct call's has no `runId`, and of the call only its status. */
  ...RunEvent.options.map((event) => event.extend({ runId: text.optional() })),
  /** The session as it is now. It comes first, for a listener that has no `Last-Event-ID`. */
  z.object({ type: z.literal("session"), session: Session }),
  z.object({ type: z.literal("session_reset") }),
  /** The last event. */
  z.object({ type: z.literal("session_deleted") }),
]);

export const Schedule = z.object({
  scheduleId: text,
  agent: text,
  /** A large one is left out. */
  input: content.optional(),
  at: text.optional(),
  cron: text.optional(),
  zone: text.optional(),
  nextAt: time,
  /** The run of its latest firing. */
  lastRunId: text.optional(),
  createdAt: time,
});

export const ScheduleList = z.object({ schedules: z.array(Schedule) });

export const SessionPage = z.object({ sessions: z.array(Session), nextCursor });

// Keys and owners

export const KeyInfo = z.object({
  id: text,
  /** Its ID as a caller and an owner: `key:acme/ci`. */
  caller: text,
  grants: z.array(text),
  tenant: text.optional(),
  attributes: z.record(text, z.unknown()).optional(),
  expiresAt: time.optional(),
  createdAt: time,
  createdBy: text,
  rotatedAt: time.optional(),
  /** When the value that the last rotation replaced stops working. */
  overlapsUntil: time.optional(),
});

/** `key` is shown only this once. */
export const NewKey = KeyInfo.extend({ key: text });

export const KeyPage = z.object({ keys: z.array(KeyInfo), nextCursor });

// History and usage

const decided = Decision.omit({ originalInput: true }).extend({
  /** The input is the decider's edit of what was asked for. */
  edited: z.literal(true).optional(),
});

export const HistoryEntry = CallDetail.pick({
  callId: true,
  tool: true,
  status: true,
  owner: true,
  tenant: true,
  sessionId: true,
  runId: true,
  traceId: true,
  createdAt: true,
}).extend({
  agent: text.optional(),
  endedAt: time.optional(),
  /** From its start to its answer. */
  durationMs: z.int().optional(),
  /** Why it is `error` or `unknown`. For an agent that stopped after a change, it is `unfinished`. */
  error: Failure.pick({ code: true }).optional(),
  /** The latest of `decisions`. */
  decision: decided.optional(),
  decisions: z.array(decided).optional(),
  /** The start of its input's JSON. Absent if it was refused, or its owner has deleted it. */
  input: text.optional(),
});

export const HistoryPage = z.object({ calls: z.array(HistoryEntry), nextCursor });

/** These lists may have changed for the caller. */
export const ListsChanged = z.object({
  type: z.literal("changed"),
  lists: z.array(z.enum(CHANGING_LISTS)),
});

export const UsageRow = Usage.extend({
  /** An owner's ID, a tenant, a day or a name. Empty for those who have no tenant. */
  key: text,
  runs: z.int(),
  usd: z.number(),
  /** Tokens that `usd` leaves out, since their model has no price. */
  unpricedTokens: z.int().optional(),
  /** These three are of a tool's logged calls. The latency is their mean. */
  calls: z.int().optional(),
  errors: z.int().optional(),
  latencyMs: z.int().optional(),
});

export const UsageReport = z.object({ rows: z.array(UsageRow), nextCursor });

export const Erasure = z.object({
  owner: text,
  /** `incomplete`: all but `left` is gone. `erasing`: it takes longer, and goes on by itself. */
  status: z.enum(["erased", "incomplete", "erasing"]),
  /** `calls` are those outside sessions. A crash can make a count too low. */
  erased: z.object({
    sessions: z.int(),
    calls: z.int(),
    connections: z.int(),
    oauthGrants: z.int(),
  }),
  /** The first 100 calls that had to stay, each with its session if it has one. */
  left: z.array(z.object({ callId: text, sessionId: text.optional(), reason: text })),
});

/** A budget, and how much of it has been spent. */
export const Balance = z.object({
  of: z.enum(["owner", "tenant"]),
  tokens: z.number().optional(),
  usd: z.number().optional(),
  per: z.enum(["day", "month"]),
  spent: z.object({ tokens: z.int(), usd: z.number() }),
  renewsAt: time,
});

export const BudgetList = z.object({ budgets: z.array(Balance) });

// Discovery

/** What MCP hosts show of a tool or a resource, in that protocol's form. */
const metadata = {
  title: text.optional(),
  icons: z
    .array(
      z.object({
        src: text,
        mimeType: text.optional(),
        sizes: z.array(text).optional(),
        theme: z.enum(["light", "dark"]).optional(),
      }),
    )
    .optional(),
  annotations: z.looseObject({}).optional(),
  _meta: z.looseObject({}).optional(),
};

export const ToolInfo = z.object({
  name: text,
  description: text,
  /** The name toward MCP clients and models. */
  alias: text,
  effect: z.enum(["read", "idempotent", "write"]),
  approval: z.enum(["never", "sometimes", "always"]),
  parameters: jsonSchema,
  /** A JSON Schema; for an output that is explained in prose, one with only a `description`. */
  returns: jsonSchema,
  tags: z.array(text).readonly().optional(),
  ...metadata,
  /** The URI of its MCP App. */
  ui: text.optional(),
});

export const ToolList = z.object({ description: text, tools: z.record(text, ToolInfo) });

/** A tool under `?format=openai`. */
export const FunctionTool = z.object({
  type: z.literal("function"),
  function: z.object({ name: text, description: text, parameters: jsonSchema }),
});

export const ToolsAnswer = z.union([ToolList, z.array(FunctionTool)]);

export const AgentInfo = z.object({
  name: text,
  description: text.optional(),
  tools: z.array(text),
  output: jsonSchema.optional(),
});

export const AgentList = z.object({ agents: z.array(AgentInfo) });

export const Me = z.object({
  id: text,
  grants: z.array(text).readonly(),
  tenant: text.optional(),
  attributes: z.record(text, z.unknown()).optional(),
});

export const ConnectionInfo = z.object({
  name: text,
  type: z.enum(["token", "oauth", "mcp"]),
  description: text.optional(),
  /** One credential serves every caller. */
  shared: z.boolean().optional(),
  connected: z.boolean(),
  connectedAt: time.optional(),
  /** Only for a token that cannot be renewed. */
  expiresAt: time.optional(),
  /** The page at which the caller connects. */
  url: text,
});

export const ConnectionList = z.object({ connections: z.array(ConnectionInfo) });

export const OpenApiDocument = z.looseObject({
  openapi: text,
  info: jsonSchema,
  paths: jsonSchema,
});

// Prompts and resources. One that is read has the form that MCP gives it.

export const PromptInfo = z.object({
  name: text,
  description: text,
  alias: text,
  arguments: z.array(z.object({ name: text, description: text.optional(), required: z.boolean() })),
});

export const PromptsAnswer = z.union([
  z.object({ prompts: z.array(PromptInfo) }),
  z.object({
    description: text.optional(),
    messages: z.array(z.object({ role: z.enum(["user", "assistant"]), content: block })),
  }),
]);

const resource = z.object({
  name: text,
  description: text,
  mimeType: text.optional(),
  ...metadata,
});

export const ResourceList = z.object({
  resources: z.array(resource.extend({ uri: text })),
  resourceTemplates: z.array(resource.extend({ uriTemplate: text })),
});

const contents = z.object({ uri: text, mimeType: text.optional(), _meta: metadata._meta });

export const ResourcesAnswer = z.union([
  ResourceList,
  z.object({
    contents: z.array(z.union([contents.extend({ text }), contents.extend({ blob: text })])),
  }),
]);

export const Completion = z.object({
  completion: z.object({
    values: z.array(text),
    total: z.int().optional(),
    hasMore: z.boolean().optional(),
  }),
});

// Agents as OpenAI's models

export const Model = z.object({
  id: text,
  object: z.literal("model"),
  created: z.int(),
  owned_by: text,
});

export const ModelList = z.object({ object: z.literal("list"), data: z.array(Model) });

const chatUsage = z.object({
  prompt_tokens: z.int(),
  completion_tokens: z.int(),
  total_tokens: z.int(),
  prompt_tokens_details: z.object({ cached_tokens: z.int() }),
});

const chat = z.object({ id: text, created: z.int(), model: text, warnings: Run.shape.warnings });

export const ChatCompletion = chat.extend({
  object: z.literal("chat.completion"),
  choices: z.array(
    z.object({
      index: z.int(),
      message: z.object({ role: z.literal("assistant"), content: text, refusal: z.null() }),
      logprobs: z.null(),
      finish_reason: text,
    }),
  ),
  usage: chatUsage,
});

export const ChatChunk = chat.extend({
  object: z.literal("chat.completion.chunk"),
  choices: z.array(
    z.object({
      index: z.int(),
      delta: z.object({ role: z.literal("assistant").optional(), content: text.optional() }),
      finish_reason: text.nullable(),
    }),
  ),
  usage: chatUsage.optional(),
});

// Agents behind `useChat`. The AI SDK defines the fields of each type of part and chunk.

export const UiChunk = block;

export const UiMessage = z.object({
  id: text,
  role: z.enum(["user", "assistant"]),
  parts: z.array(block),
  /** On a run's last message: `{ runId, status, error? }`. */
  metadata: z.unknown().optional(),
});

export const UiMessagePage = z.object({ messages: z.array(UiMessage), nextCursor });
