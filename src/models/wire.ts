// The SDKs make the request. Its body and the stream are handled here, at a fraction of their cost.

import { Buffer } from "node:buffer";
import { createParser } from "eventsource-parser";
import { messageOf } from "../api/errors.ts";
import type { ToolContract } from "../catalog/agent.ts";
import { isObject, parseOr, parseVerbatim } from "../util/json.ts";
import { connectionFailure, reportedFailure, tooLarge } from "./failures.ts";
import { ModelError, type ModelRequest, type WireRequest } from "./provider.ts";
import { variableOf } from "./settings.ts";

/** How long a server may keep a stream open after its last event. */
const GRACE_MS = 250;
const MAX_ERROR_CHARS = 64 * 1024;
/** One event may restate the whole answer and the request's tools, with escapes. */
const EVENT_FACTOR = 4;
/** A token of four characters travels in an event of some 250. */
const STREAM_FACTOR = 64;
/** Keeping a piece of text apart costs memory, however short it is. */
const LEAST_PIECE_CHARS = 4;
/** Stringifying escapes half a surrogate pair, which providers then refuse. */
const HALF_PAIR = /\\\\|(\\ud[89a-f]\w\w)/g;
/** A stream costs more CPU than holding this much is worth. */
const SMALL_BODY_CHARS = 32 * 1024;
const REDIRECTS: unknown[] = [301, 302, 303, 307, 308];
const NO_KEY = { authorization: null, "x-api-key": null };

interface Client {
  post(path: string, options: object): { asResponse(): Promise<Response> };
}

export interface Post {
  path: string;
  /** The agent's `providerOptions` go over these, and a `null` among them removes a field. */
  fields: object;
  /** Fields that are JSON already, or lists of it. An empty string is left out. */
  encoded: Record<string, string | string[]>;
  headers?: Record<string, string | null>;
}

/** A function from an agent's tools to their JSON for one API, worked out once for each array. */
export function toolEncoder(
  describe: (tool: ToolContract) => object,
): (tools: ToolContract[]) => string {
  const encoded = new WeakMap<ToolContract[], string>();
  return (tools) => {
    const json = encoded.get(tools) ?? (tools.length ? JSON.stringify(tools.map(describe)) : "");
    encoded.set(tools, json);
    return json;
  };
}

interface ClientOptions {
  apiKey: string;
  baseURL: string;
  maxRetries: number;
  fetch: typeof fetch;
}

/** Making either SDK's client costs CPU, so each provider's is kept while its key and URL stay. */
export function clientKeeper(
  make: (options: ClientOptions) => Client,
): (request: ModelRequest, baseURL: string) => Client {
  const kept = new Map<string, { apiKey: string; baseURL: string; client: Client }>();
  // They insist on a key, which `post` leaves out if there is none.
  return ({ provider, apiKey = "none" }, baseURL) => {
    const last = kept.get(provider);
    if (last?.apiKey === apiKey && last.baseURL === baseURL) return last.client;
    const client = make({ apiKey, baseURL, maxRetries: 0, fetch: fetchWithShortErrors });
    kept.set(provider, { apiKey, baseURL, client });
    return client;
  };
}

/** Clients whose server redirects. A stream cannot be sent on to the new address. */
const redirected = new WeakSet<Client>();

/**
 * The request is given as a function, so that no caller holds it while its answer is awaited. The
 * runtime holds a body of text until then, so a large one goes as a stream.
 */
export async function post(
  client: Client,
  request: WireRequest,
  describe: () => Post,
): Promise<Response> {
  function send(): Promise<Response> {
    const { signal, traceparent } = request;
    const what = describe();
    const json = bodyOf(request, what);
    const headers = {
      ...what.headers,
      ...(!request.apiKey && NO_KEY),
      ...request.headers,
      "content-type": "application/json",
      traceparent,
    };
    const body =
      json.length <= SMALL_BODY_CHARS || redirected.has(client)
        ? { body: json }
        : { body: streamOf(json, request), fetchOptions: { redirect: "manual" } };
    return client.post(what.path, { headers, signal, stream: true, ...body }).asResponse();
  }

  const response = await send().catch((error: unknown) => {
    const status = isObject(error) && error.status;
    if (REDIRECTS.includes(status)) {
      redirected.add(client);
      throw new ModelError("transient", "The server redirected the request.");
    }
    if (status) throw error;
    const hint = `check that the server is up, and ${variableOf(request.provider, "BASE_URL")}`;
    throw connectionFailure(`${messageOf((error as Error).cause ?? error)} (${hint})`);
  });
  request.letGo?.();
  return response;
}

/** It has a `Content-Length`, which some servers demand. If sending fails, `fetch` says why. */
function streamOf(json: string, { letGo }: WireRequest): ReadableStream {
  const bytes = Buffer.from(json);
  const { readable, writable } = new FixedLengthStream(bytes.length);
  const writer = writable.getWriter();
  Promise.all([writer.write(bytes), writer.close()]).then(letGo, () => {});
  return readable;
}

export function bodyOf({ settings, provider }: ModelRequest, { fields, encoded }: Post): string {
  const given = Object.entries({ ...fields, ...settings.providerOptions?.[provider] }).filter(
    // A summary's request has no tools, and `tool_choice` and its like are then refused.
    ([name, value]) => value !== null && (encoded.tools || !/^(parallel_)?tool_/.test(name)),
  );
  // A history is large, so it is copied only once.
  const pieces = [JSON.stringify(Object.fromEntries(given)).slice(0, -1)];
  for (const [name, json] of Object.entries(encoded)) {
    if (typeof json !== "string") {
      pieces.push(`,"${name}":[`);
      for (const [index, item] of json.entries()) pieces.push(index > 0 ? "," : "", item);
      pieces.push("]");
    } else if (json) pieces.push(`,"${name}":`, json);
  }
  const body = [...pieces, "}"].join("");
  if (!body.includes("\\ud")) return body;
  return body.replace(HALF_PAIR, (all, half) => (half ? "\uFFFD" : all));
}

/** The SDKs read an error's body whole, however long it is. */
async function fetchWithShortErrors(...args: Parameters<typeof fetch>): Promise<Response> {
  const response = await fetch(...args);
  return response.ok || !response.body ? response : new Response(await startOf(response), response);
}

/** As much of an error's body as is worth reading. */
export async function startOf({ body }: Response): Promise<string> {
  let text = "";
  for await (const piece of body?.pipeThrough(new TextDecoderStream()) ?? []) {
    text += piece;
    if (text.length > MAX_ERROR_CHARS) break;
  }
  return text.slice(0, MAX_ERROR_CHARS);
}

/** Counts a piece of the answer as kept, and gives it back as text. Throws past the limit. */
export type Keep = (piece: unknown) => string;

export function createMeter({ maxChars }: ModelRequest): Keep {
  let chars = 0;
  return (piece) => {
    const text = typeof piece === "object" && piece ? JSON.stringify(piece) : `${piece ?? ""}`;
    if (text) chars += Math.max(text.length, LEAST_PIECE_CHARS);
    if (chars > maxChars) throw tooLarge(maxChars);
    return text;
  };
}

/**
 * Hands each JSON event to `onEvent`, which returns true for the last one. A JSON body that is no
 * stream counts as one event. Resolves to whether the server marked the end.
 */
export async function readEvents<Event>(
  response: Response,
  request: ModelRequest,
  onEvent: (event: Event) => boolean,
): Promise<boolean> {
  // A low limit on the answer must still leave room for what surrounds it.
  const room = Math.max(request.maxChars, 250_000);
  let bytes = 0;
  let isDone = false;
  let unframed: string | undefined = "";
  const parser = createParser({
    maxBufferSize: room * EVENT_FACTOR,
    onError({ type }) {
      if (type === "max-buffer-size-exceeded") throw tooLarge(request.maxChars);
    },
    onEvent({ event, data }) {
      unframed = undefined;
      if (isDone || !data || event === "ping") return;
      if (event === "error") throw reportedFailure(parseOr(data, undefined) ?? data);
      isDone = data.startsWith("[DONE]") || take(data);
    },
  });

  function take(json: string): boolean {
    // Some servers send a call's arguments as an object, not as text.
    const event = parseOr(json, undefined, parseVerbatim);
    if (!isObject(event)) throw brokenEvent();
    if (event.error || event.object === "error") throw reportedFailure(event);
    try {
      return onEvent(event as Event);
    } catch (error) {
      throw error instanceof TypeError ? brokenEvent() : error;
    }
  }

  function onBreak(error: unknown): { value: undefined } {
    if (isDone) return { value: undefined };
    throw connectionFailure(error);
  }

  const reader = (response.body ?? new Blob([]).stream()).getReader();
  const close = (): void => void reader.cancel().catch(() => {});
  const decoder = new TextDecoder();
  let grace: ReturnType<typeof setTimeout> | undefined;
  try {
    // Reading on after the last event lets the connection be used again.
    for (;;) {
      const { value } = await reader.read().catch(onBreak);
      if (!value) break;
      if (isDone) continue;
      request.onText("");
      bytes += value.byteLength;
      if (bytes > room * (unframed === undefined ? STREAM_FACTOR : EVENT_FACTOR)) {
        throw tooLarge(request.maxChars);
      }
      const text = decoder.decode(value, { stream: true });
      if (unframed !== undefined) unframed += text;
      parser.feed(text);
      if (isDone) grace = setTimeout(close, GRACE_MS);
    }
  } catch (error) {
    close();
    throw error;
  } finally {
    clearTimeout(grace);
  }
  // Some servers leave out the blank line after their last event.
  parser.feed("\n\n");
  if (!unframed || !/^\s*[<{[]/.test(unframed)) return isDone;
  if (unframed.trimStart().startsWith("<")) {
    throw new ModelError("fatal", "The server answered with a web page. Check its base URL.");
  }
  take(unframed);
  return true;
}

export function brokenEvent(): ModelError {
  return new ModelError("transient", "The stream held a broken event.");
}
