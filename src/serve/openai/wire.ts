// The shapes of OpenAI's Chat Completions API.

import { ApiError, statusOf } from "../../api/errors.ts";
import type { Answers, Run } from "../../api/types.ts";
import { pause } from "../../util/time.ts";
import { eventStream } from "../responses.ts";
import { finishReason } from "./answer.ts";

/** What every object of one answer starts with. */
export interface Envelope {
  id: string;
  created: number;
  model: string;
}

type Chunk = Answers["ChatChunk"];

/** How long a stream's headers wait for its first text, or for an error. */
const HEADERS_WITHIN_MS = 2000;

const STATUS_BY_CODE: Record<string, number> = {
  model_not_found: 404,
  model_error: 502,
  unknown: 424,
};

export function completion(
  envelope: Envelope,
  run: Run,
  content: string,
): Answers["ChatCompletion"] {
  const message = { role: "assistant", content, refusal: null } as const;
  const choice = { index: 0, message, logprobs: null, finish_reason: finishReason(run) };
  const { warnings } = run;
  return {
    ...envelope,
    object: "chat.completion",
    choices: [choice],
    usage: usageOf(run),
    warnings,
  };
}

export interface ChunkOptions {
  includeUsage: boolean;
  explain(error: unknown): ApiError;
}

/** Rejects if `pieces` fails at once, while an error can still have its HTTP status. */
export async function streamedCompletion(
  envelope: Envelope,
  pieces: AsyncGenerator<string, Run>,
  { includeUsage, explain }: ChunkOptions,
): Promise<Response> {
  const chunk = (rest: Pick<Chunk, "choices" | "usage" | "warnings">): string =>
    frame({ ...envelope, object: "chat.completion.chunk", ...rest });
  const choice = (delta: Chunk["choices"][number]["delta"], ended?: Run): string => {
    const finish_reason = ended ? finishReason(ended) : null;
    return chunk({ choices: [{ index: 0, delta, finish_reason }], warnings: ended?.warnings });
  };
  const endOf = (run: Run): string =>
    choice({}, run) + (includeUsage ? chunk({ choices: [], usage: usageOf(run) }) : "");

  let first: ReturnType<typeof pieces.next> | undefined = pieces.next();
  await Promise.race([first, pause(HEADERS_WITHIN_MS)]);

  const frames = new ReadableStream<string>({
    start: (controller) => controller.enqueue(choice({ role: "assistant", content: "" })),
    async pull(controller) {
      const next = await (first ?? pieces.next()).catch(explain);
      first = undefined;
      const failed = next instanceof ApiError;
      if (!failed && !next.done) return controller.enqueue(choice({ content: next.value }));
      controller.enqueue(
        `${failed ? frame(errorBody(next)) : endOf(next.value as Run)}data: [DONE]\n\n`,
      );
      controller.close();
    },
    cancel: () => void pieces.return(undefined as never),
  });
  // An empty chunk keeps it alive, because several chat clients fail on an SSE comment.
  return eventStream(frames.pipeThrough(new TextEncoderStream()), choice({ content: "" }));
}

/** The run has done its own retrying, so OpenAI's SDKs are told not to. */
export function errorResponse(error: ApiError): Response {
  const { retryAfter, renewsAt } = error.details ?? {};
  return Response.json(errorBody(error), {
    status: statusFor(error),
    headers: {
      ...(retryAfter && { "retry-after": retryAfter }),
      ...((!retryAfter || renewsAt) && { "x-should-retry": "false" }),
    },
  });
}

function statusFor(error: ApiError): number {
  return STATUS_BY_CODE[error.code] ?? statusOf(error);
}

function errorBody(error: ApiError): object {
  const type = statusFor(error) >= 500 ? "server_error" : "invalid_request_error";
  return { error: { ...error.toJSON(), type, param: null } };
}

function frame(data: object): string {
  return `data: ${JSON.stringify(data)}\n\n`;
}

function usageOf({
  usage: { inputTokens, outputTokens, cachedTokens },
}: Run): Answers["ChatCompletion"]["usage"] {
  return {
    prompt_tokens: inputTokens,
    completion_tokens: outputTokens,
    total_tokens: inputTokens + outputTokens,
    prompt_tokens_details: { cached_tokens: cachedTokens },
  };
}
