// The parameters and answers that routes share, as the OpenAPI document describes them.
import type { JsonSchema } from "../../api/types.ts";

const string = { type: "string" };
const integer = { type: "integer" };
const time = { type: "string", format: "date-time" };

export const ref = (name: string): JsonSchema => ({ $ref: `#/components/schemas/${name}` });

const words = (...choices: string[]): JsonSchema => ({ type: "string", enum: choices });
const list = (items: JsonSchema): JsonSchema => ({ type: "array", items });

function object(
  required: Record<string, JsonSchema>,
  optional: Record<string, JsonSchema> = {},
): JsonSchema {
  return {
    type: "object",
    properties: { ...required, ...optional },
    required: Object.keys(required),
  };
}

const page = (name: string, item: string): JsonSchema =>
  object({ [name]: list(ref(item)) }, { nextCursor: string });
const query = (description: string, schema: JsonSchema = string): JsonSchema => ({
  in: "query",
  description,
  schema,
});
const header = (description: string): JsonSchema => ({ in: "header", description, schema: string });

export const PARAMETERS = {
  format: query("The form of the list.", words("json", "openai", "markdown")),
  status: query("Only calls with this status.", words("pending", "unknown")),
  limit: query("The most items on a page.", { ...integer, minimum: 1 }),
  cursor: query("The nextCursor of the previous page."),
  owner: query("Another caller's ID, for an auditor."),
  name: query("The one to read, instead of the list."),
  uri: query("The one to read, instead of the list."),
  argument: query("The argument to complete."),
  value: query("What has been typed of it."),
  "Idempotency-Key": header("The same key gives the same call, once."),
  "X-Session-Id": header("Records the call in this session."),
  "Last-Event-ID": header("Resume after this event."),
};

const runStatus = words("running", "waiting", "completed", "failed", "cancelled");

export const ANSWERS = {
  Failure: object({ code: string, message: string }),
  Refusal: object({ error: ref("Failure") }),
  Content: object({ content: list(object({ type: string })) }),
  Call: object(
    {
      callId: string,
      tool: string,
      status: words("pending", "running", "ok", "error", "unknown"),
      traceId: string,
    },
    {
      output: {},
      outputType: words("content"),
      outputError: ref("Failure"),
      error: ref("Failure"),
      sessionId: string,
      runId: string,
    },
  ),
  Decision: object(
    { action: words("approve", "reject", "resolve"), by: string, at: time },
    { reason: string, originalInput: {} },
  ),
  CallDetail: {
    allOf: [
      ref("Call"),
      object(
        { input: {}, owner: string, createdAt: time },
        {
          expiresAt: time,
          decision: ref("Decision"),
          decisions: list(ref("Decision")),
          evidence: list(object({ source: string, status: words("ok", "error"), at: time })),
        },
      ),
    ],
  },
  Run: object(
    {
      sessionId: string,
      runId: string,
      traceId: string,
      agent: string,
      status: runStatus,
      text: string,
      usage: object({ inputTokens: integer, outputTokens: integer, cachedTokens: integer }),
      waitingOn: list(string),
      createdAt: time,
    },
    { output: {}, error: ref("Failure") },
  ),
  Session: object(
    { sessionId: string, owner: string, createdAt: time, updatedAt: time },
    { agent: string, runId: string, status: runStatus, preview: string },
  ),
  Message: object(
    {
      role: words("user", "assistant", "tool"),
      content: { type: ["string", "array"] },
      runId: string,
    },
    {
      toolCalls: list(object({ callId: string, name: string, input: {} })),
      callId: string,
      name: string,
      isError: { type: "boolean" },
    },
  ),
  CallPage: page("calls", "CallDetail"),
  RunPage: page("runs", "Run"),
  SessionPage: page("sessions", "Session"),
  MessagePage: page("messages", "Message"),
};
