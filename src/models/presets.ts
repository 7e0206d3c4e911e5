import type { ModelSettings } from "../catalog/agent.ts";
import type { OptionNames } from "../util/options.ts";

/** A Chat Completions server, and the ways in which it differs from the others. */
export interface Preset {
  /** `<NAME>_BASE_URL` overrides it. `{VARIABLE}` in it stands for that variable. */
  baseUrl?: string;
  keyName?: string;
  keyOptional?: boolean;
  /** 128,000 unless set. `<NAME>_CONTEXT_TOKENS` overrides it. */
  contextTokens?: number;
  /** It drops what does not fit its context without an error, so too much must never be sent. */
  dropsOverflow?: boolean;
  /** `max_tokens` for an agent that sets none, where the server's own default is too low. */
  maxTokens?: number;
  /** Images and files become notes from the start, rather than after the server has refused them. */
  textOnly?: boolean;
  /** The type of content part that carries a PDF. `file` unless set. */
  pdfPart?: "file" | "document_url" | "image_url" | "none";
  /** Its own `reasoning_effort` for each level that it lacks. */
  efforts?: Partial<Record<NonNullable<ModelSettings["reasoning"]>, string>>;
  /** Schemas are cut down to the OpenAPI subset, without references. */
  basicSchemas?: boolean;
  /** The call IDs that it accepts. */
  callId?: RegExp;
  /** It refuses a user message straight after a result. */
  strictTurns?: boolean;
  /** It refuses `stream_options`, and reports usage unasked. */
  noStreamOptions?: boolean;
  /** Unless set, a model gets its own `reasoning_content` back. */
  reasoningContent?: "required" | "refused";
  /** The `extra_content` of a call that has none of its own. */
  unsignedCall?: object;
  /** The models that cache a prompt only when asked with `cache_control`. */
  cacheControl?: RegExp;
}

export const PRESET_OPTIONS: OptionNames<Preset> = {
  baseUrl: true,
  keyName: true,
  keyOptional: true,
  contextTokens: true,
  dropsOverflow: true,
  maxTokens: true,
  textOnly: true,
  pdfPart: true,
  efforts: { none: true, low: true, medium: true, high: true },
  basicSchemas: true,
  callId: true,
  strictTurns: true,
  noStreamOptions: true,
  reasoningContent: true,
  unsignedCall: true,
  cacheControl: true,
};

export const PRESETS: Record<string, Preset> = {
  compatible: { keyName: "COMPATIBLE_API_KEY", keyOptional: true },
  ollama: {
    baseUrl: "http://localhost:11434/v1",
    keyName: "OLLAMA_API_KEY",
    keyOptional: true,
    // Its default on most machines.
    contextTokens: 4096,
    dropsOverflow: true,
    pdfPart: "none",
    basicSchemas: true,
  },
  groq: {
    baseUrl: "https://api.groq.com/openai/v1",
    keyName: "GROQ_API_KEY",
    pdfPart: "none",
    reasoningContent: "refused",
  },
  gemini: {
    baseUrl: "https://generativelanguage.googleapis.com/v1beta/openai",
    keyName: "GEMINI_API_KEY",
    contextTokens: 1_000_000,
    pdfPart: "image_url",
    basicSchemas: true,
    reasoningContent: "refused",
    unsignedCall: { google: { thought_signature: "skip_thought_signature_validator" } },
  },
  openrouter: {
    baseUrl: "https://openrouter.ai/api/v1",
    keyName: "OPENROUTER_API_KEY",
    cacheControl: /^~?anthropic\//,
  },
  mistral: {
    baseUrl: "https://api.mistral.ai/v1",
    keyName: "MISTRAL_API_KEY",
    callId: /^[a-zA-Z0-9]{9}$/,
    strictTurns: true,
    pdfPart: "document_url",
    efforts: { low: "high", medium: "high" },
    noStreamOptions: true,
    reasoningContent: "refused",
  },
  deepseek: {
    baseUrl: "https://api.deepseek.com",
    keyName: "DEEPSEEK_API_KEY",
    textOnly: true,
    reasoningContent: "required",
  },
};

export const WORKERS_AI = {
  baseUrl: "https://api.cloudflare.com/client/v4/accounts/{CLOUDFLARE_ACCOUNT_ID}/ai/v1",
  keyName: "WORKERS_AI_API_KEY",
  keyOptional: true,
  contextTokens: 24_000,
  maxTokens: 4096,
  basicSchemas: true,
  // Some of its models refuse the IDs that it gave them.
  callId: /^[a-zA-Z0-9]{9}$/,
} satisfies Preset;
