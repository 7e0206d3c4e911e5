// The tools that every contender serves.
import { env } from "cloudflare:workers";
import * as z from "zod";

declare global {
  namespace Cloudflare {
    interface Env {
      TOOLS?: string;
      EFFECT?: "read" | "write";
      COMPATIBLE_BASE_URL: string;
      SESSIONS: DurableObjectNamespace;
    }
  }
}

export const INSTRUCTIONS = "Answer from the records.";

/** Each tool has schemas of its own, as real ones do. The start-up check sets no variables. */
export const TOOLS = Array.from({ length: Number(env.TOOLS ?? 500) }, (_, index) => ({
  key: `search${index}`,
  name: `records_search${index}`,
  description: `Search collection ${index} for records that match a query.`,
  input: z.object({
    query: z.string().describe("What to look for."),
    limit: z.int().min(1).max(100),
    tags: z.array(z.string()),
    order: z.enum(["newest", "oldest", "best"]),
  }),
  output: z.object({ summary: z.string(), count: z.int() }),
  run: ({ query, limit, tags }: { query: string; limit: number; tags: string[] }) => ({
    summary: `found ${query}`,
    count: limit + tags.length,
  }),
}));

export function mcpResult<Output>(output: Output): {
  content: { type: "text"; text: string }[];
  structuredContent: Output;
} {
  return { content: [{ type: "text", text: JSON.stringify(output) }], structuredContent: output };
}

/** Sends `POST …/sessions/{id}/runs` to that session's object. */
export const toSession = {
  fetch: (request: Request): Promise<Response> =>
    env.SESSIONS.getByName(request.url.split("/").at(-2) as string).fetch(request),
};
