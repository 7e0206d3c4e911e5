// The suite's fixtures, written on the public API. The service `test` gives them their `test_` names.
import { content, createWorker, prompt, resource, service, ToolError, tool } from "toolpost";
import * as z from "zod";
import { askingPrompt, askingTools } from "./asking.ts";
import { rewritten, taskServices, tidy } from "./tasks.ts";

const PNG =
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg==";
const WAV = "UklGRiQAAABXQVZFZm10IBAAAAABAAEAQB8AAIA+AAACABAAZGF0YQAAAAA=";

const image = { type: "image", mimeType: "image/png", data: PNG };
const text = (text) => ({ type: "text", text });
const embedded = (uri) => ({
  type: "resource",
  resource: { uri, mimeType: "text/plain", text: "Embedded text." },
});
const fromUser = (...blocks) => blocks.map((content) => ({ role: "user", content }));
const read = (description, run, more = {}) => tool({ description, effect: "read", run, ...more });

const logging = read(
  "Logs three lines.",
  async (_input, { mcp }) => {
    for (const line of ["started", "processing", "completed"]) {
      await mcp.mcpReq.log("info", `Tool execution ${line}`);
      await scheduler.wait(50);
    }
    return "Logged.";
  },
  { mcp: true },
);

const tools = {
  simple_text: read("Returns text.", () => "This is a simple text response for testing."),
  image_content: read("Returns an image.", () => content([image])),
  audio_content: read("Returns audio.", () =>
    content([{ type: "audio", mimeType: "audio/wav", data: WAV }]),
  ),
  embedded_resource: read("Returns a resource.", () => content([embedded("test://embedded")])),
  multiple_content_types: read("Returns three kinds of block.", () =>
    content([text("Three kinds:"), image, embedded("test://mixed")]),
  ),
  error_handling: read("Always fails.", () => {
    throw new ToolError("This tool always fails.");
  }),
  tool_with_progress: read("Reports progress.", async (_input, ctx) => {
    for (const progress of [0, 50, 100]) {
      ctx.progress({ progress, total: 100 });
      await scheduler.wait(50);
    }
    return "Done.";
  }),
  tool_with_logging: logging,
  logging_tool: logging,
  routed: read("Repeats an argument in a header.", ({ region }) => region, {
    input: z.object({ region: z.string().meta({ "x-mcp-header": "Region" }) }),
  }),
  greet: read("Greets.", ({ name }) => `Hello, ${name}!`),
  ...askingTools,
};

const prompts = {
  simple_prompt: prompt({ description: "Takes nothing.", get: () => "A simple prompt." }),
  prompt_with_arguments: prompt({
    description: "Takes two arguments.",
    input: z.object({ arg1: z.string(), arg2: z.string() }),
    complete: { arg1: ["paris", "park", "party"] },
    get: ({ arg1, arg2 }) => `Prompt with arguments: arg1='${arg1}', arg2='${arg2}'`,
  }),
  prompt_with_embedded_resource: prompt({
    description: "Embeds a resource.",
    input: z.object({ resourceUri: z.string() }),
    get: ({ resourceUri }) => fromUser(embedded(resourceUri), text("Read the above.")),
  }),
  prompt_with_image: prompt({
    description: "Shows an image.",
    get: () => fromUser(image, text("Describe the above.")),
  }),
  input_required_result_prompt: askingPrompt,
};

const resources = {
  text: resource({ uri: "test://static-text", description: "Text.", read: () => "Static text." }),
  binary: resource({
    uri: "test://static-binary",
    description: "Bytes.",
    mimeType: "image/png",
    read: () => Uint8Array.fromBase64(PNG),
  }),
  watched: resource({ uri: "test://watched-resource", description: "Text.", read: () => "Still." }),
  data: resource({
    uri: "test://template/{id}/data",
    description: "Data by ID.",
    read: ({ id }) => ({ id, data: `Data for ID: ${id}` }),
  }),
};

// The suite sends no key.
const { fetch, Session, Directory } = createWorker({
  services: [service("test", { tools, prompts, resources }), ...taskServices],
  providers: { tidy },
  auth: "none",
});

export { Directory, Session };
export default {
  fetch: async (request, env, ctx) => fetch(await rewritten(request), env, ctx),
};
