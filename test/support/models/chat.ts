// Chat Completions, with the rules of each server that has a preset.
import { chunk } from "./frames.ts";
import { checkGeminiSchema } from "./gemini.ts";
import {
  demand,
  demandArguments,
  demandImage,
  demandOnly,
  demandTools,
  jsonOf,
  LEGAL_NAME,
  newId,
  piecesOf,
  sign,
} from "./rules.ts";

const PDF_PARTS = { compatible: "file", openrouter: "file", mistral: "document_url" };
const ASSISTANT_EXTRAS = {
  compatible: "reasoning_content",
  deepseek: "reasoning_content",
  openrouter: "reasoning_details",
};

export const chat = {
  path: "/chat/completions",
  error: (message) => ({ error: { message, type: "invalid_request_error" } }),
  overloaded: { error: { code: 502, message: "Provider returned error" } },
  overflow: "This model's maximum context length is 128000 tokens.",

  check({ provider, body }) {
    demandTools(
      body.tools,
      (tool) => [tool.function.name, tool.function.parameters],
      provider === "gemini" ? checkGeminiSchema : undefined,
    );
    demand(provider !== "mistral" || !body.stream_options, "stream_options: extra_forbidden");
    const efforts = provider === "mistral" ? /high|none/ : /./;
    demand(efforts.test(body.reasoning_effort ?? "none"), "reasoning_effort is not supported");
    for (const name of body.model.includes("gpt-6") ? ["max_tokens", "temperature"] : []) {
      demand(!(name in body), `Unsupported parameter: '${name}'`);
    }
    const ids = new Set();
    let open = [];
    let previous = "";
    for (const message of body.messages) {
      const { role, content } = message;
      if (role === "tool") {
        demand(open.shift() === message.tool_call_id, "A tool message must answer a tool call");
      } else demand(open.length === 0, `No tool message answers ${open}`);
      demand(role !== previous || role === "tool", "Conversation roles must alternate");
      const followsResult = provider === "mistral" && role === "user" && previous === "tool";
      demand(!followsResult, "Unexpected role 'user' after role 'tool'");
      previous = role;

      if (typeof content !== "string") {
        demand(role === "user" && Array.isArray(content), `${role} content is not a string`);
        for (const part of content) checkPart(part, provider);
      }
      demand(content.length > 0 || message.tool_calls, `The ${role} message is empty`);
      if (role !== "assistant") continue;
      checkAssistant(message, provider, body.model);
      open = (message.tool_calls ?? []).map(({ id }) => id);
      for (const id of open) demand(!ids.has(id) && ids.add(id), `Duplicate tool call id ${id}`);
    }
    demand(open.length === 0, `No tool message answers ${open}`);
    demand(previous !== "assistant", "Expected last role User or Tool");
  },

  events({ text, calls = [], thinking = "Let me see.", stop, usage }, { provider, body }) {
    const deltas = [{ role: "assistant", content: "" }];
    if (provider === "deepseek") {
      deltas.push(...piecesOf(thinking).map((piece) => ({ reasoning_content: piece })));
    }
    if (provider === "openrouter") {
      const signature = sign(body.model, thinking);
      for (const fields of [...piecesOf(thinking).map((text) => ({ text })), { signature }]) {
        deltas.push({ reasoning_details: [{ type: "reasoning.text", index: 0, ...fields }] });
      }
    }
    deltas.push(...piecesOf(text).map((content) => ({ content })));
    calls.forEach((call, index) => {
      const id = call.id ?? newId(provider === "mistral" ? "" : "call_");
      const head = { index, id, type: "function", function: { name: call.name, arguments: "" } };
      if (provider === "gemini" && index === 0) {
        head.extra_content = { google: { thought_signature: sign(body.model) } };
      }
      const rest = piecesOf(jsonOf(call)).map((json) => ({ index, function: { arguments: json } }));
      deltas.push(...[head, ...rest].map((delta) => ({ tool_calls: [delta] })));
    });
    const finish = { length: "length", refusal: "content_filter" }[stop];
    const counted = {
      prompt_tokens: usage.input,
      completion_tokens: usage.output,
      prompt_tokens_details: { cached_tokens: usage.cached },
    };
    const reportsUsage = provider === "mistral" || body.stream_options?.include_usage;
    return [
      ...deltas.map((delta) => chunk(delta)),
      chunk({}, finish ?? (calls.length > 0 ? "tool_calls" : "stop")),
      ...(reportsUsage ? [{ choices: [], usage: counted }] : []),
      "[DONE]",
    ];
  },
};

function checkPart({ type, image_url }, provider) {
  const isBlind = ["deepseek", "workers-ai"].includes(provider);
  demand(type === "text" || !isBlind, `unknown variant \`${type}\``);
  const isPdf = provider === "gemini" && image_url?.url.startsWith("data:application/pdf;");
  if (type === "image_url" && !isPdf) demandImage(image_url.url);
  demand(["text", "image_url", PDF_PARTS[provider]].includes(type), `Invalid part type: ${type}`);
}

function checkAssistant(message, provider, model) {
  demandOnly(message, `role content tool_calls ${ASSISTANT_EXTRAS[provider]}`, "assistant");
  const hasReasoning = provider !== "deepseek" || typeof message.reasoning_content === "string";
  demand(hasReasoning, "The reasoning_content in the thinking mode must be passed back");
  for (const { text = "", signature } of message.reasoning_details ?? []) {
    demand(signature === sign(model, text), "Invalid `signature` in `thinking` block");
  }
  demand(message.tool_calls?.length !== 0, "tool_calls: [] is too short");
  message.tool_calls?.forEach((call, index) => {
    const takesExtra = ["gemini", "compatible"].includes(provider);
    demandOnly(call, `id type function${takesExtra ? " extra_content" : ""}`, "tool_calls");
    demand(LEGAL_NAME.test(call.function.name), `Invalid function name ${call.function.name}`);
    demandArguments(call.function.arguments);
    demand((provider === "mistral" ? /^[a-z\d]{9}$/i : /./).test(call.id), `Bad id ${call.id}`);
    if (provider !== "gemini" || index > 0) return;
    const signature = call.extra_content?.google.thought_signature;
    const isValid = [sign(model), "skip_thought_signature_validator"].includes(signature);
    demand(isValid, "Function call is missing a thought_signature");
  });
}
