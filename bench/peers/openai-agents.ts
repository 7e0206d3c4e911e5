// `@openai/agents`, with its `Session` interface on the object's SQLite.
import { DurableObject } from "cloudflare:workers";
import {
  Agent,
  type AgentInputItem,
  type Session as History,
  OpenAIProvider,
  Runner,
  setTracingDisabled,
  tool,
} from "@openai/agents";
import { INSTRUCTIONS, TOOLS, toSession } from "../workers/workload.ts";

setTracingDisabled(true);

const clerk = new Agent({
  name: "clerk",
  instructions: INSTRUCTIONS,
  model: "bench",
  tools: TOOLS.map(({ name, description, input, run }) =>
    tool({ name, description, parameters: input, execute: async (args) => run(args) }),
  ),
});

export class Session extends DurableObject {
  readonly #history = historyIn(this.ctx);
  readonly #runner = new Runner({
    tracingDisabled: true,
    modelProvider: new OpenAIProvider({
      baseURL: this.env.COMPATIBLE_BASE_URL,
      apiKey: "none",
      useResponses: false,
    }),
  });

  override async fetch(request: Request): Promise<Response> {
    const { input } = await request.json<{ input: string }>();
    const result = await this.#runner.run(clerk, input, { session: this.#history, stream: true });
    let text = "";
    for await (const delta of result.toTextStream()) text += delta;
    await result.completed;
    return Response.json({ text });
  }
}

function historyIn({ id, storage: { sql } }: DurableObjectState): History {
  sql.exec("CREATE TABLE IF NOT EXISTS items (json TEXT)");
  const read = (statement: string): AgentInputItem[] =>
    Array.from(sql.exec<{ json: string }>(statement), ({ json }) => JSON.parse(json));
  return {
    getSessionId: async () => String(id),
    getItems: async (limit) => read("SELECT json FROM items").slice(-(limit ?? Infinity)),
    async addItems(items) {
      for (const item of items) sql.exec("INSERT INTO items VALUES (?)", JSON.stringify(item));
    },
    popItem: async () =>
      read("DELETE FROM items WHERE rowid = (SELECT max(rowid) FROM items) RETURNING json")[0],
    clearSession: async () => void sql.exec("DELETE FROM items"),
  };
}

export default toSession;
