// OpenAI's Responses API.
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

const FIELDS =
  "model input instructions tools stream store include max_output_tokens reasoning temperature service_tier";

const reasons = (model) => !model.startsWith("gpt-4");

export const responses = {
  path: "/responses",
  error: (message) => ({ error: { message, type: "invalid_request_error" } }),
  overloaded: {
    type: "response.failed",
    response: { error: { code: "server_error", message: "An error occurred." } },
  },
  overflow: "Your input exceeds the context window of this model.",

  check({ body }) {
    const { model, input } = body;
    demandOnly(body, FIELDS, "body");
    demandTools(body.tools, (tool) => [tool.name, tool.parameters]);
    for (const { name, strict, parameters } of body.tools ?? []) {
      const isAllRequired =
        Object.keys(parameters.properties).length === parameters.required?.length;
      demand(strict === false || isAllRequired, `${name}: strict mode requires every property`);
    }
    if (reasons(model)) {
      const takesTemperature = body.reasoning?.effort === "none";
      demand(takesTemperature || !("temperature" in body), "Unsupported parameter: temperature");
    } else demand(!body.reasoning && !body.include, "This model does not reason");

    const ids = new Set();
    const open = new Set();
    input.forEach((item, index) => {
      // This one is llama.cpp's rule.
      demand(item.type || item.role !== "assistant", "Cannot determine type of 'item'");
      if (item.type === "reasoning") {
        demand(item.encrypted_content, `Item ${item.id} not found: store is false`);
        const isOwn = item.encrypted_content === sign(model, item.id);
        demand(isOwn, "The encrypted content could not be verified");
        const isFollowed = input[index + 1]?.id?.endsWith(item.id);
        demand(isFollowed, "A reasoning item was provided without its required following item");
      } else if (item.id?.includes("rs_")) {
        demand(input[index - 1]?.type === "reasoning", `${item.id} lacks its reasoning item`);
      }
      if (item.type === "function_call") {
        demand(LEGAL_NAME.test(item.name), `Invalid name ${item.name}`);
        demand(/^.{1,64}$/.test(item.call_id), "call_id: string too long");
        demand(!ids.has(item.call_id) && ids.add(item.call_id), "Duplicate call_id");
        demandArguments(item.arguments);
        open.add(item.call_id);
      } else if (item.type === "function_call_output") {
        demand(open.delete(item.call_id), `No tool call found for output ${item.call_id}`);
      }
      const content = item.role === "user" ? item.content : item.output;
      for (const part of Array.isArray(content) ? content : []) {
        if (part.type === "input_image") demandImage(part.image_url);
        else if (part.file_data) demand(part.filename, "Missing required parameter: filename");
        else demand(part.type === "input_text", `Invalid value: ${part.type}`);
      }
    });
    demand(open.size === 0, `No tool output found for function call ${[...open]}`);
  },

  events({ text, calls = [], thinking, stop, usage }, { body: { model } }) {
    const status = stop ? "incomplete" : "completed";
    const output = calls.map((call) => ({
      type: "function_call",
      id: newId("fc_"),
      call_id: call.id ?? newId("call_"),
      name: call.name,
      arguments: jsonOf(call),
      status,
    }));
    if (text) {
      output.unshift({
        type: "message",
        id: newId("msg_"),
        role: "assistant",
        status,
        content: [{ type: "output_text", text, annotations: [] }],
        ...(reasons(model) && { phase: calls.length > 0 ? "commentary" : "final_answer" }),
      });
    }
    if (reasons(model)) {
      // The item that follows reasoning names it in its ID, so that the pair can be checked.
      const id = newId("rs_");
      if (output[0]) output[0].id += id;
      output.unshift({ type: "reasoning", id, summary: [], encrypted_content: sign(model, id) });
    }
    const reason = { length: "max_output_tokens", refusal: "content_filter" }[stop];
    const response = {
      status,
      output,
      error: null,
      incomplete_details: reason ? { reason } : null,
      usage: {
        input_tokens: usage.input,
        output_tokens: usage.output,
        input_tokens_details: { cached_tokens: usage.cached },
      },
    };
    return [
      { type: "response.created", response: { status: "in_progress", output: [], error: null } },
      ...output.flatMap((item, output_index) => [
        {
          type: "response.output_item.added",
          output_index,
          item: { type: item.type, id: item.id },
        },
        ...piecesOf(item.type === "reasoning" ? thinking : undefined).map((delta) => ({
          type: "response.reasoning_summary_text.delta",
          output_index,
          delta,
        })),
        ...piecesOf(item.content?.[0].text).map((delta) => ({
          type: "response.output_text.delta",
          output_index,
          delta,
        })),
        { type: "response.output_item.done", output_index, item },
      ]),
      { type: `response.${status}`, response },
    ];
  },
};
