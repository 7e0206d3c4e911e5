// Everything that `toolpost` exports: what a Worker is made with, and the types that go with it.

export type { Limits } from "./api/limits.ts";
export type * from "./api/types.ts";
export type { AuthOptions } from "./auth/auth.ts";
export type { Identify, Identity, Refresh } from "./auth/custom.ts";
export type { Caller } from "./auth/grants.ts";
export type { SignInOptions } from "./auth/issuer/oidc.ts";
export type { JwtOptions } from "./auth/jwt.ts";
export type { ToolContract } from "./catalog/agent.ts";
export {
  type Agent,
  type AgentDefinition,
  agent,
  type ModelSettings,
} from "./catalog/agent.ts";
export { askUser } from "./catalog/ask-user.ts";
export { type Catalog, type CatalogOptions, createCatalog } from "./catalog/catalog.ts";
export type { Connection, ConnectionOptions } from "./catalog/connection.ts";
export { type Content, type ContentBlock, content } from "./catalog/content.ts";
export type { ReadContext, RunContext, Scope, ToolContext } from "./catalog/context.ts";
export { type Deferred, type Later, later } from "./catalog/deferred.ts";
export type { Completer } from "./catalog/entries/entry.ts";
export { type Prompt, type PromptMessage, prompt } from "./catalog/entries/prompt.ts";
export { type Resource, resource } from "./catalog/entries/resource.ts";
export type {
  FinishedCall,
  Hooks,
  PlannedCall,
  WorkerEvent,
  WorkerHooks,
} from "./catalog/hooks.ts";
export {
  type Service,
  type ServiceDefinition,
  type ServiceTool,
  service,
} from "./catalog/service.ts";
export {
  type Reconciliation,
  TokenRefused,
  type Tool,
  ToolError,
  tool,
} from "./catalog/tool.ts";
export {
  createExecutor,
  durableObjects,
  type Executor,
  type ExecutorOptions,
  type ObjectClass,
} from "./executor/executor.ts";
export { compatible } from "./models/built-in.ts";
export type { Preset } from "./models/presets.ts";
export {
  type ModelAnswer,
  ModelError,
  type ModelErrorKind,
  type ModelLimits,
  type ModelMessage,
  type ModelRequest,
  type Provider,
  type RequestedCall,
} from "./models/provider.ts";
export type { Budget, Budgets, Price, Prices } from "./runs/spending.ts";
export type { Schema } from "./schema/compile.ts";
export { corsPreflight, guarded, type Handler } from "./serve/gate.ts";
export { httpRoutes } from "./serve/http/routes.ts";
export { createMcpServer, type McpServerOptions, mcpRoutes } from "./serve/mcp/routes.ts";
export { oauthRoutes } from "./serve/oauth/routes.ts";
export { type OwnClient, ownClient } from "./serve/own-client.ts";
export { connection } from "./upstream/connections/connection.ts";
export type { Lock } from "./upstream/mcp/lock.ts";
export {
  type RemoteDefinition,
  type RemoteService,
  type RemoteToolOptions,
  remote,
} from "./upstream/mcp/remote.ts";
export type { OpenApiLock } from "./upstream/openapi/lock.ts";
export {
  type OpenApiDefinition,
  type OperationOptions,
  openapi,
} from "./upstream/openapi/openapi.ts";
export type { Env } from "./util/env.ts";
export { createWorker, type Worker, type WorkerOptions } from "./worker.ts";
