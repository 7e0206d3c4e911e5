import { Buffer } from "node:buffer";
import type { OAuthHelpers } from "@cloudflare/workers-oauth-provider";
import { auth as basicAuth } from "hono/utils/basic-auth";
import { ApiError } from "../../api/errors.ts";
import { resourcePath } from "../../api/names.ts";
import { isObject, parseOr } from "../../util/json.ts";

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

/**
 * A token request with its client's credentials in the one place where the library looks for them.
 * Clients send them in the header, in the form or in both, whichever they registered.
 */
export async function tokenRequest(original: Request, oauth: OAuthHelpers): Promise<Request> {
  const headers = new Headers(original.headers);
  const form = normalizeParams(await readForm(original), headers.get("authorization") ?? "");
  const basic = basicAuth(original);
  const id = soleOf([basic?.username, ...form.getAll("client_id")]);
  const secret = soleOf([basic?.password, ...form.getAll("client_secret")]);
  // Credentials that contradict each other are left for the library to refuse. Only a client that
  // has registered has a secret, and its ID is no URL that looking it up would fetch.
  if (id && /^[\w-]+$/.test(id) && secret !== undefined) {
    const method = secret ? (await oauth.lookupClient(id))?.tokenEndpointAuthMethod : "none";
    headers.delete("authorization");
    form.delete("client_id");
    form.delete("client_secret");
    if (method === "client_secret_basic") {
      headers.set("authorization", `Basic ${btoa(`${id}:${encodeURIComponent(secret)}`)}`);
    } else {
      form.set("client_id", id);
      if (secret) form.set("client_secret", secret);
    }
  }
  return new Request(original, { headers, body: form.toString() });
}

/** The one value that was given, "" if none was, and nothing if they differ. */
function soleOf(values: (string | undefined)[]): string | undefined {
  const [first = "", ...others] = new Set(values.filter(Boolean));
  return others.length === 0 ? first : undefined;
}

/** A registration without the fields that its client left `null` or empty. */
export async function registrationRequest(original: Request): Promise<Request> {
  const text = await original.text();
  const metadata = parseOr(text, undefined);
  if (!isObject(metadata)) return new Request(original, { body: text });
  const fields = Object.entries(metadata).filter(([, value]) => value !== null && value !== "");
  return new Request(original, { body: JSON.stringify(Object.fromEntries(fields)) });
}
