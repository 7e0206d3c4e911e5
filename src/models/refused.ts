import { textOf } from "./parts.ts";
import type { ModelMessage } from "./provider.ts";

const ABOUT_REASONING = /signature|encrypted.content|thinking.? blocks?|reasoning.? item/i;
const ABOUT_IMAGES = /image|vision|multi-?modal|download|content.{0,20}must be a string/i;

/**
 * The history without what a provider's `complaint` is about, if that is stored reasoning or
 * images and the history has any. Either would otherwise fail every later run of the session.
 */
export function withoutRefused(
  messages: ModelMessage[],
  complaint: string,
): ModelMessage[] | undefined {
  const plainer = messages.map((message): ModelMessage => {
    if (message.role === "assistant") {
      const isRefused = message.replay !== undefined && ABOUT_REASONING.test(complaint);
      return isRefused ? { ...message, replay: undefined } : message;
    }
    const { content } = message;
    const hasImage = Array.isArray(content) && content.some(({ type }) => type === "image");
    return hasImage && ABOUT_IMAGES.test(complaint)
      ? { ...message, content: textOf(content) }
      : message;
  });
  return plainer.some((message, index) => message !== messages[index]) ? plainer : undefined;
}
