// `fetch`, without the requests that it would otherwise make by itself.

import type { ApiRequest } from "./request.ts";

const MAX_REDIRECTS = 5;
/** The methods that HTTP calls idempotent, and that may change something. */
const RESENT_METHODS = ["PUT", "DELETE", "OPTIONS"];
/** How servers refuse a body of unknown length, or one without a type. */
const CHUNKS_REFUSED = [411, 415];
/** How they refuse an empty body where they would read one. */
const EMPTY_REFUSED = [400, 422];

/** A redirect is followed only if `follows`, and then only within the origin. */
export async function send(
  { url, ...init }: Omit<ApiRequest, "body"> & Pick<RequestInit, "body">,
  signal: AbortSignal,
  follows = false,
): Promise<Response> {
  let at = url;
  for (let hops = 0; ; hops++) {
    const response = await fetch(at.href, { ...init, signal, redirect: "manual" });
    const location = follows && hops < MAX_REDIRECTS && response.headers.get("location");
    const isRedirect = response.status > 300 && response.status < 400;
    const next = location && isRedirect && URL.parse(location, at.href);
    if (!next || next.origin !== url.origin || !/^(GET|HEAD)$/.test(init.method)) return response;
    await response.body?.cancel();
    at = next;
  }
}

/**
 * If a reused connection is cut, workerd silently sends a `PUT` or `DELETE` again, unless it has a
 * body. A write must not be repeated, so one without a body gets an empty one, of unknown length.
 * A server that refuses that has done nothing, and is then sent the plain request.
 */
export async function sendOnce(
  request: ApiRequest,
  signal: AbortSignal,
  takesBody: boolean,
): Promise<Response> {
  const { method, body } = request;
  const isEmpty = !body || (body instanceof Blob && body.size === 0);
  if (!isEmpty || !RESENT_METHODS.includes(method)) return send(request, signal);
  const nothing = new ReadableStream({ pull: (stream) => stream.close() });
  const response = await send({ ...request, body: nothing }, signal);
  const refusals = [...CHUNKS_REFUSED, ...(takesBody ? EMPTY_REFUSED : [])];
  if (!refusals.includes(response.status)) return response;
  await response.body?.cancel();
  return send(request, signal);
}
