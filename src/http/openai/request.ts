// Chat clients send many more fields. Those, such as `temperature`, are the agent's to set.
import * as z from "zod";

const part = z.discriminatedUnion(
  "type",
  [
    z.looseObject({ type: z.literal("text"), text: z.string() }),
    z.looseObject({ type: z.literal("refusal"), refusal: z.string() }),
    z.looseObject({
      type: z.literal("image_url"),
      image_url: z.union([z.string(), z.looseObject({ url: z.string() })]),
    }),
  ],
  "only text and image_url parts are supported",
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

const noTools = z
  .array(z.unknown())
  .max(0, "an agent runs its own tools on the server and cannot call yours, so leave this out")
  .nullish();

export const chatRequest = z.looseObject({
  model: z.string().max(256),
  messages: z.array(message),
  stream: z.boolean().nullish(),
  stream_options: z.looseObject({ include_usage: z.boolean().nullish() }).nullish(),
  response_format: z.looseObject({ type: z.string() }).nullish(),
  n: z.literal(1, "a request is one run, which gives one choice").nullish(),
  tools: noTools,
  functions: noTools,
});

export type ChatMessage = z.output<typeof message>;
