// Each agent as a model, for any OpenAI client.

import type { Context } from "hono";
import { ApiError } from "../../api/errors.ts";
import type { Answers, RunEvent } from "../../api/types.ts";
import type { CatalogAgent } from "../../catalog/agent.ts";
import type { Scope } from "../../catalog/context.ts";
import type { Executor } from "../../executor/executor.ts";
import type { RunStarter } from "../../executor/runs.ts";
import { afterChange } from "../../room/room.ts";
import { readBody } from "../body.ts";
import { batchesOf } from "../follow.ts";
import type { RouteTable } from "../route.ts";
import { nameOf, textPieces, wholeText } from "./answer.ts";
import { chatRequest, conversationOf } from "./request.ts";
import { type Attempt, guardedAttempt } from "./retries.ts";
import { completion, errorResponse, streamedCompletion } from "./wire.ts";

export const openAiRoutes: RouteTable = (executor) => [
  {
    method: "GET",
    path: "/models",
    operationId: "listModels",
    summary: "The agents that the caller may run, as OpenAI models",
    answer: "ModelList",
    handle: (_c, { caller }) => ({
      object: "list",
      data: executor.served().view(caller).agents.map(modelOf),
    }),
  },
  {
    method: "GET",
    path: "/models/:model",
    operationId: "readModel",
    summary: "One agent, as an OpenAI model",
    answer: "Model",
    handle: withOpenAiErrors(async (c, scope) =>
      Response.json(modelOf(agentFor(executor, scope, c.req.param("model") as string))),
    ),
  },
  {
    method: "POST",
    path: "/chat/completions",
    operationId: "chatCompletion",
    summary: "Run an agent in a new session, as an OpenAI chat completion",
    parameters: ["Idempotency-Key"],
    body: chatRequest,
    answer: "ChatCompletion",
    events: "ChatChunk",
    endMark: "[DONE]",
    handle: withOpenAiErrors((c, scope) => complete(c, executor, scope)),
  },
];

async function complete(c: Context, executor: Executor, scope: Scope): Promise<Response> {
  // No number in it is used, and the tools that a page offers may state the bounds of an int64.
  const request = await readBody(c, executor.limits, chatRequest, JSON.parse);
  const agent = agentFor(executor, scope, request.model);
  if (request.response_format?.type.startsWith("json") && !agent.output) {
    const message = `response_format needs an agent with an output schema, and "${agent.name}" has none.`;
    throw new ApiError("invalid_request", message);
  }
  const runId = c.req.header("idempotency-key");
  const conversation = conversationOf(request, { hasKey: runId !== undefined });
  const newRun = { ...conversation, agent: agent.name, runId };
  const mayChange =
    !newRun.withoutTools && agent.tools.values().some(({ effect }) => effect !== "read");
  const { starter, answered }: Attempt =
    runId === undefined && mayChange
      ? await guardedAttempt(c.req.raw, executor.runs, scope, newRun)
      : { starter: executor.runs.prepare(scope, newRun) };

  const explain = (error: unknown): ApiError =>
    error instanceof ApiError && error.code !== "storage_failed"
      ? error
      : new ApiError(
          "unknown",
          `${nameOf(starter)} cannot be reached, and may be going on. Check it before you ask again.`,
        );
  const envelope = { id: starter.runId, created: Math.floor(Date.now() / 1000), model: agent.name };
  const events = eventsOf(executor, scope, starter);
  let response: Response;
  try {
    if (request.stream) {
      const includeUsage = request.stream_options?.include_usage ?? false;
      response = await streamedCompletion(
        envelope,
        textPieces(agent, endingWith(events, answered)),
        {
          includeUsage,
          explain,
        },
      );
    } else {
      let run = await starter.wait();
      while (await afterChange(executor.runs.outwaitChildren(scope, run))) {
        run = await afterChange(starter.wait());
      }
      await answered?.();
      const text = await afterChange(wholeText(agent, run, events));
      response = Response.json(completion(envelope, run, text));
    }
  } catch (error) {
    response = errorResponse(explain(error));
  }
  response.headers.set("x-session-id", starter.sessionId);
  return response;
}

/** Starts the run, and gives its events until it ends or waits. */
async function* eventsOf(
  { runs }: Executor,
  scope: Scope,
  run: RunStarter,
): AsyncGenerator<RunEvent> {
  const place = { run, after: 0 };
  for await (const batch of batchesOf(runs, scope, place, await run.stream())) yield* batch;
}

async function* endingWith<T>(
  items: AsyncIterable<T>,
  last?: () => Promise<void>,
): AsyncGenerator<T> {
  yield* items;
  await last?.();
}

function agentFor(executor: Executor, scope: Scope, model: string): CatalogAgent {
  const agent = executor.runs.findAgent(scope, model);
  if (agent) return agent;
  throw new ApiError(
    "model_not_found",
    `model must name an agent, and there is no "${model}". GET models lists them.`,
  );
}

function modelOf({ name }: CatalogAgent): Answers["Model"] {
  return { id: name, object: "model", created: 0, owned_by: "toolpost" };
}

type Handler = (c: Context, scope: Scope) => Promise<Response>;

function withOpenAiErrors(handle: Handler): Handler {
  return (c, scope) =>
    handle(c, scope).catch((error: unknown) => {
      if (error instanceof ApiError) return errorResponse(error);
      throw error;
    });
}
