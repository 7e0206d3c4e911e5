// Building the SDK's server is most of a request's cost, so plain handshakes, lists, calls and reads
// skip it. A request that is not plainly valid is left to the SDK to judge.

import type { Result, ServerContext } from "@modelcontextprotocol/server";
import { ApiError } from "../../api/errors.ts";
import type { JsonObject } from "../../api/types.ts";
import { LibraryError } from "../../catalog/tool.ts";
import type { View } from "../../executor/access.ts";
import type { DirectCall } from "../../executor/calls.ts";
import type { Reader } from "../../executor/served.ts";
import { forwardable } from "../../upstream/mcp/meta.ts";
import { isObject, stringifyAround, Unparsed } from "../../util/json.ts";
import type { Awaitable } from "../../util/time.ts";
import { failure } from "../json-rpc.ts";
import { JsonText, type Outgoing } from "../responses.ts";
import { callTool } from "./call.ts";
import type { Endpoint } from "./endpoint.ts";
import { capabilitiesOf, LISTS, rpcErrorOf } from "./prompts-resources.ts";
import {
  CAPABILITIES,
  type Era,
  hostOf,
  LIST_CACHING,
  type McpScope,
  MODERN_REVISION,
  SERVER_INFO,
  SERVER_META,
  TASKS,
} from "./protocol.ts";
import { type Asked, meantBy } from "./search.ts";
import { progressTo, respondAfter, takesStreams } from "./streams.ts";

const LEGACY_REVISIONS = [null, "2025-03-26", "2025-06-18", "2025-11-25"];
const NO_CACHING = { ttlMs: 0, cacheScope: "private" };
const RESERVED = "io.modelcontextprotocol/";
const VERSION = `${RESERVED}protocolVersion`;

type Test = (value: unknown) => boolean;

const isText: Test = (value) => typeof value === "string";
const isFlag: Test = (value) => typeof value === "boolean";
const refused: Test = () => false;

/** A test of an object, each of whose fields must pass its own test, or else `other`. */
function shaped(
  tests: Record<string, Test>,
  other: Test = () => true,
  required: string[] = [],
): Test {
  const known = new Map(Object.entries(tests));
  return (value) =>
    isObject(value) &&
    required.every((key) => key in value) &&
    Object.keys(value).every((key) => (known.get(key) ?? other)(value[key]));
}

/** The reserved keys of a modern `_meta`. zod would take as long over them as over a tool's input. */
const ENVELOPE = new Map<string, Test>([
  [VERSION, (value) => value === MODERN_REVISION],
  [
    `${RESERVED}clientInfo`,
    shaped(
      { name: isText, version: isText, title: isText, description: isText, websiteUrl: isText },
      refused,
      ["name", "version"],
    ),
  ],
  [
    CAPABILITIES,
    shaped(
      {
        experimental: shaped({}, isObject),
        extensions: shaped({}, isObject),
        roots: shaped({ listChanged: isFlag }),
        sampling: shaped({ context: isObject, tools: isObject }),
        elicitation: shaped({ form: shaped({ applyDefaults: isFlag }), url: isObject }),
      },
      refused,
    ),
  ],
]);

/** A request whose envelope has been checked. */
interface Plain {
  endpoint: Endpoint;
  scope: McpScope;
  connection: Request;
  id: string | number;
  era: Era;
  params: Record<string, unknown>;
  meta: Record<string, unknown>;
  /** Leaves the request to the SDK after all. */
  askSdk(): Promise<Response>;
}

/** `undefined`, with nothing done, for a request that needs the SDK. */
type Answer = Awaitable<Outgoing> | undefined;

interface Method {
  answer(request: Plain): Answer;
  /** Those that it may have beside `_meta`. */
  params?: string[];
}

const METHODS = new Map<unknown, Method>([
  ["initialize", { answer: initialize, params: ["protocolVersion", "capabilities", "clientInfo"] }],
  ["server/discover", { answer: discover }],
  ["ping", { answer: ping }],
  ["tools/list", { answer: listTools }],
  ["tools/call", { answer: call, params: ["name", "arguments"] }],
  ["prompts/get", { answer: getPrompt, params: ["name", "arguments"] }],
  ["resources/read", { answer: readResource, params: ["uri"] }],
]);
for (const [method, list] of Object.entries(LISTS)) {
  METHODS.set(method, { answer: (request) => reply(request, list(viewOf(request)), LIST_CACHING) });
}

export function answerDirectly(
  endpoint: Endpoint,
  scope: McpScope,
  connection: Request,
  body: unknown,
  askSdk: Plain["askSdk"],
): Answer {
  if (!hasOnly(body, ["jsonrpc", "id", "method", "params"]) || body.jsonrpc !== "2.0") return;
  const { id, method, params = {} } = body;
  if (!isObject(params)) return;
  const { _meta: meta = {} } = params;
  if (!isObject(meta) || ("progressToken" in meta && !isId(meta.progressToken))) return;
  const era = eraOf(connection.headers, method, meta);
  if (era === "legacy" && method === "notifications/initialized" && id === undefined) {
    return new Response(null, { status: 202 });
  }
  const known = METHODS.get(method);
  if (!era || !known || !isId(id)) return;
  for (const key in params) if (key !== "_meta" && !known.params?.includes(key)) return;
  return known.answer({ endpoint, scope, connection, id, era, params, meta, askSdk });
}

function initialize(request: Plain): Answer {
  const { protocolVersion } = request.params;
  if (request.era === "modern" || !LEGACY_REVISIONS.includes(protocolVersion as string)) return;
  return reply(request, {
    protocolVersion,
    capabilities: capabilitiesOf(request.endpoint.served),
    serverInfo: SERVER_INFO,
    instructions: viewOf(request).description || undefined,
  });
}

function discover(request: Plain): Answer {
  if (request.era === "legacy") return;
  const found = {
    supportedVersions: [MODERN_REVISION],
    capabilities: { extensions: { [TASKS]: {} }, ...capabilitiesOf(request.endpoint.served) },
    instructions: viewOf(request).description || undefined,
  };
  return reply(request, found, LIST_CACHING);
}

function ping(request: Plain): Answer {
  return request.era === "legacy" ? reply(request, {}) : undefined;
}

function listTools(request: Plain): Answer {
  return request.endpoint.tools[request.era](viewOf(request)).answer(request.id);
}

function call(plain: Plain): Answer {
  const { endpoint, scope, connection, id, era, params, meta } = plain;
  const { headers } = connection;
  if (!isNamed(plain, params.name)) return;
  if (params.arguments !== undefined && !isObject(params.arguments)) return;
  const meant = meantBy(endpoint, scope.caller, params as unknown as Asked);
  const served = "name" in meant ? endpoint.findTool(scope.caller, meant.name) : undefined;
  if (("name" in meant && !served) || served?.tool.definition.mcp) return;
  if (era === "modern" && served?.hasHeaders) return;
  const host = hostOf(meta);
  if (served?.tool.definition.task && !host.takesTasks) return;

  const answer = async (onProgress?: DirectCall["onProgress"]): Promise<JsonText> => {
    const request = {
      served,
      era,
      host,
      headers,
      connection,
      requestId: id,
      onProgress,
      takesUnparsed: true,
      params: meant as Asked,
    };
    return reply(
      plain,
      await ("name" in meant ? callTool(endpoint, scope, request) : meant.answer()),
    );
  };
  const token = meta.progressToken;
  if (token === undefined || !takesStreams(headers.get("accept"))) return answer();
  return respondAfter(async (notify) => (await answer(progressTo(notify, token))).text);
}

function getPrompt(request: Plain): Answer {
  const { name, arguments: given = {} } = request.params;
  if (!isNamed(request, name) || !isObject(given)) return;
  if (!Object.values(given).every((value) => typeof value === "string")) return;
  const { served } = request.endpoint;
  return read(request, (reader) => served.getPrompt(reader, name, given as Record<string, string>));
}

function readResource(request: Plain): Answer {
  const { uri } = request.params;
  if (!isNamed(request, uri)) return;
  const { served } = request.endpoint;
  return read(request, (reader) => served.readResource(reader, uri), { uri });
}

/** Those whose prompts or resources have been seen to use `ctx.mcp`, which only the SDK can give. */
const needingSdk = new WeakSet<Endpoint>();

/** Code that reaches into `ctx.mcp` is stopped there, and the SDK runs it from the top. */
function read(
  request: Plain,
  run: (reader: Reader) => Promise<Result>,
  resource?: { uri: string },
): Answer {
  const { endpoint, scope, connection, id, askSdk } = request;
  if (needingSdk.has(endpoint)) return;
  let needsSdk = false;
  const mcp = new Proxy({} as ServerContext, {
    get() {
      needsSdk = true;
      needingSdk.add(endpoint);
      throw new LibraryError("This is made again with the SDK's context.");
    },
  });
  const meta = forwardable(request.meta as JsonObject);
  return run({ ...scope, connection, meta, mcp }).then<Outgoing, Outgoing>(
    (result) =>
      needsSdk || result.resultType ? askSdk() : reply(request, result, resource && NO_CACHING),
    (error: unknown) => {
      if (needsSdk) return askSdk();
      if (!(error instanceof ApiError)) throw error;
      return new JsonText(failure(id, ...rpcErrorOf(error, resource)));
    },
  );
}

/** `result` is changed. Only the modern era has `caching`. */
function reply({ id, era }: Plain, result: Result, caching?: object): JsonText {
  if (era === "modern") {
    result.resultType ??= "complete";
    Object.assign(result, caching)._meta = Object.assign(result._meta ?? {}, SERVER_META);
  }
  const message = { jsonrpc: "2.0", id, result };
  const output = result.structuredContent;
  if (!(output instanceof Unparsed)) return new JsonText(JSON.stringify(message));
  result.structuredContent = null;
  return new JsonText(stringifyAround(message, "structuredContent", output.json));
}

function viewOf({ endpoint, scope }: Plain): View {
  return endpoint.served.view(scope.caller);
}

/** A modern request repeats the name in a header. */
function isNamed({ era, connection }: Plain, name: unknown): name is string {
  if (typeof name !== "string") return false;
  return era === "legacy" || connection.headers.get("mcp-name") === name;
}

function eraOf(headers: Headers, method: unknown, meta: Record<string, unknown>): Era | undefined {
  const reserved = Object.keys(meta).filter((key) => key.startsWith(RESERVED));
  const revision = headers.get("mcp-protocol-version");
  if (reserved.length === 0) return LEGACY_REVISIONS.includes(revision) ? "legacy" : undefined;
  const isPlain =
    revision === MODERN_REVISION &&
    headers.get("mcp-method") === method &&
    VERSION in meta &&
    CAPABILITIES in meta &&
    reserved.every((key) => ENVELOPE.get(key)?.(meta[key]));
  return isPlain ? "modern" : undefined;
}

function isId(value: unknown): value is string | number {
  return typeof value === "string" || Number.isSafeInteger(value);
}

function hasOnly(value: unknown, keys: string[]): value is Record<string, unknown> {
  return isObject(value) && Object.keys(value).every((key) => keys.includes(key));
}
