// `offline/demo`: a stand-in for a model, so that an agent can be tried with no key or network.
import { CALL_TOOL, SEARCH_TOOLS } from "../../api/names.ts";
import { MAX_QUERY_CHARS } from "../../api/requests.ts";
import type { ToolMessage } from "../../api/types.ts";
import type { ToolContract } from "../../catalog/agent.ts";
import type { SearchResult } from "../../search/results.ts";
import { parseOr } from "../../util/json.ts";
import { textOf } from "../parts.ts";
import {
  type ModelAnswer,
  ModelError,
  type ModelMessage,
  type ModelRequest,
  type ModelTurn,
} from "../provider.ts";
import { unreadIn } from "./fill.ts";
import { pickTools } from "./pick.ts";
import { answered, questionFor } from "./question.ts";
import { identifiersIn } from "./words.ts";

const NOTICE = "(I am offline/demo, a rule-based stand-in for a real model.)";
const GREETING = /^\W*(hello|hi|hey|help|what can you do)\W*$/i;
const LATE_RESULT =
  /^\[A notice, not from the user, about your call of (\S+) with [^\n]*has (succeeded|ended)[^\n]*\n(.*)/s;
/** The rules are made for sentences. */
const LONGEST_REQUEST = 4000;
const LONGEST_QUOTE = 2000;
const MATCHES = 10;

export function generate(request: ModelRequest): ModelAnswer {
  if (request.model !== "demo") {
    throw new ModelError("fatal", "The only offline model is offline/demo.");
  }
  const answer = respond(request);
  if (typeof answer !== "string") return answer;
  const text = `${answer}\n\n${NOTICE}`;
  for (const delta of text.match(/.{1,24}/gsu) ?? []) request.onText(delta);
  return { text };
}

function respond({ messages, tools, purpose, outputSchema }: ModelRequest): ModelAnswer | string {
  if (purpose === "summary") {
    // Identifiers are all that later turns take from earlier ones.
    const names = identifiersIn(messages.map(({ content }) => textOf(content)).join("\n"));
    return `Identifiers in the earlier messages: ${names.slice(-20).join(", ") || "none"}.`;
  }
  const results = messages.slice(messages.findLastIndex(({ role }) => role !== "tool") + 1);
  const [result] = results as ToolMessage[];
  const late = !result && lateResultIn(messages);
  if (late) return late;
  const canSearch = tools.some(({ name }) => name === SEARCH_TOOLS);
  if (canSearch && (!result || result.name === SEARCH_TOOLS)) return searchAndAct(tools, messages);
  if (!result) return act(tools, messages);
  if (outputSchema && !result.isError) return { text: textOf(result.content) };
  return (results as ToolMessage[]).map(report).join("\n");
}

/** Searches for the user's words, and then acts as if it had been shown what it has found so far. */
function searchAndAct(tools: ToolContract[], messages: ModelMessage[]): ModelAnswer | string {
  const last = messages.at(-1) as ModelMessage;
  const query = textOf(last.content, "").trim().slice(0, MAX_QUERY_CHARS);
  if (last.role !== "tool" && query) {
    return { text: "", calls: [{ name: SEARCH_TOOLS, input: { query, limit: MATCHES } }] };
  }
  const isSearch = (message: ModelMessage): boolean =>
    (message.role === "tool" ? message : (message as ModelTurn).toolCalls?.[0])?.name ===
    SEARCH_TOOLS;
  const found = messages
    .filter((message) => message.role === "tool" && isSearch(message))
    .slice(-2)
    .flatMap(({ content }) => (parseOr(textOf(content), {}) as Partial<SearchResult>).tools ?? [])
    .map((shown) => ({ ...shown, tool: shown.name.replace("_", "."), digest: "" }));
  const shown = tools.filter(({ name }) => name !== SEARCH_TOOLS && name !== CALL_TOOL);
  const known = new Map([...found, ...shown].map((tool) => [tool.name, tool]));
  if (known.size === 0) return "I cannot help with that: I found no tool for it.";
  return act(
    [...known.values()],
    messages.filter((message) => !isSearch(message)),
  );
}

function act(tools: ToolContract[], messages: ModelMessage[]): ModelAnswer | string {
  const [latest = "", ...earlier] = messages
    .filter(({ role }) => role === "user")
    .slice(-20)
    .map(({ content }) => textOf(content, ""))
    .reverse();
  if (latest.length > LONGEST_REQUEST) return "I cannot help with a request as long as that.";
  const context = earlier.filter((text) => text.length <= LONGEST_REQUEST);
  let picked = pickTools(tools, latest, context);
  if (picked.length === 0) picked = answered(tools, textOf(messages.at(-2)?.content ?? ""), latest);
  if (picked.length === 0 && /^(and|what about|how about)\b/i.test(latest)) {
    const name = messages.findLast((message) => message.role === "tool")?.name;
    const again = tools.filter((tool) => tool.name === name && tool.effect === "read");
    picked = pickTools(again, `${name} ${latest}`, context);
  }

  const [choice, rival] = picked;
  if (!choice) {
    if (tools.length === 0) return "I cannot help with that: I have no tools.";
    const opening = GREETING.test(latest)
      ? "Hello."
      : "I cannot help with that: none of my tools clearly fits.";
    return `${opening} You can ask for:\n${listOf(tools)}`;
  }
  const tied = picked.map(({ tool }) => tool);
  if (rival && tied.some(({ effect }) => effect !== "read")) {
    return `Name the tool you mean:\n${listOf(tied)}`;
  }
  const { tool, input, missing } = choice;
  if (missing.length > 0) return questionFor(choice);
  // A word that the rules passed over may be a condition, or say that something else was meant.
  const unread = tool.effect === "read" ? [] : unreadIn(latest, tool, input);
  if (unread.length === 0) return { text: "", calls: [{ name: tool.name, input }] };
  return `I changed nothing, because I do not understand "${unread.join(" ")}". If this is the call you mean, send it:\n${tool.name} ${JSON.stringify(input)}`;
}

/** A call that waited while the user went on talking has its result in a user's message. */
function lateResultIn(messages: ModelMessage[]): string | undefined {
  const [, name, ending, quoted] = LATE_RESULT.exec(textOf(messages.at(-1)?.content ?? "")) ?? [];
  return (
    name &&
    report({ name, content: `${quoted}`.replace(/^> /gm, ""), isError: ending !== "succeeded" })
  );
}

function report({
  name,
  content,
  isError,
}: Pick<ToolMessage, "name" | "content" | "isError">): string {
  const text = textOf(content, "[an image]");
  const quote = text.length > LONGEST_QUOTE ? `${text.slice(0, LONGEST_QUOTE)}…` : text;
  return `${name} ${isError ? "refused or failed" : "answered"}: ${quote.toWellFormed()}`;
}

function listOf(tools: ToolContract[]): string {
  const lines = tools
    .slice(0, 20)
    .map(({ name, description }) => `- ${name}: ${description.split(/\n|(?<=\.) /, 1)}`);
  return lines.join("\n") + (tools.length > lines.length ? "\n- and more" : "");
}
