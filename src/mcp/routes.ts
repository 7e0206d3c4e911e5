import { Hono } from "hono";
import type { Executor } from "../executor.ts";

export function mcpRoutes(_executor: Executor): Hono {
  return new Hono();
}
