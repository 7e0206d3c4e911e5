import type {
  AgentInfo,
  Balance,
  CallDetail,
  ConnectionInfo,
  ConnectionTokens,
  Erasure,
  HistoryEntry,
  ListsChanged,
  Me,
  Page,
  Resolution,
  Session,
  ToolList,
  TranscriptMessage,
  UsageRow,
} from "../api/types.ts";
import type { WaitingStatus } from "../api/waiting.ts";
import { type CallOptions, type CallResult, callTool, type OkCall, waitFor } from "./calls.ts";
import { callFailure, ToolpostError } from "./error.ts";
import { type KeysClient, keysClient } from "./keys.ts";
import type { HistoryQuery, SessionQuery, UsageQuery } from "./queries.ts";
import { type PageOptions, type SessionClient, sessionClient } from "./session.ts";
import type { Services, ToolInput, ToolName, ToolOutput } from "./tool-types.ts";
import { type LoopTool, type ToolsetOptions, toolset } from "./toolset.ts";
import { type Abortable, type ClientOptions, createTransport } from "./transport.ts";
import { type WatchOptions, watch } from "./watch.ts";

export type * from "../api/types.ts";
export type { RunUpdate } from "./events.ts";
export type { HistoryQuery, SessionQuery, UsageQuery } from "./queries.ts";
export type { RunOptions } from "./session.ts";
export type { SessionUpdate, WatchOptions } from "./watch.ts";
export type {
  CallOptions,
  CallResult,
  ClientOptions,
  KeysClient,
  LoopTool,
  OkCall,
  PageOptions,
  Services,
  SessionClient,
  ToolInput,
  ToolName,
  ToolOutput,
  ToolsetOptions,
};
export { ToolpostError };

export interface Client<S extends Services = Services> {
  me(): Promise<Me>;
  /** With `q`, only the best matches for those words, best first. */
  tools(search?: { q?: string; limit?: number }): Promise<ToolList>;
  agents(): Promise<{ agents: AgentInfo[] }>;
  /** Calls a tool. Throws, with `error.call`, unless the call is `ok`. */
  call<Name extends ToolName<S>>(
    name: Name,
    input: ToolInput<S, Name>,
    options?: CallOptions,
  ): Promise<OkCall<ToolOutput<S, Name>>>;
  /** Like `call`, but a call that waits or has failed is returned. */
  tryCall<Name extends ToolName<S>>(
    name: Name,
    input: ToolInput<S, Name>,
    options?: CallOptions,
  ): Promise<CallResult<ToolOutput<S, Name>>>;
  /** The caller's tools, for an agent loop that runs elsewhere. */
  toolset(options?: ToolsetOptions): Promise<LoopTool[]>;
  /** A handle on a session, by default a new one. It sends nothing. `owner` is for auditors. */
  session(id?: string, options?: { owner?: string }): SessionClient;
  /** The caller's sessions, or for an auditor everyone's. */
  sessions(page?: PageOptions & SessionQuery): Promise<Page<"sessions", Session>>;
  /** Every change, and every call that waited, newest first. A page may be short and yet have a next. */
  history(page?: PageOptions & HistoryQuery): Promise<Page<"calls", HistoryEntry>>;
  /** Runs, tokens and dollars, or each tool's calls. */
  usage(query?: Omit<PageOptions, "limit"> & UsageQuery): Promise<Page<"rows", UsageRow>>;
  /** The caller's budget, and for an auditor its tenant's, with what has been spent. */
  budgets(): Promise<{ budgets: Balance[] }>;
  /** Says which lists to read again, across lost connections, until the loop is left. */
  changes(options?: Omit<WatchOptions, "after">): AsyncGenerator<ListsChanged, void>;
  /** The calls that wait for a person. */
  inbox(
    page?: PageOptions & { status?: WaitingStatus; tenant?: string },
  ): Promise<Page<"calls", CallDetail>>;
  readCall(callId: string): Promise<CallDetail>;
  /** What the user and the agent have said in the run of a call that waits for a decision. */
  callMessages(callId: string, page?: PageOptions): Promise<Page<"messages", TranscriptMessage>>;
  /** Resolves when a call that waits has ended, or is `unknown`. */
  waitFor(callId: string, options?: Abortable): Promise<CallDetail>;
  /** Resolves with the call's outcome, whichever it is. `input` replaces what was asked for. */
  approve(callId: string, edit?: { input?: unknown; comment?: string }): Promise<CallDetail>;
  reject(callId: string, why?: { reason?: string; comment?: string }): Promise<CallDetail>;
  /** Answers the question of a call that is `input_required`. */
  answer(callId: string, answer: string): Promise<CallDetail>;
  /** Stops a call that waits, or a direct one that runs. A change that has begun is then `unknown`. */
  cancel(callId: string): Promise<CallDetail>;
  /** Says what became of an `unknown` call. */
  resolve(callId: string, resolution: Resolution): Promise<CallDetail>;
  /** Erases a direct call that has ended. Its history entry stays. */
  deleteCall(callId: string): Promise<void>;
  /** Erases all that is stored of a caller. It takes the grant `*`. Check the answer's `status`. */
  eraseOwner(owner: string): Promise<Erasure>;
  /** Keys that need no deploy. It takes the grant `*`. */
  keys: KeysClient;
  /** The connections that the caller's tools need, each with the page at which to make it. */
  connections(): Promise<{ connections: ConnectionInfo[] }>;
  /** Stores a token that you already have. The calls that waited for it go on. */
  connect(name: string, tokens: ConnectionTokens): Promise<void>;
  disconnect(name: string): Promise<void>;
}

/**
 * A client for a Toolpost Worker. Pass `typeof services` to type its direct calls.
 *
 * @example
 * const client = createClient<typeof services>({ url: "http://localhost:8787", key });
 * const { text } = await client.session().run({ agent: "support", input: "Hello" });
 */
export function createClient<S extends Services = Services>(options: ClientOptions): Client<S> {
  const transport = createTransport(options);
  const { json } = transport;
  const client: Client<S> = {
    me: () => json({ path: ["me"] }),
    tools: (query) => json({ path: ["tools"], query }),
    agents: () => json({ path: ["agents"] }),
    async call(name, input, options) {
      const call = await client.tryCall(name, input, options);
      const failure = callFailure(call);
      if (failure) throw new ToolpostError(failure, { call });
      return call as typeof call & { status: "ok" };
    },
    tryCall: (name, input, options) => callTool(transport, name, input, options),
    toolset: (options) => toolset(transport, options),
    session: (id, { owner } = {}) => sessionClient(transport, id, owner),
    sessions: ({ signal, ...query } = {}) => json({ path: ["sessions"], query, signal }),
    history: ({ signal, ...query } = {}) => json({ path: ["history"], query, signal }),
    usage: ({ signal, ...query } = {}) => json({ path: ["usage"], query, signal }),
    budgets: () => json({ path: ["budgets"] }),
    changes: (options = {}) =>
      watch<ListsChanged>(transport, { path: ["changes"], signal: options.signal }, options),
    inbox: ({ signal, ...query } = {}) => json({ path: ["calls"], query, signal }),
    readCall: (callId) => json({ path: ["calls", callId] }),
    callMessages: (callId, { signal, ...query } = {}) =>
      json({ path: ["calls", callId, "messages"], query, signal }),
    waitFor: (callId, options) => waitFor(transport, callId, options),
    approve: (callId, body = {}) => json({ path: ["calls", callId, "approve"], body }),
    reject: (callId, body = {}) => json({ path: ["calls", callId, "reject"], body }),
    answer: (callId, answer) => json({ path: ["calls", callId, "answer"], body: { answer } }),
    cancel: (callId) => json({ path: ["calls", callId, "cancel"], body: {} }),
    resolve: (callId, body) => json({ path: ["calls", callId, "resolve"], body }),
    deleteCall: (callId) => json({ method: "DELETE", path: ["calls", callId] }),
    eraseOwner: (owner) => json({ method: "DELETE", path: ["owners", owner] }),
    keys: keysClient(transport),
    connections: () => json({ path: ["connections"] }),
    connect: (name, body) => json({ method: "PUT", path: ["connections", name], body }),
    disconnect: (name) => json({ method: "DELETE", path: ["connections", name] }),
  };
  return client;
}

/**
 * Every item of a paged list, fetched as it is needed.
 *
 * @example for await (const message of paginate("messages", session.messages)) show(message);
 */
export async function* paginate<Name extends string, Item>(
  name: Name,
  list: (page: { cursor?: string }) => Promise<Page<NoInfer<Name>, Item>>,
): AsyncGenerator<Item, void> {
  let cursor: string | undefined;
  do {
    const page = await list({ cursor });
    yield* page[name];
    cursor = page.nextCursor;
  } while (cursor);
}
