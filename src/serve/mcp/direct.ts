// Building the SDK's server is most of a request's cost, so plain calls and lists skip it. This
// route refuses nothing: a request that is not plainly valid is left to the SDK to judge.

import * as z from "zod";
import type { DirectCall } from "../../executor/calls.ts";
import { isObject } from "../../util/json.ts";
import type { Awaitable } from "../../util/time.ts";
import { JsonText, type Outgoing } from "../responses.ts";
import { callTool } from "./call.ts";
import type { Endpoint } from "./endpoint.ts";
import {
  CAPABILITIES,
  type Era,
  hostOf,
  type McpScope,
  MODERN_REVISION,
  SERVER_META,
} from "./protocol.ts";
import { type Asked, meantBy } from "./search.ts";
import { progressTo, respondAfter, takesStreams } from "./streams.ts";

const LEGACY_REVISIONS = [null, "2025-03-26", "2025-06-18", "2025-11-25"];
const RESERVED = "io.modelcontextprotocol/";
const VERSION = `${RESERVED}protocolVersion`;
const CLIENT_INFO = `${RESERVED}clientInfo`;

const settings = z.object({}).optional();
const words = z.string().optional();
const named = z.record(z.string(), z.object({})).optional();
const ENVELOPE = z.object({
  [VERSION]: z.literal(MODERN_REVISION),
  [CLIENT_INFO]: z
    .strictObject({
      name: z.string(),
      version: z.string(),
      title: words,
      description: words,
      websiteUrl: words,
    })
    .optional(),
  [CAPABILITIES]: z.strictObject({
    experimental: named,
    extensions: named,
    roots: z.object({ listChanged: z.boolean().optional() }).optional(),
    sampling: z.object({ context: settings, tools: settings }).optional(),
    elicitation: z
      .object({
        form: z.object({ applyDefaults: z.boolean().optional() }).optional(),
        url: settings,
      })
      .optional(),
  }),
});

/** Gives `undefined`, having done nothing, for a request that needs the SDK. */
export function answerDirectly(
  endpoint: Endpoint,
  scope: McpScope,
  connection: Request,
  body: unknown,
): Awaitable<Outgoing> | undefined {
  const { headers } = connection;
  if (!hasOnly(body, ["jsonrpc", "id", "method", "params"]) || body.jsonrpc !== "2.0") return;
  const { id, method, params = {} } = body;
  if (!isId(id) || !hasOnly(params, ["name", "arguments", "_meta"])) return;
  const { _meta: meta = {} } = params;
  if (!isObject(meta) || ("progressToken" in meta && !isId(meta.progressToken))) return;
  const era = eraOf(headers, method, meta);
  if (!era) return;

  if (method === "tools/list")
    return endpoint.tools[era](endpoint.served.view(scope.caller)).answer(id);

  if (method !== "tools/call" || typeof params.name !== "string") return;
  if (params.arguments !== undefined && !isObject(params.arguments)) return;
  const meant = meantBy(endpoint, scope.caller, params as unknown as Asked);
  const served = "name" in meant ? endpoint.findTool(scope.caller, meant.name) : undefined;
  if (("name" in meant && !served) || served?.tool.definition.mcp) return;
  if (era === "modern" && (served?.hasHeaders || headers.get("mcp-name") !== params.name)) return;
  const host = hostOf(meta);
  if (served?.tool.definition.task && !host.takesTasks) return;

  const answer = async (onProgress?: DirectCall["onProgress"]): Promise<string> => {
    const request = { served, era, host, headers, connection, requestId: id, onProgress };
    const result = await ("name" in meant
      ? callTool(endpoint, scope, { ...request, params: meant })
      : meant.answer());
    if (era === "modern") {
      result.resultType ??= "complete";
      result._meta = Object.assign(result._meta ?? {}, SERVER_META);
    }
    return JSON.stringify({ jsonrpc: "2.0", id, result });
  };
  const token = meta.progressToken;
  if (token === undefined || !takesStreams(headers))
    return answer().then((text) => new JsonText(text));
  return respondAfter((notify) => answer(progressTo(notify, token)));
}

function eraOf(headers: Headers, method: unknown, meta: Record<string, unknown>): Era | undefined {
  const reserved = Object.keys(meta).filter((key) => key.startsWith(RESERVED));
  const revision = headers.get("mcp-protocol-version");
  if (reserved.length === 0) return LEGACY_REVISIONS.includes(revision) ? "legacy" : undefined;
  const isPlain =
    revision === MODERN_REVISION &&
    headers.get("mcp-method") === method &&
    reserved.every((key) => key in ENVELOPE.shape) &&
    ENVELOPE.safeParse(meta).success;
  return isPlain ? "modern" : undefined;
}

function isId(value: unknown): boolean {
  return typeof value === "string" || Number.isSafeInteger(value);
}

function hasOnly(value: unknown, keys: string[]): value is Record<string, unknown> {
  return isObject(value) && Object.keys(value).every((key) => keys.includes(key));
}
