// The AI SDK's own back end for `useChat`. It stores nothing, since the page sends the history.
import { env } from "cloudflare:workers";
import { createOpenAI } from "@ai-sdk/openai";
import { convertToModelMessages, stepCountIs, streamText, tool, type UIMessage } from "ai";
import { INSTRUCTIONS, TOOLS } from "../workers/workload.ts";

const model = createOpenAI({ baseURL: env.COMPATIBLE_BASE_URL, apiKey: "none" }).chat("bench");
const tools = Object.fromEntries(
  TOOLS.map(({ name, description, input, run }) => [
    name,
    tool({ description, inputSchema: input, execute: async (args) => run(args) }),
  ]),
);

export default {
  async fetch(request: Request): Promise<Response> {
    const { messages } = await request.json<{ messages: UIMessage[] }>();
    return streamText({
      model,
      instructions: INSTRUCTIONS,
      messages: await convertToModelMessages(messages),
      tools,
      stopWhen: stepCountIs(10),
    }).toUIMessageStreamResponse();
  },
};
