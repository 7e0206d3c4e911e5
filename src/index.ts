export type * from "./api.ts";
export * from "./auth/index.ts";
export { type Agent, agent, type ModelSettings, type RunContext } from "./catalog/agent.ts";
export { type Catalog, createCatalog } from "./catalog/catalog.ts";
export { type Content, type ContentBlock, content } from "./catalog/content.ts";
export type { FinishedCall, Hooks, PlannedCall, WorkerHooks } from "./catalog/hooks.ts";
export { type Service, type ServiceTool, service } from "./catalog/service.ts";
export {
  type Reconciliation,
  type Tool,
  type ToolContext,
  ToolError,
  tool,
} from "./catalog/tool.ts";
export type { Env } from "./env.ts";
export { createExecutor, type Executor } from "./executor.ts";
export { httpRoutes } from "./http/routes.ts";
export type { Limits } from "./limits.ts";
export * from "./mcp/index.ts";
export { compatible, type Preset } from "./models/presets.ts";
export {
  type ModelAnswer,
  ModelError,
  type ModelMessage,
  type ModelRequest,
  type Provider,
} from "./models/provider.ts";
export * from "./remote/index.ts";
export { durableObjects } from "./sessions/objects.ts";
export { createWorker, type WorkerOptions } from "./worker.ts";
