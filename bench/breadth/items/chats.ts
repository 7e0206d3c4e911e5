// Agents behind the OpenAI API and `useChat`.
import { equal } from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { API, ask, repeat } from "../../harness/http.ts";
import { checkStreamed } from "../../parts/chat.ts";
import { ANSWER, run } from "../../parts/workloads.ts";
import type { Items } from "./item.ts";

/** Stores a chat of N messages, and gives a way to load them as a page does. */
async function storeChat(origin: string, size: number): Promise<() => Promise<object[]>> {
  await repeat(size / 2, 1, () => run(origin, "chat"));
  return async () => {
    const url = `${origin}${API}/chat/ui/clerk/chat/messages`;
    const { messages } = await ask<{ messages: object[] }>(url);
    equal(messages.length, size);
    return messages;
  };
}

export const CHATS: Items = {
  chat: {
    what: "`chat/completions` after N messages",
    sizes: [20],
    count: 10,
    setUp: (origin, size) => async () => {
      const messages = Array.from({ length: size + 1 }, (_, index) =>
        index % 2 ? { role: "assistant", content: ANSWER } : { role: "user", content: "And now?" },
      );
      type Completion = { choices: { message: { content: string } }[] };
      const { choices } = await ask<Completion>(`${origin}${API}/chat/completions`, {
        model: "clerk",
        messages,
      });
      equal(choices[0]?.message.content, ANSWER);
    },
  },
  "use-chat": {
    what: "a `useChat` run after N messages, which the page sends too",
    sizes: [20],
    count: 5,
    async setUp(origin, size) {
      const earlier = await (await storeChat(origin, size))();
      return () => {
        const message = {
          id: randomUUID(),
          role: "user",
          parts: [{ type: "text", text: "And now?" }],
        };
        const body = { id: "chat", messages: [...earlier, message] };
        return checkStreamed(`${origin}${API}/chat/ui/clerk`, body, "text-delta");
      };
    },
  },
  reload: {
    what: "loading a `useChat` page of N messages",
    sizes: [20],
    count: 5,
    setUp: storeChat,
  },
};
