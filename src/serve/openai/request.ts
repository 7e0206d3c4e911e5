// Chat clients send many more fields. Those, such as `temperature`, are the agent's to set.
import * as z from "zod";
import { ApiError } from "../../api/errors.ts";
import type { AssistantMessage, Message, Part, UserMessage } from "../../api/types.ts";
import type { NewRun } from "../../executor/runs.ts";
import { textOf } from "../../models/parts.ts";
import { isObject } from "../../util/json.ts";
import { attachmentOf } from "../attachments.ts";
import { BACKGROUND_NOTE, isBackground } from "./background.ts";

const part = z.discriminatedUnion(
  "type",
  [
    z.looseObject({ type: z.literal("text"), text: z.string() }),
    z.looseObject({ type: z.literal("refusal"), refusal: z.string() }),
    // Thoughts that another model had earlier in the chat.
    z.looseObject({ type: z.enum(["thinking", "redacted_thinking", "reasoning"]) }),
    z.looseObject({
      type: z.literal("image_url"),
      image_url: z.union([z.string(), z.looseObject({ url: z.string() })]),
    }),
    z.looseObject({
      type: z.literal("file"),
      file: z.looseObject({ file_data: z.string().nullish(), filename: z.string().nullish() }),
    }),
  ],
  "only text, image_url and file parts are supported",
);

const message = z.looseObject({
  role: z.enum(["system", "developer", "user", "assistant", "tool", "function"]),
  content: z.union([z.string(), z.array(part)]).nullish(),
  refusal: z.string().nullish(),
  tool_calls: z.array(z.unknown()).nullish(),
  function_call: z.looseObject({}).nullish(),
  tool_call_id: z.string().nullish(),
  name: z.string().nullish(),
});

const toolChoice = z.union([z.string(), z.looseObject({})]).nullish();

export const chatRequest = z.looseObject({
  model: z.string().max(256),
  messages: z.array(message),
  stream: z.boolean().nullish(),
  stream_options: z.looseObject({ include_usage: z.boolean().nullish() }).nullish(),
  response_format: z.looseObject({ type: z.string() }).nullish(),
  n: z.literal(1, "a request is one run, which gives one choice").nullish(),
  tools: z.array(z.unknown()).nullish(),
  tool_choice: toolChoice,
  functions: z.array(z.unknown()).nullish(),
  function_call: toolChoice,
});

type ChatRequest = z.output<typeof chatRequest>;
type ChatMessage = z.output<typeof message>;
type Conversation = Pick<NewRun, "extraInstructions" | "withoutTools" | "history" | "input">;

/** Without it, a request that was stopped or failed would read as part of the next one. */
const UNANSWERED = "[My answer was lost or stopped. I may have done some of what was asked.]";

/** What a run needs of the request. One with an idempotency key is a program's, never a page's. */
export function conversationOf(
  request: ChatRequest,
  { hasKey }: { hasKey: boolean },
): Conversation {
  const offersTools = !!(request.tools?.length || request.functions?.length);
  if (offersTools && [request.tool_choice, request.function_call].some(forcesCall)) {
    const message =
      "An agent runs its own tools on the server and cannot call yours, so tool_choice cannot force one.";
    throw new ApiError("invalid_request", message);
  }
  const { system, history, input } = readMessages(request.messages);
  // A page offers its tools only with the user's own messages.
  const withoutTools = !hasKey && !offersTools && isBackground(system, textOf(input));
  // Many clients always send a system message, empty until someone writes one.
  const extra = [...system, withoutTools ? BACKGROUND_NOTE : ""].join("\n\n").trim();
  return { history, input, extraInstructions: extra || undefined, withoutTools };
}

function forcesCall(choice: z.output<typeof toolChoice>): boolean {
  const mode =
    isObject(choice) && isObject(choice.allowed_tools) ? choice.allowed_tools.mode : choice;
  return !!mode && mode !== "auto" && mode !== "none";
}

/** A client's messages as a run's. Its calls and results become prose, which can do nothing. */
function readMessages(messages: ChatMessage[]): {
  system: string[];
  history: Message[];
  input: string | Part[];
} {
  const system: string[] = [];
  const history: (UserMessage | AssistantMessage)[] = [];
  for (const message of messages) {
    const content = contentOf(message);
    const { role, refusal, tool_calls, function_call, tool_call_id, name } = message;
    if (role === "system" || role === "developer") system.push(textOf(content));
    else if (role === "user") {
      // Some pages leave out a failed answer, so a message that was sent again comes twice.
      const isResent = history.at(-1)?.role === "user" && history.at(-1)?.content === content;
      if (!isResent) history.push({ role, content });
    } else if (role === "assistant") {
      const calls = [...(tool_calls ?? []), ...(function_call ? [function_call] : [])];
      const notes = calls.map(
        (call) => `[The client says this was called: ${JSON.stringify(call)}]`,
      );
      const text = [textOf(content), refusal, ...notes].filter(Boolean).join("\n");
      // An empty one at the end is the page's placeholder for the answer that it is asking for.
      if (text.trim()) history.push({ role, content: text });
      else if (message !== messages.at(-1) && history.at(-1)?.role === "user")
        history.push({ role, content: UNANSWERED });
    } else {
      const note = `[The client says this was the result of ${tool_call_id ?? name ?? "a call"}]`;
      history.push({ role: "user", content: `${note}\n${textOf(content)}` });
    }
  }

  const last = history.pop();
  if (last?.role !== "user" || last.content.length === 0) {
    throw new ApiError(
      "invalid_request",
      "messages must end with a user message that has content.",
    );
  }
  // Chat pages often open with a greeting, but providers want the user to speak first.
  if (history[0]?.role === "assistant") history.unshift({ role: "user", content: "(Start.)" });
  return { system, history, input: last.content };
}

function contentOf({ content }: ChatMessage): string | Part[] {
  if (!Array.isArray(content)) return content ?? "";
  const parts = content.flatMap((part): Part | [] => {
    if (part.type === "text") return { type: "text", text: part.text };
    if (part.type === "refusal") return { type: "text", text: part.refusal };
    if (part.type === "file")
      return demandAttachment(part.file.file_data ?? "", "file", part.file.filename);
    if (part.type !== "image_url") return [];
    return demandAttachment(
      typeof part.image_url === "string" ? part.image_url : part.image_url.url,
      "image",
    );
  });
  return parts.some(({ type }) => type !== "text") ? parts : textOf(parts);
}

function demandAttachment(url: string, kind: "image" | "file", name?: string | null): Part {
  const attachment = attachmentOf(url, kind, name);
  if (attachment) return attachment;
  const message =
    kind === "image"
      ? "An image_url must be an http(s) URL, or data:image/…;base64, and valid base64."
      : "A file must be a PDF, in file_data: an http(s) URL, or data:application/pdf;base64, and valid base64.";
  throw new ApiError("invalid_request", message);
}
