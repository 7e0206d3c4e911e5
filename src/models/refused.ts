// A request without what its model cannot take. Each of these would otherwise fail every later run
// of the session, or of the agent.
import type { Failure } from "../api/types.ts";
import { type Attachment, noteFor } from "./parts.ts";
import type { ModelMessage, ModelRequest } from "./provider.ts";

const ABOUT_REASONING = /signature|encrypted.content|thinking.? blocks?|reasoning.? item/i;
const ABOUT_ANY_PART =
  /download|multi-?modal|content.{0,20}(must be a string|type)|string.{0,20}array/i;
const ABOUT_PARTS = {
  file: /\bfiles?\b|_file|file_|pdf|document(?!ation)/i,
  image: /image|vision/i,
};
const ABOUT_SETTINGS = {
  temperature: /temperature/i,
  reasoning: /reasoning.effort|\beffort\b|support thinking/i,
};

type Sent = Pick<ModelRequest, "provider" | "messages" | "settings">;

/** What to change in a request, and what the run is to say about it. */
export type Concession = Partial<Sent> & { warning?: Failure };

/** What would answer a provider's `complaint`, if it is about something that can be left out. */
export function concessionTo(complaint: string, sent: Sent): Concession | undefined {
  return (
    renamedLimit(complaint, sent) ??
    withoutReasoning(complaint, sent) ??
    withoutSetting(complaint, sent) ??
    withoutParts(sent.messages, ({ type }) => ABOUT_PARTS[type].test(complaint)) ??
    withoutParts(sent.messages, () => ABOUT_ANY_PART.test(complaint))
  );
}

/** The messages with a note in place of each image or file that `isRefused`, if there is one. */
export function withoutParts(
  all: ModelMessage[],
  isRefused: (part: Attachment) => boolean,
): Concession | undefined {
  const kinds = new Set<string>();
  const messages = all.map((message): ModelMessage => {
    if (message.role === "assistant" || typeof message.content === "string") return message;
    const content = message.content.map((part) => {
      if (part.type === "text" || !isRefused(part)) return part;
      kinds.add(`${part.type}s`);
      return { type: "text" as const, text: noteFor(part) };
    });
    return { ...message, content };
  });
  if (kinds.size === 0) return undefined;
  const message = `It answered without ${[...kinds].join(" and ")} that it cannot read.`;
  return { messages, warning: { code: "attachments_dropped", message } };
}

function withoutReasoning(complaint: string, { messages }: Sent): Concession | undefined {
  const hasReasoning = (message: ModelMessage): boolean =>
    message.role === "assistant" && message.replay !== undefined;
  if (!ABOUT_REASONING.test(complaint) || !messages.some(hasReasoning)) return undefined;
  return { messages: messages.map((it) => (hasReasoning(it) ? { ...it, replay: undefined } : it)) };
}

function withoutSetting(complaint: string, { settings }: Sent): Concession | undefined {
  const name = (["temperature", "reasoning"] as const).find(
    (name) => settings[name] !== undefined && ABOUT_SETTINGS[name].test(complaint),
  );
  if (!name) return undefined;
  const message = `It refused the agent's ${name} of ${settings[name]}, and answered without it.`;
  return {
    settings: { ...settings, [name]: undefined },
    warning: { code: "setting_dropped", message },
  };
}

/** A gateway or a deployment can hide one of OpenAI's reasoning models behind any name. */
function renamedLimit(complaint: string, { provider, settings }: Sent): Concession | undefined {
  const { maxOutputTokens, providerOptions } = settings;
  const options = providerOptions?.[provider];
  const isAsked = /use\W+max_completion_tokens/i.test(complaint);
  if (!isAsked || options?.max_tokens === null) return undefined;
  const renamed = { ...options, max_tokens: null, max_completion_tokens: maxOutputTokens ?? null };
  return { settings: { ...settings, providerOptions: { [provider]: renamed } } };
}
