import { Buffer } from "node:buffer";
import { ApiError } from "../../api/errors.ts";
import { resourcePath } from "../../auth/oauth.ts";

/** The library makes KV keys of these, and KV throws on a long key. */
const LOOKED_UP = ["client_id", "code", "refresh_token", "token"];
const MAX_BYTES = 256;

export async function readForm(request: Request): Promise<URLSearchParams> {
  return new URLSearchParams(Buffer.from(await request.arrayBuffer()).toString());
}

/** Readies a request's parameters for the library, in place. */
export function normalizeParams(params: URLSearchParams, authorization = ""): URLSearchParams {
  const values = [authorization, ...LOOKED_UP.flatMap((name) => params.getAll(name))];
  if (values.some((value) => Buffer.byteLength(value) > MAX_BYTES)) {
    const message = `A client ID, code or token is at most ${MAX_BYTES} bytes.`;
    throw new ApiError("invalid_request", message);
  }
  // Clients send the URL as their user typed it, or only its origin. The library takes one form.
  const resources = params.getAll("resource");
  const url = resources.length === 1 && URL.parse(resources[0] as string);
  const path = url && (url.pathname === "/" ? "/mcp" : resourcePath(url.pathname));
  if (path) params.set("resource", url.origin + path);
  return params;
}
