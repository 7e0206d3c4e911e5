import { waitUntil } from "cloudflare:workers";
import { isSpecType, type PromptMessage } from "@modelcontextprotocol/client";
import type { JsonObject } from "../api.ts";
import { type Content, content } from "../catalog/content.ts";
import { type ToolContext, ToolError } from "../catalog/tool.ts";
import { settingOf } from "../env.ts";
import { messageOf } from "../errors.ts";
import { ask } from "./connection.ts";
import { type Endpoint, endpointOf, redact } from "./endpoint.ts";
import { explain, verdictOn } from "./failures.ts";
import { checkedConnection, type Entry, type Link } from "./link.ts";
import { LAUNCH } from "./lock.ts";
import { paramHeaders } from "./param-headers.ts";

const MAX_ERROR_CHARS = 20_000;

export interface Attempt
  extends Pick<ToolContext, "env" | "signal" | "meta">,
    Partial<Pick<ToolContext, "traceparent" | "progress">> {
  /**
   * A `change` that may have been delivered throws a plain error, which leaves its outcome open.
   * So does a `read` that is worth another attempt. Every other failure is a `ToolError`.
   */
  purpose: "change" | "read" | "last read";
}

export async function callTool(
  link: Link,
  name: string,
  input: JsonObject,
  attempt: Attempt,
): Promise<Content> {
  const endpoint = endpointFor(link, attempt);
  const answer = await request(link, endpoint, { kind: "tools", name }, input, attempt);
  const result: unknown = { content: [], ...answer };
  if (!isSpecType.CallToolResult(result)) throw new Error(`${link.name} sent a malformed result.`);
  const { content: blocks = [], structuredContent, isError } = result;
  if (blocks.length === 0 && structuredContent !== undefined) {
    blocks.push({ type: "text", text: JSON.stringify(structuredContent) });
  }
  if (!isError) return content(blocks, structuredContent);
  const text = blocks.flatMap((block) => (block.type === "text" ? block.text : [])).join("\n");
  const reason = redact(text, endpoint).slice(0, MAX_ERROR_CHARS).toWellFormed();
  // Another Toolpost gives an error result for a call that may yet happen, or may have.
  const isOpen = /^(pending|running|unknown)$/.test(String(result._meta?.["toolpost/status"]));
  if (isOpen && attempt.purpose === "change") throw new Error(`${link.name} said: ${reason}`);
  throw new ToolError(reason || `${link.name}.${name} failed without a reason.`);
}

export async function getPrompt(
  link: Link,
  name: string,
  input: JsonObject,
  attempt: Attempt,
): Promise<PromptMessage[]> {
  const endpoint = endpointFor(link, attempt);
  const result = await request(link, endpoint, { kind: "prompts", name }, input, attempt);
  if (isSpecType.GetPromptResult(result)) return result.messages as PromptMessage[];
  throw upstreamError(`${link.name} sent a malformed prompt.`);
}

async function request(
  link: Link,
  endpoint: Endpoint,
  entry: Entry,
  input: JsonObject,
  attempt: Attempt,
): Promise<Record<string, unknown>> {
  const { signal, traceparent, purpose } = attempt;
  const { kind, name } = entry;
  const { launch } = link.lock.server;
  const schema = kind === "tools" ? link.lock.tools[name]?.inputSchema : undefined;

  function failure(error: unknown, sent: boolean): Error {
    if (error instanceof ToolError) return error;
    const verdict = verdictOn(error);
    const reason = explain(error, endpoint);
    const mayHaveRun = sent && verdict === "unanswered";
    const mayPass = verdict === "busy" || verdict === "unanswered";
    const message = mayHaveRun
      ? `${link.name} gave no answer: ${reason}`
      : `${link.name} ${mayPass ? "is unavailable" : "refused the request"}: ${reason}`;
    const staysOpen = purpose === "change" ? mayHaveRun : purpose === "read" && mayPass;
    return staysOpen ? new Error(message) : upstreamError(message);
  }

  for (let isResend = false; ; isResend = true) {
    const connection = await checkedConnection(link, endpoint, entry, signal).catch((error) => {
      throw failure(error, false);
    });
    try {
      const method = kind === "tools" ? "tools/call" : "prompts/get";
      const headers = {
        ...(connection.modern && schema && paramHeaders(schema, input)),
        ...(launch && { [LAUNCH]: launch }),
        ...(traceparent && { traceparent }),
      };
      const meta = { ...attempt.meta, traceparent };
      const options = { signal, headers, meta, onProgress: attempt.progress, waitUntil };
      return complete(link, await ask(connection, method, { name, arguments: input }, options));
    } catch (error) {
      // The next call compares contracts first, and so finds a dead server before it sends.
      const verdict = verdictOn(error);
      if (!signal.aborted && verdict !== "busy") link.checks = {};
      if (verdict !== "stale" || isResend) throw failure(error, true);
    }
  }
}

function complete(link: Link, result: Record<string, unknown>): Record<string, unknown> {
  const { resultType = "complete", inputRequests } = result;
  if (resultType === "complete") return result;
  if (Object.keys(inputRequests ?? {}).length === 0) throw new Error("its result is not final");
  throw upstreamError(`${link.name} asked the user for input, which a remote service cannot give.`);
}

function endpointFor({ name, lock }: Link, { env }: Attempt): Endpoint {
  try {
    return endpointOf(lock, (secret) => settingOf(env, secret));
  } catch (error) {
    throw new ToolError(`${name} cannot be called: ${messageOf(error)}.`, {
      code: "misconfigured",
    });
  }
}

function upstreamError(message: string): ToolError {
  return new ToolError(message, { code: "upstream_error" });
}
