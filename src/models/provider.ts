import type {
  AssistantMessage,
  Failure,
  Json,
  JsonSchema,
  ToolCall,
  ToolMessage,
  Usage,
  UserMessage,
} from "../api/types.ts";
import type { ModelSettings, ToolContract } from "../catalog/agent.ts";
import type { Env } from "../util/env.ts";
import type { Awaitable } from "../util/time.ts";
import type { Attachment } from "./parts.ts";

/** An assistant message as it is stored: the public one, and what its provider needs back. */
export interface ModelTurn extends AssistantMessage {
  toolCalls?: (ToolCall & { providerId?: string })[];
  /** `provider/model`. Absent from history that a client supplied. */
  model?: string;
  replay?: Json;
  /** The server did not mark the end of this answer. */
  unmarked?: boolean;
}

interface ModelInput extends UserMessage {
  /** It joined a run under way: a steered message, or news of a call that waited. */
  midRun?: true;
}

/**
 * Each call is followed by its result, in call order. The first message is the user's. Two user
 * messages may be adjacent, a user message may follow results, and any text may be empty.
 */
export type ModelMessage = ModelInput | ModelTurn | ToolMessage;

export interface ModelRequest {
  /** Without the provider's prefix. */
  model: string;
  /** The prefix: the name under which the provider is registered. */
  provider: string;
  instructions: string;
  messages: ModelMessage[];
  /** The same array for as long as the agent's tools are the same. */
  tools: ToolContract[];
  settings: ModelSettings;
  /** What the final answer must fit. The instructions already say so, and it is checked locally. */
  outputSchema?: JsonSchema;
  /** `summary` asks to shorten the old turns that the one user message holds. */
  purpose: "turn" | "summary";
  env: Env;
  /** The value of the provider's `keyName`. */
  apiKey?: string;
  /** From the variable `<NAME>_HEADERS`, with names in lower case. */
  headers: Record<string, string>;
  traceparent: string;
  /** The most characters that the answer may have. A provider should not hold more. */
  maxChars: number;
  signal: AbortSignal;
  /** Reports more of the answer's text. An empty string only says that the model is not silent. */
  onText(delta: string): void;
  /** Present if someone is shown the model's reasoning. Reports more of it. */
  onReasoning?(delta: string): void;
  /** Reports the attempt's tokens so far, so that they count even if it goes on to fail. */
  onUsage(usage: Partial<Usage>): void;
}

export interface RequestedCall {
  providerId?: string;
  name: string;
  /** Decoded arguments. */
  input: unknown;
  /** Why the call must not run, such as arguments that were cut short. The model is told. */
  problem?: string;
}

export interface ModelAnswer {
  text: string;
  calls?: RequestedCall[];
  /** Absent when the model finished by itself. */
  stopped?: "length" | "refusal";
  /** Nothing marked the answer's end, so it may be cut. It is believed if that happens twice. */
  unmarked?: boolean;
  usage?: Partial<Usage>;
  /** Opaque data, such as reasoning and signatures, to get back on this message in later requests. */
  replay?: Json;
}

export interface ModelLimits {
  contextTokens: number;
  outputTokens: number;
  /** The context may well be larger, so a message that seems too long for it is still sent. */
  isGuess?: boolean;
}

export interface Provider {
  /** The secret that holds the API key. A run fails, naming it, if it is not set. */
  keyName?: string;
  /** The server may also be used without a key. */
  keyOptional?: boolean;
  limits: ModelLimits | ((model: string, env: Env, provider: string) => ModelLimits);
  /** An image or file that it does not read becomes a note, and the run says so. */
  reads?(part: Attachment): boolean;
  /** Makes one attempt. Throw a `ModelError` to say what kind of failure it was. */
  generate(request: ModelRequest): Promise<ModelAnswer>;
}

/**
 * - `transient`: tried again, then the next model is.
 * - `overflow`: the history is summarised and sent once more.
 * - `bad_call`: the provider refused the model's own tool call; the model is told why.
 * - `fatal`: the next model is tried.
 */
export type ModelErrorKind = "transient" | "overflow" | "bad_call" | "fatal";

/** A failure whose message may be shown to the caller. */
export class ModelError extends Error {
  override readonly name = "ModelError";
  readonly kind: ModelErrorKind;
  readonly retryAfterMs: number | undefined;
  /** The server is short of capacity, so it is left alone for seconds if it names no time. */
  readonly isBusy: boolean;

  constructor(
    kind: ModelErrorKind,
    message: string,
    options: { retryAfterMs?: number; isBusy?: boolean } = {},
  ) {
    super(message);
    this.kind = kind;
    this.retryAfterMs = options.retryAfterMs;
    this.isBusy = options.isBusy ?? false;
  }
}

/** Where a request's messages come from. They can be large, so they are read only when needed. */
export interface Prompt {
  /** Resolves when there is room for them in memory, which they keep until `letGo`. */
  hold?(): Promise<void>;
  read(): ModelMessage[];
  letGo?(): void;
}

/** What Toolpost's own providers get. */
export interface WireRequest extends ModelRequest {
  /** Empties `messages`, so that their memory can go to other runs while this one waits. */
  letGo?(): void;
}

/** A request, before an attempt has read its messages. */
export interface Question extends Omit<ModelRequest, "messages"> {
  prompt: Prompt;
}

export interface Generation
  extends Omit<Question, "provider" | "apiKey" | "headers" | "maxChars" | "onUsage"> {
  /** `provider/model`. */
  model: string;
  /** Called before each attempt, which it may prevent by throwing. Text reported so far is void. */
  onAttempt(): Awaitable<void>;
  /** Called after each attempt that gave no answer, with the tokens that it is known to have used. */
  onDiscard(usage: Partial<Usage>, reason: ModelErrorKind | "cancelled"): void;
}

export interface Answered extends ModelAnswer {
  /** `provider/model`, as it is stored. */
  model: string;
  usage: Partial<Usage>;
  /** The ways in which the answer may be less than was asked for. */
  warnings: Failure[];
}

/** Every provider behind one door, with keys, limits and retries taken care of. */
export interface Models {
  /** Throws a `fatal` error that names the problem if the model cannot be asked. */
  limitsOf(model: string, env: Env): ModelLimits;
  /** Rejects with a `ModelError`, with the signal's reason, or with what a callback threw. */
  generate(generation: Generation): Promise<Answered>;
}
