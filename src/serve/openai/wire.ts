// The shapes of OpenAI's Chat Completions API.

import { ApiError, statusOf } from "../../api/errors.ts";
import type { Answers, Run } from "../../api/types.ts";
import { finishReason } from "./answer.ts";

/** What every object of one answer starts with. */
export interface Envelope {
  id: string;
  created: number;
  model: string;
}

type Chunk = Answers["ChatChunk"];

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
  return { ...envelope, object: "chat.completion", choices: [choice], usage: usageOf(run) };
}

export interface ChunkOptions {
  includeUsage: boolean;
  explain(error: unknown): ApiError;
}

/** Rejects if `pieces` fails before its first, while an error can still have its HTTP status. */
export async function chunkStream(
  envelope: Envelope,
  pieces: AsyncGenerator<string, Run>,
  { includeUsage, explain }: ChunkOptions,
): Promise<ReadableStream<Uint8Array>> {
  const chunk = (rest: Pick<Chunk, "choices" | "usage">): string =>
    frame({ ...envelope, object: "chat.completion.chunk", ...rest });
  const choice = (
    delta: Chunk["choices"][0]["delta"],
    finish_reason: string | null = null,
  ): string => chunk({ choices: [{ index: 0, delta, finish_reason }] });
  const framesOf = ({ done, value }: IteratorResult<string, Run>): string => {
    if (!done) return choice({ content: value });
    const usage = includeUsage ? chunk({ choices: [], usage: usageOf(value) }) : "";
    return `${choice({}, finishReason(value))}${usage}data: [DONE]\n\n`;
  };
  const opening = choice({ role: "assistant", content: "" }) + framesOf(await pieces.next());

  return new ReadableStream<string>({
    start: (controller) => controller.enqueue(opening),
    async pull(controller) {
      const next = await pieces.next().catch(explain);
      if (next instanceof ApiError) controller.enqueue(frame(errorBody(next)));
      // A generator that has returned or thrown has no value after that.
      else if (next.value === undefined) controller.close();
      else controller.enqueue(framesOf(next));
    },
    cancel: () => void pieces.return(undefined as never),
  }).pipeThrough(new TextEncoderStream());
}

/** The run has done its own retrying, so OpenAI's SDKs are told not to. */
export function errorResponse(error: ApiError): Response {
  return Response.json(errorBody(error), {
    status: statusFor(error),
    headers: { "x-should-retry": "false" },
  });
}

function statusFor({ code }: ApiError): number {
  return STATUS_BY_CODE[code] ?? statusOf(code);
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
