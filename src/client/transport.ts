import type { Failure } from "../api/types.ts";
import { LossyJsonError, stringifyExact } from "../util/json.ts";
import { DEFAULT_BASE_PATH, normalizePath } from "../util/urls.ts";
import { type ErrorDetails, ToolpostError } from "./error.ts";

export interface ClientOptions {
  /** The Worker's address, with or without the base path. */
  url: string | URL;
  /** Leave it out for a Worker with `auth: "none"`, or a page that is signed in. */
  key?: string;
  /** By default `/agents/api/v1`. */
  basePath?: string;
  /** Stands in for the global `fetch`, for example to use a service binding. */
  fetch?: (url: string, init: RequestInit) => Promise<Response>;
  headers?: Record<string, string>;
  /** How often a request that is safe to repeat is sent again. By default 4. */
  retries?: number;
}

export interface Abortable {
  /** Stops waiting. It does not cancel a run or a change. */
  signal?: AbortSignal;
}

export interface ApiRequest extends Abortable {
  /** By default GET, or POST with a body. */
  method?: "POST" | "PUT" | "DELETE";
  /** Segments under the base path, not yet escaped. */
  path: string[];
  query?: Record<string, string | number | boolean | Date | undefined>;
  body?: unknown;
  headers?: Record<string, string | undefined>;
  /** What takes up the same call or run again. Without it, a POST is repeated only if nothing was done. */
  retryWith?: ErrorDetails["retryWith"];
}

export interface Transport {
  retries: number;
  /** A direct call's answer is returned at any status. Every other failure throws. */
  json<Answer>(request: ApiRequest): Promise<Answer>;
  stream(request: ApiRequest): Promise<NonNullable<Response["body"]>>;
}

type Refusal = { error?: Failure & Pick<ErrorDetails, "call" | "callId" | "runId"> };

const MAX_RETRY_AFTER_MS = 60_000;

export function createTransport(options: ClientOptions): Transport {
  const { fetch: send = (url, init) => fetch(url, init), retries = 4 } = options;
  const base = baseUrl(options);
  const key = ascii("The key", options.key?.trim() ?? "");

  async function exchange<Answer>(
    request: ApiRequest,
    read: (response: Response) => Promise<Answer>,
  ): Promise<Answer> {
    const { signal, retryWith, method = request.body === undefined ? "GET" : "POST" } = request;
    const url = base + pathOf(request);
    const headers = new Headers(options.headers);
    if (key) headers.set("authorization", `Bearer ${key}`);
    if (request.body !== undefined) headers.set("content-type", "application/json");
    for (const [name, value] of defined(request.headers)) headers.set(name, ascii(name, value));
    const body = request.body === undefined ? undefined : bodyOf(request.body);

    let mayHaveArrived = false;
    for (let attempt = 0; ; attempt++) {
      let response: Response | undefined;
      try {
        // A redirect that is followed turns a POST into a GET, whose answer would pass for ours.
        response = await send(url, { method, headers, body, signal, redirect: "manual" });
        return await read(response);
      } catch (thrown) {
        signal?.throwIfAborted();
        const error = thrown instanceof ToolpostError ? thrown : unreachable(base, thrown);
        const isThrottled = error.status === 429 && error.code !== "queue_full";
        const mustWait = isThrottled || (error.status === 503 && error.code === "busy");
        const unanswered = !mustWait && (error.status ?? 500) >= 500;
        const repeatable = unanswered && (method === "GET" || retryWith !== undefined);
        mayHaveArrived ||= unanswered;
        const delay = Number(response?.headers.get("retry-after")) * 1000 || backoff(attempt);
        const again = repeatable || mustWait;
        if (!again || attempt >= retries || delay > MAX_RETRY_AFTER_MS) {
          const message = key ? error.message.replaceAll(key, "[key]") : error.message;
          const { code, status, call, callId, runId } = error;
          throw new ToolpostError(
            { code, message },
            { status, call, callId, runId, retryWith: mayHaveArrived ? retryWith : undefined },
          );
        }
        await sleep(delay, signal);
      }
    }
  }

  async function readJson(response: Response): Promise<unknown> {
    const { ok, status, headers } = response;
    const text = await response.text();
    if (status === 204) return undefined;
    const body = headers.get("content-type")?.includes("json") && text ? JSON.parse(text) : null;
    if (body && (ok || body.callId)) return body;
    const { error }: Refusal = body ?? {};
    if (!error?.code || !error.message) throw foreign(base, status);
    const { call, callId, runId } = error;
    throw new ToolpostError(error, { status, call, callId, runId });
  }

  return {
    retries,
    json: <Answer>(request: ApiRequest) => exchange(request, readJson) as Promise<Answer>,
    stream: (request) =>
      exchange(request, async (response) => {
        const type = response.headers.get("content-type");
        if (response.ok && response.body && type?.includes("event-stream")) return response.body;
        await readJson(response);
        throw foreign(base, response.status);
      }),
  };
}

function bodyOf(value: unknown): string {
  try {
    return stringifyExact(value);
  } catch (error) {
    throw error instanceof LossyJsonError ? invalid(error.message) : error;
  }
}

function baseUrl({ url, basePath = DEFAULT_BASE_PATH }: ClientOptions): string {
  if (!/^\s*https?:\/\//i.test(String(url)) || !URL.canParse(String(url))) {
    throw invalid("url must be the Worker's address, starting with https:// or http://.");
  }
  const { origin, pathname } = new URL(url);
  const [path, suffix] = [normalizePath(pathname), normalizePath(basePath)];
  return origin + (path.endsWith(suffix) ? path : path + suffix);
}

function pathOf({ path, query }: ApiRequest): string {
  // URLs drop these segments however they are escaped, which would reach another route.
  const lost = path.findIndex((segment) => /^\.{0,2}$/.test(segment ?? ""));
  if (lost >= 0) throw invalid(`${JSON.stringify(path[lost])} cannot be an ID or a name.`);
  const search = new URLSearchParams(defined(query)).toString();
  return `/${path.map(encodeURIComponent).join("/")}${search && `?${search}`}`;
}

function defined(values: ApiRequest["query"] = {}): [string, string][] {
  return Object.entries(values).flatMap(([name, value]): [string, string][] =>
    value === undefined ? [] : [[name, String(value instanceof Date ? value.toJSON() : value)]],
  );
}

/** Runtimes disagree on other characters in a header, and their own errors quote the value. */
function ascii(name: string, value: string): string {
  if (/[^ -~]/.test(value)) throw invalid(`${name} has a character that a header cannot hold.`);
  return value;
}

function invalid(message: string): ToolpostError {
  return new ToolpostError({ code: "invalid_request", message });
}

function unreachable(base: string, thrown: unknown): ToolpostError {
  const reason = thrown instanceof Error ? (thrown.cause ?? thrown) : thrown;
  return new ToolpostError({ code: "network", message: `No answer from ${base}: ${reason}` });
}

function foreign(base: string, status: number): ToolpostError {
  const message = `${base} answered HTTP ${status}, and not as Toolpost does. Check url and basePath.`;
  return new ToolpostError({ code: "bad_response", message }, { status });
}

export function backoff(attempt: number): number {
  return Math.min(250 * 2 ** attempt, 5000) * (0.75 + Math.random() / 2);
}

export function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const abort = (): void => {
      clearTimeout(timer);
      reject(signal?.reason);
    };
    const timer = setTimeout(() => {
      signal?.removeEventListener("abort", abort);
      resolve();
    }, ms);
    signal?.addEventListener("abort", abort, { once: true });
  });
}

/** Not `randomUUID`, which browsers withhold from pages on plain HTTP. */
export function randomId(): string {
  const words = crypto.getRandomValues(new Uint32Array(4));
  return Array.from(words, (word) => word.toString(16).padStart(8, "0")).join("");
}
