// The SDKs make the request. Its body and the stream are handled here, at a fraction of their cost.

import { createParser } from "eventsource-parser";
import { messageOf } from "../api/errors.ts";
import type { ToolContract } from "../catalog/agent.ts";
import { isObject, parseOr } from "../util/json.ts";
import { connectionFailure, reportedFailure } from "./failures.ts";
import { ModelError, type ModelRequest } from "./provider.ts";
import { variableOf } from "./settings.ts";

/** How long a server may keep a stream open after its last event. */
const GRACE_MS = 250;
const MAX_EVENT_CHARS = 16 * 1024 * 1024;
/** Stringifying escapes half a surrogate pair, which providers then refuse. */
const HALF_PAIR = /\\\\|(\\ud[89a-f]\w\w)/g;

interface Client {
  post(path: string, options: object): { asResponse(): Promise<Response> };
}

export interface Post {
  path: string;
  /** The agent's `providerOptions` go over these, and a `null` among them removes a field. */
  fields: object;
  /** Fields that are JSON already. Empty ones are left out. */
  encoded: Record<string, string>;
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

export async function post(
  client: Client,
  request: ModelRequest,
  { path, fields, encoded, headers }: Post,
): Promise<Response> {
  const options = request.settings.providerOptions?.[request.provider];
  const given = Object.entries({ ...fields, ...options }).filter(([, value]) => value !== null);
  let body = JSON.stringify(Object.fromEntries(given)).slice(0, -1);
  for (const [name, json] of Object.entries(encoded)) if (json) body += `,"${name}":${json}`;
  body += "}";
  if (body.includes("\\ud")) body = body.replace(HALF_PAIR, (all, half) => (half ? "\uFFFD" : all));
  try {
    const { signal, traceparent } = request;
    const all = { ...headers, "content-type": "application/json", traceparent };
    return await client.post(path, { body, headers: all, signal, stream: true }).asResponse();
  } catch (error) {
    if (isObject(error) && error.status) throw error;
    const hint = `check that the server is up, and ${variableOf(request.provider, "BASE_URL")}`;
    throw connectionFailure(`${messageOf((error as Error).cause ?? error)} (${hint})`);
  }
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
  let isDone = false;
  let unframed: string | undefined = "";
  const parser = createParser({
    maxBufferSize: MAX_EVENT_CHARS,
    onEvent({ event, data }) {
      unframed = undefined;
      if (isDone || !data || event === "ping") return;
      if (event === "error") throw reportedFailure(parseOr(data, undefined) ?? data);
      isDone = data.startsWith("[DONE]") || take(data);
    },
  });

  function take(json: string): boolean {
    const event = parseOr(json, undefined);
    if (!isObject(event)) throw new ModelError("transient", "The stream held a broken event.");
    if (event.error || event.object === "error") throw reportedFailure(event);
    return onEvent(event as Event);
  }

  const reader = (response.body ?? new Blob([]).stream()).getReader();
  const close = (): void => void reader.cancel().catch(() => {});
  const decoder = new TextDecoder();
  let grace: ReturnType<typeof setTimeout> | undefined;
  try {
    // Reading on after the last event lets the connection be used again.
    for (;;) {
      const { value } = await reader.read().catch((error: unknown) => {
        if (isDone) return { value: undefined };
        throw connectionFailure(error);
      });
      if (!value) break;
      request.onText("");
      const text = decoder.decode(value, { stream: true });
      if (unframed !== undefined && unframed.length < MAX_EVENT_CHARS) unframed += text;
      parser.feed(text);
      if (isDone) grace ??= setTimeout(close, GRACE_MS);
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
