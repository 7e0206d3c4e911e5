import { createOpenAI } from "@ai-sdk/openai";
import { Think } from "@cloudflare/think";
import { type LanguageModel, type ToolSet, tool } from "ai";
import { INSTRUCTIONS, TOOLS, toSession } from "../workers/workload.ts";

const tools = Object.fromEntries(
  TOOLS.map(({ name, description, input, run }) => [
    name,
    tool({ description, inputSchema: input, execute: async (args) => run(args) }),
  ]),
);

export class Session extends Think {
  override getModel(): LanguageModel {
    return createOpenAI({ baseURL: this.env.COMPATIBLE_BASE_URL, apiKey: "none" }).chat("bench");
  }

  override getSystemPrompt(): string {
    return INSTRUCTIONS;
  }

  override getTools(): ToolSet {
    return tools;
  }

  override async onRequest(request: Request): Promise<Response> {
    const { input } = await request.json<{ input: string }>();
    const { message } = await this.runTurn({ input });
    const texts = message?.parts.map((part) => (part.type === "text" ? part.text : ""));
    return Response.json({ text: texts?.join("") });
  }
}

export default toSession;
