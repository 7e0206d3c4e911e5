// Chat pages ask the chat's own model for titles, tags, follow-ups and the like. Such a request quotes
// the user, so an agent could do again what the user asked. No field or header marks it: only its
// wording does. To take a real request for one costs a second message, and to miss one can cost a
// second payment, so doubt counts for it.

/** A page's own words come before or after what it quotes, within this many characters. */
const EDGE = 400;

/** Those of Open WebUI's requests that have no `<chat_history>`, by how they begin. */
const OPEN_WEBUI =
  /^(### Task:\s+Summarize the conversation|Your task is to reflect the speaker|You have been provided with a set of responses|Available Tools: |You are Open WebUI's private)/;

const CHAT = /\b(conversation|chat|dialog(ue)?|discussion|(first|user's|the) message)s?\b/i;
const TITLE = askingFor("title");
const NAME =
  /\b(give (this|the) (conversation|chat) a (name|title)|(name|title) (this|the) (conversation|chat)\b)/i;
const TITLE_IN_CHINESE = /([会对]话|这句话)[^。]{0,40}(标题|主题)/;
const EXTRAS = askingFor("tags|follow[- ]?up(s| questions)|(search|retrieval) quer(y|ies)");
const ANY_PURPOSE = /\b(title|tags|summar(y|i[sz]e)|follow[- ]?ups?|quer(y|ies)|suggest(ions)?)\b/i;

/** Told to the model, so that a request taken for one by mistake is not answered as if done. */
export const BACKGROUND_NOTE =
  "This looks like a request of the chat page's own, such as for a title, so you have no tools for it. If the user does want something done, say that it was not done, and that they should ask for it in a message of its own.";

/** `system` is the request's system messages, and `input` its last message. */
export function isBackground(system: string[], input: string): boolean {
  const edges = [input.slice(0, EDGE), input.slice(-EDGE)];
  // An ordinary system message may well ask for follow-ups or tags, so only titles count there.
  const openings = [...edges, ...system.map((text) => text.slice(0, EDGE))];
  return (
    /^<chat_history>\r?$/m.test(input) ||
    openings.some((text) => OPEN_WEBUI.test(text) || asksForTitle(text)) ||
    edges.some((text) => EXTRAS.test(text) && CHAT.test(text)) ||
    (quotesChat(input) && edges.some((text) => ANY_PURPOSE.test(text)))
  );
}

function asksForTitle(text: string): boolean {
  return (TITLE.test(text) && CHAT.test(text)) || NAME.test(text) || TITLE_IN_CHINESE.test(text);
}

function quotesChat(text: string): boolean {
  return /^(user|human): /im.test(text) && /^(assistant|ai): /im.test(text);
}

/** Matches "write a short title", but not "create a ticket with a short title". */
function askingFor(things: string): RegExp {
  const verb =
    "generate|create|write|provide|produce|suggest|propose|give|come up with|summari[sz]e[^.]{0,60} in(to)?";
  return new RegExp(`\\b(${verb}) ((?!(with|whose|using|the) )[^\\s.]+ ){0,6}(${things})\\b`, "i");
}
