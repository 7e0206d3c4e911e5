import {
  AbstractChat,
  DefaultChatTransport,
  lastAssistantMessageIsCompleteWithApprovalResponses,
  lastAssistantMessageIsCompleteWithToolCalls,
  validateUIMessages,
} from "ai";

export const API = "/agents/api/v1/chat/ui/a";

/** The class behind `useChat`, with its state in a plain object. It sends decisions by itself. */
export class Page extends AbstractChat {
  /** The bodies of its POSTs, and the tools that it was asked to run. */
  sent = [];
  askedToRun = [];

  constructor(worker, { id = "s", key = worker.key, messages = [] } = {}) {
    const state = {
      status: "ready",
      messages,
      pushMessage: (message) => state.replaceMessage(state.messages.length, message),
      popMessage: () => state.messages.pop(),
      replaceMessage(index, message) {
        state.messages = state.messages.toSpliced(index, 1, structuredClone(message));
      },
      snapshot: (value) => structuredClone(value),
    };
    const transport = new DefaultChatTransport({
      api: API,
      headers: { authorization: `Bearer ${key}` },
      fetch: (url, init) => {
        if (init.body) this.sent.push(JSON.parse(init.body));
        return worker.fetch(url, init);
      },
    });
    super({
      id,
      state,
      transport,
      onToolCall: ({ toolCall }) => void this.askedToRun.push(toolCall.toolName),
      sendAutomaticallyWhen: (chat) =>
        lastAssistantMessageIsCompleteWithApprovalResponses(chat) ||
        lastAssistantMessageIsCompleteWithToolCalls(chat),
    });
  }

  say(text) {
    return this.sendMessage({ text });
  }

  part(type) {
    return this.messages.flatMap(({ parts }) => parts).findLast((part) => part.type === type);
  }
}

/** The stored conversation, which must pass the SDK's own check. */
export async function historyOf(worker, { id = "s", key } = {}) {
  const { messages } = (await worker.api(`chat/ui/a/${id}/messages`, undefined, { key })).body;
  return messages.length > 0 ? validateUIMessages({ messages }) : [];
}

/** Each message as a line, such as `assistant: s_pay output-available | Paid.` */
export function linesOf(messages) {
  return messages.map(({ role, parts }) => {
    const shown = parts.flatMap(({ type, text, state, data, mediaType }) => {
      if (type.startsWith("tool-")) return `${type.slice(5)} ${state}`;
      if (type === "data-call")
        return ["ok", "error"].includes(data.status) ? [] : `(${data.status})`;
      return { text, reasoning: `[${text}]`, file: mediaType }[type] ?? [];
    });
    return `${role}: ${shown.join(" | ")}`;
  });
}
