// The least that a stored run can cost: a bare loop on `openai`, and a row for each message.
import { DurableObject } from "cloudflare:workers";
import { OpenAI } from "openai";
import * as z from "zod";
import { INSTRUCTIONS, TOOLS, toSession } from "./workload.ts";

type Message = OpenAI.ChatCompletionMessageParam;
type Call = OpenAI.ChatCompletionMessageFunctionToolCall;

const byName = new Map(TOOLS.map((tool) => [tool.name, tool]));
const tools = TOOLS.map(({ name, description, input }) => ({
  type: "function" as const,
  function: { name, description, parameters: z.toJSONSchema(input) },
}));

export class Session extends DurableObject {
  override async fetch(request: Request): Promise<Response> {
    const { sql } = this.ctx.storage;
    sql.exec("CREATE TABLE IF NOT EXISTS messages (json TEXT)");
    const stored = sql.exec<{ json: string }>("SELECT json FROM messages").toArray();
    const messages: Message[] = [
      { role: "system", content: INSTRUCTIONS },
      ...stored.map(({ json }) => JSON.parse(json)),
    ];
    const add = (message: Message): void => {
      messages.push(message);
      sql.exec("INSERT INTO messages VALUES (?)", JSON.stringify(message));
    };
    const client = new OpenAI({ baseURL: this.env.COMPATIBLE_BASE_URL, apiKey: "none" });

    add({ role: "user", content: (await request.json<{ input: string }>()).input });
    for (;;) {
      let text = "";
      const calls: Call[] = [];
      const asked = { model: "bench", messages, tools, stream: true as const };
      for await (const { choices } of await client.chat.completions.create(asked)) {
        text += choices[0]?.delta.content ?? "";
        calls.push(...((choices[0]?.delta.tool_calls ?? []) as Call[]));
      }
      add({ role: "assistant", content: text, tool_calls: calls.length > 0 ? calls : undefined });
      if (calls.length === 0) return Response.json({ text });
      for (const { id, function: called } of calls) {
        const tool = byName.get(called.name);
        const output = tool?.run(tool.input.parse(JSON.parse(called.arguments)));
        add({ role: "tool", tool_call_id: id, content: JSON.stringify(output) });
      }
    }
  }
}

export default toSession;
