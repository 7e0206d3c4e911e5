import { waitUntil } from "cloudflare:workers";
import type { JsonObject } from "../../api/types.ts";
import { isWaitingStatus } from "../../api/waiting.ts";
import { type Content, content } from "../../catalog/content.ts";
import type { ToolContext } from "../../catalog/context.ts";
import type { PromptMessage } from "../../catalog/entries/prompt.ts";
import { ToolError } from "../../catalog/tool.ts";
import { failureOf, type Purpose, upstreamError } from "../attempt.ts";
import { type Endpoint, endpointFor, redact } from "../endpoint.ts";
import { ask } from "./connection.ts";
import { brokeOff, explain, refusalOfToken, verdictOn } from "./failures.ts";
import { checkedConnection, type Entry, type Kept, type Link, using } from "./link.ts";
import { LAUNCH } from "./lock.ts";
import { paramHeaders } from "./param-headers.ts";
import { readPromptMessages, readToolResult } from "./results.ts";

const MAX_ERROR_CHARS = 20_000;

export interface Attempt
  extends Pick<ToolContext, "env" | "caller" | "signal" | "meta">,
    Partial<Pick<ToolContext, "traceparent" | "progress" | "token">> {
  purpose: Purpose;
  /** When to give up if the server has not been reached. Without it, `signal` alone decides. */
  reachBy?: number;
}

export async function callTool(
  link: Link,
  name: string,
  input: JsonObject,
  attempt: Attempt,
): Promise<Content> {
  const endpoint = endpointFor(link.name, link.lock, attempt.env, attempt);
  const answer = await request(link, endpoint, { kind: "tools", name }, input, attempt);
  const hasSchema = link.lock.tools[name]?.outputSchema !== undefined;
  const { blocks, structured, failed } = readToolResult(answer, hasSchema);
  if (!failed) return content(blocks, structured);
  const text = blocks.flatMap((block) => (block.type === "text" ? block.text : [])).join("\n");
  const reason = redact(text, endpoint).slice(0, MAX_ERROR_CHARS).toWellFormed();
  // Another Toolpost gives an error result for a call that may yet happen, or may have.
  const status = Object(answer._meta)["toolpost/status"];
  const isOpen = status === "running" || isWaitingStatus(status);
  if (attempt.purpose === "change" && (isOpen || brokeOff(text))) {
    throw new Error(`${link.name} said: ${reason}`);
  }
  throw new ToolError(reason || `${link.name}.${name} failed without a reason.`);
}

export async function getPrompt(
  link: Link,
  name: string,
  input: JsonObject,
  attempt: Attempt,
): Promise<PromptMessage[]> {
  const endpoint = endpointFor(link.name, link.lock, attempt.env, attempt);
  const result = await request(link, endpoint, { kind: "prompts", name }, input, attempt);
  if (Array.isArray(result.messages)) return readPromptMessages(result.messages);
  throw upstreamError(`${link.name} sent a malformed prompt.`);
}

async function request(
  link: Link,
  endpoint: Endpoint,
  entry: Entry,
  input: JsonObject,
  attempt: Attempt,
): Promise<Record<string, unknown>> {
  const { signal, traceparent, purpose, caller, reachBy: deadline } = attempt;
  const { kind, name } = entry;
  const { launch } = link.lock.server;
  const schema = kind === "tools" ? link.lock.tools[name]?.inputSchema : undefined;

  function failure(error: unknown, sent: boolean): Error {
    if (error instanceof ToolError) return error;
    const refusal = attempt.token === undefined ? undefined : refusalOfToken(error);
    if (refusal) return refusal;
    const reason = explain(error, endpoint);
    return failureOf(link.name, purpose, { verdict: verdictOn(error), reason, sent });
  }

  async function reach(): Promise<Kept> {
    const patience = new AbortController();
    const giveUp = (): void => patience.abort(new Error("it did not answer in time"));
    const timer = deadline ? setTimeout(giveUp, deadline - Date.now()) : undefined;
    try {
      const either = AbortSignal.any([signal, patience.signal]);
      const need = { ...entry, endpoint, caller: caller.id, signal: either, deadline };
      return await checkedConnection(link, need);
    } catch (error) {
      throw failure(patience.signal.reason ?? error, false);
    } finally {
      clearTimeout(timer);
    }
  }

  async function send(connection: Kept): Promise<Record<string, unknown>> {
    const method = kind === "tools" ? "tools/call" : "prompts/get";
    const headers = {
      ...(connection.modern && schema && paramHeaders(schema, input)),
      ...(launch && { [LAUNCH]: launch }),
      ...(traceparent && { traceparent }),
    };
    const meta = { ...attempt.meta, traceparent };
    const options = { signal, headers, meta, onProgress: attempt.progress, waitUntil };
    try {
      const answer = ask(connection, method, { name, arguments: input }, options);
      return complete(link, await using(connection, answer));
    } catch (error) {
      // The next call compares contracts first, and so finds a dead server before it sends.
      const verdict = verdictOn(error);
      const doubted = verdict === "unanswered" ? link.connections.values() : [connection];
      if (!signal.aborted && verdict !== "busy") for (const kept of doubted) kept.checks = {};
      throw error;
    }
  }

  const first = await reach();
  try {
    return await send(first);
  } catch (error) {
    // A status alone is no reason to send again. The session or revision must really have gone.
    const second = verdictOn(error) === "stale" ? await reach() : first;
    if (second.sessionId === first.sessionId && second.protocolVersion === first.protocolVersion) {
      throw failure(error, true);
    }
    return await send(second).catch((again) => Promise.reject(failure(again, true)));
  }
}

function complete(link: Link, result: Record<string, unknown>): Record<string, unknown> {
  const { resultType = "complete", task, inputRequests } = result;
  if (resultType === "complete" && !Object(task).taskId) return result;
  if (Object.keys(inputRequests ?? {}).length === 0) throw new Error("its result is not final");
  throw upstreamError(`${link.name} asked the user for input, which a remote service cannot give.`);
}
