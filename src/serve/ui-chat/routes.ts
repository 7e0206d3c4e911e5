// Each agent as the back end of the AI SDK's `useChat`. The chat's ID is the session's.

import type { Context } from "hono";
import { UiChatRequest } from "../../api/requests.ts";
import type { Scope } from "../../catalog/context.ts";
import { readBody } from "../body.ts";
import { pageOf } from "../parameters.ts";
import type { RouteTable } from "../route.ts";
import type { Chat } from "./chat.ts";

const CHAT = "/chat/ui/:agent";

export const uiChatRoutes: RouteTable = (executor) => {
  async function chatOf(
    c: Context,
    scope: Scope,
    sessionId = c.req.param("sessionId"),
  ): Promise<Chat> {
    const { Chat } = await import("./chat.ts");
    return new Chat(executor, scope, c.req.param("agent") as string, sessionId as string);
  }
  const streamed = { answer: undefined, events: "UiChunk", endMark: "[DONE]" } as const;

  return [
    {
      ...streamed,
      method: "POST",
      path: CHAT,
      operationId: "uiChat",
      summary: "Send a useChat page's new message or decisions, and stream the answer",
      body: UiChatRequest,
      async handle(c, scope) {
        // No number in it is used, and earlier outputs may hold any.
        const request = await readBody(c, executor.limits, UiChatRequest, JSON.parse);
        return (await chatOf(c, scope, request.id)).submit(request);
      },
    },
    {
      ...streamed,
      method: "GET",
      path: `${CHAT}/:sessionId/stream`,
      operationId: "resumeUiChat",
      summary: "The chat's unfinished answer, from its start",
      otherwise: "no content",
      handle: async (c, scope) => (await chatOf(c, scope)).resume(),
    },
    {
      method: "GET",
      path: `${CHAT}/:sessionId/messages`,
      operationId: "uiChatMessages",
      summary:
        "The chat's latest runs as UIMessages, oldest first; the cursor leads to earlier ones",
      parameters: ["limit", "cursor"],
      answer: "UiMessagePage",
      handle: async (c, scope) => (await chatOf(c, scope)).history(pageOf(c)),
    },
    {
      method: "POST",
      path: `${CHAT}/:sessionId/cancel`,
      operationId: "cancelUiChat",
      summary: "Cancel the chat's latest run",
      answer: "Run",
      handle: async (c, scope) => (await chatOf(c, scope)).cancel(),
    },
  ];
};
