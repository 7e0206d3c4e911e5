// The fixtures that ask the client for input.
import { acceptedContent, inputRequired } from "@modelcontextprotocol/server";
import { prompt, tool } from "toolpost";
import * as z from "zod";

const form = (field, schema = z.string()) =>
  inputRequired.elicit({
    message: `What is your ${field}?`,
    requestedSchema: z.object({ [field]: schema }),
  });
const sample = inputRequired.createMessage({
  messages: [{ role: "user", content: { type: "text", text: "What is the capital of France?" } }],
  maxTokens: 100,
});
const roots = inputRequired.listRoots();

const asking = (run) =>
  tool({
    description: "Asks the client for input.",
    effect: "read",
    mcp: true,
    run: (_input, { mcp }) => run(mcp.mcpReq),
  });

/** Asks until every request has an answer, then repeats the answers. */
const askingFor = (inputRequests, state = undefined) =>
  asking(({ inputResponses = {}, requestState }) =>
    Object.keys(inputRequests).every((key) => inputResponses[key]) && requestState() === state
      ? `state-ok: ${JSON.stringify(inputResponses)}`
      : inputRequired({ inputRequests, requestState: state }),
  );

const greeting = asking(({ inputResponses }) => {
  const answer = acceptedContent(inputResponses, "user_name", z.object({ name: z.string() }));
  if (answer) return `Hello, ${answer.name}!`;
  return inputRequired({ inputRequests: { user_name: form("name") } });
});
const confirmation = askingFor({ confirm: form("ok", z.boolean()) }, "asked");

export const askingTools = {
  missing_capability: askingFor({ answer: sample }),
  streaming_elicitation: greeting,
  input_required_result_elicitation: greeting,
  input_required_result_sampling: askingFor({ capital_question: sample }),
  input_required_result_list_roots: askingFor({ client_roots: roots }),
  input_required_result_request_state: confirmation,
  input_required_result_tampered_state: confirmation,
  input_required_result_multiple_inputs: askingFor(
    { user_name: form("name"), greeting: sample, client_roots: roots },
    "asked",
  ),
  input_required_result_multi_round: asking(({ requestState }) => {
    if (requestState() === "second") return "Both rounds are done.";
    return requestState() === "first"
      ? inputRequired({ inputRequests: { step2: form("color") }, requestState: "second" })
      : inputRequired({ inputRequests: { step1: form("name") }, requestState: "first" });
  }),
  input_required_result_capabilities: asking(({ envelope, inputResponses }) => {
    if (inputResponses) return "Answered.";
    const { sampling } = envelope["io.modelcontextprotocol/clientCapabilities"];
    return inputRequired({ inputRequests: { answer: sampling ? sample : form("name") } });
  }),
};

export const askingPrompt = prompt({
  description: "Asks the client for input.",
  get(_input, { mcp }) {
    const answer = acceptedContent(mcp.mcpReq.inputResponses, "user_context");
    if (answer) return `Use this context: ${answer.context}`;
    return inputRequired({ inputRequests: { user_context: form("context") } });
  },
});
