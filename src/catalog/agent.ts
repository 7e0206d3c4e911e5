import type * as z from "zod";
import type { Json, JsonObject } from "../api/types.ts";
import type { Caller } from "../auth/grants.ts";
import type { Env } from "../util/env.ts";
import type { Awaitable } from "../util/time.ts";
import type { Hooks } from "./hooks.ts";
import type { Service, ServiceTool } from "./service.ts";

export interface ModelSettings {
  maxOutputTokens?: number;
  /** Left out for models that refuse it. */
  temperature?: number;
  reasoning?: "none" | "low" | "medium" | "high";
  /** More request fields, by provider name: `{ openai: { service_tier: "flex" } }`. */
  providerOptions?: Record<string, JsonObject>;
}

export interface RunContext {
  env: Env;
  caller: Caller;
  sessionId: string;
  runId: string;
  traceparent: string;
  context?: Json;
  meta: JsonObject;
  signal: AbortSignal;
}

export interface AgentDefinition {
  description?: string;
  /** A function is called once for a run. If it throws, the run fails; a `ToolError` says why. */
  instructions: string | ((ctx: RunContext) => Awaitable<string>);
  /** `provider/model`. A list is tried in order. */
  model: string | string[] | ((env: Env) => string | string[]);
  tools?: (Service | ServiceTool)[];
  hooks?: Hooks;
  /** The final answer must be JSON that fits this, and becomes the run's `output`. */
  output?: z.core.$ZodType;
  settings?: ModelSettings;
  maxTurns?: number;
  /** Input and output tokens that one run may use. It is checked before each model call. */
  tokenBudget?: number;
}

export interface Agent extends AgentDefinition {
  name: string;
}

/**
 * Defines an agent.
 *
 * @example agent("support", { instructions: "Help.", model: "offline/demo", tools: [orders] })
 */
export function agent(name: string, definition: AgentDefinition): Agent {
  return { ...definition, name };
}
