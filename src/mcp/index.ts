export { type Prompt, type PromptMessage, prompt, type ReadContext } from "../catalog/prompt.ts";
export { type Resource, resource } from "../catalog/resource.ts";
export { createMcpServer, type McpServerOptions } from "./create-server.ts";
export { mcpRoutes } from "./routes.ts";
