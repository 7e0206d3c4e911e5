// Anthropic's Messages API. Signatures bind to the system prompt, tools and earlier messages.
import {
  demand,
  demandImage,
  demandOnly,
  demandTools,
  isObject,
  jsonOf,
  LEGAL_NAME,
  newId,
  piecesOf,
  sign,
} from "./rules.ts";

const FIELDS =
  "model max_tokens messages system tools stream cache_control thinking output_config metadata";

const signatureOf = ({ model, system, tools, messages }, position, thinking) =>
  sign(model, system?.[0].text, tools, messages.slice(0, position), thinking);

export const messages = {
  path: "/v1/messages",
  error: (message) => ({ type: "error", error: { type: "invalid_request_error", message } }),
  overloaded: { type: "error", error: { type: "overloaded_error", message: "Overloaded" } },
  overflow: "prompt is too long: 210000 tokens > 200000 maximum",

  check({ body, headers }) {
    demand(headers["anthropic-version"], "anthropic-version: header is required");
    demandOnly(body, FIELDS, "body");
    demand(body.max_tokens > (body.thinking?.budget_tokens ?? 0), "max_tokens is too low");
    demandTools(
      body.tools,
      (tool) => [tool.name, tool.input_schema],
      (node, isRoot) => {
        for (const key of Object.keys(isRoot ? node.properties : {})) {
          demand(/^[\w.-]{1,64}$/.test(key), `Property keys should match pattern: ${key}`);
        }
      },
    );
    body.system?.forEach(checkBlock);
    const ids = new Set();
    let open = [];
    body.messages.forEach(({ role, content }, position) => {
      demand(position > 0 || role === "user", "The first message must use the user role");
      demand(content.length > 0, `messages.${position}: content must not be empty`);
      demand(content.at(-1).type !== "thinking", "The final block cannot be `thinking`");
      const answered = content.filter(({ type }) => type === "tool_result");
      demand(
        answered.length === open.length && open.every((id, i) => content[i].tool_use_id === id),
        `messages.${position}: each tool_use needs its tool_result immediately after`,
      );
      open = content.filter(({ type }) => type === "tool_use").map(({ id }) => id);
      for (const id of open) demand(!ids.has(id) && ids.add(id), "tool_use ids must be unique");
      for (const block of content) {
        checkBlock(block);
        if (block.type !== "thinking") continue;
        const isIntact = block.signature === signatureOf(body, position, block.thinking);
        demand(isIntact, `messages.${position}: Invalid \`signature\` in \`thinking\` block`);
      }
    });
    demand(body.messages.at(-1)?.role === "user", "The conversation must end with a user message");
  },

  events({ text, calls = [], thinking = "Let me see.", stop, usage }, { body }) {
    const signature = signatureOf(body, body.messages.length, thinking);
    const deltas = (type, field, whole) => piecesOf(whole).map((it) => ({ type, [field]: it }));
    const blocks = [
      [
        { type: "thinking", thinking: "", signature: "" },
        ...deltas("thinking_delta", "thinking", thinking),
        { type: "signature_delta", signature },
      ],
      ...(text ? [[{ type: "text", text: "" }, ...deltas("text_delta", "text", text)]] : []),
      ...calls.map((call) => [
        { type: "tool_use", id: call.id ?? newId("toolu_"), name: call.name, input: {} },
        ...deltas("input_json_delta", "partial_json", jsonOf(call)),
      ]),
    ];
    const ending = calls.length > 0 ? "tool_use" : "end_turn";
    const stop_reason = { length: "max_tokens", refusal: "refusal" }[stop] ?? ending;
    const counted = {
      input_tokens: usage.input - usage.cached - 1,
      cache_creation_input_tokens: 1,
      cache_read_input_tokens: usage.cached,
      output_tokens: 1,
    };
    return [
      { type: "message_start", message: { role: "assistant", content: [], usage: counted } },
      { type: "ping" },
      ...blocks.flatMap(([content_block, ...rest], index) => [
        { type: "content_block_start", index, content_block },
        ...rest.map((delta) => ({ type: "content_block_delta", index, delta })),
        { type: "content_block_stop", index },
      ]),
      {
        type: "message_delta",
        delta: { stop_reason },
        usage: { input_tokens: null, output_tokens: usage.output },
      },
      { type: "message_stop" },
    ];
  },
};

function checkBlock(block) {
  const { type, source } = block;
  if (type === "text") demand(block.text.trim(), "text blocks must contain non-whitespace text");
  if (source?.type === "url") demand(source.url.startsWith("http"), "Only HTTP URLs are supported");
  else if (type === "document") demand(source.media_type === "application/pdf", "Not a PDF");
  else if (source) demandImage(`data:${source.media_type};base64,`);
  if (type === "tool_use") {
    demand(/^[\w-]+$/.test(block.id), `tool_use.id: ${block.id} does not match the pattern`);
    demand(LEGAL_NAME.test(block.name), `tool_use.name: ${block.name} does not match the pattern`);
    demand(isObject(block.input), "tool_use.input: Input should be a valid dictionary");
  }
  if (type !== "tool_result") return;
  demand(
    !block.is_error || block.content.length > 0,
    "content cannot be empty if is_error is true",
  );
  if (Array.isArray(block.content)) block.content.forEach(checkBlock);
}
