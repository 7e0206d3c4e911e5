// What sign-in and connections share in talking to an issuer.

import { isSecure } from "../../util/urls.ts";

const TIMEOUT_MS = 10_000;

/** Rejects if the issuer is down, so that an outage is never taken for a refusal. */
export async function issuerFetch(target: string | URL, init: RequestInit = {}): Promise<Response> {
  const url = new URL(target);
  if (!isSecure(url)) throw new Error(`${url.origin} is not https`);
  const headers = new Headers(init.headers);
  // workerd sends none, and firewalls refuse a request without one.
  headers.set("user-agent", "toolpost");
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  const response = await fetch(url, { ...init, headers, signal }).catch(() => undefined);
  if (response && response.status < 500 && response.status !== 429) return response;
  await response?.body?.cancel();
  throw new Error(`${url.host} is not answering${response ? ` (HTTP ${response.status})` : ""}`);
}

/** An OAuth error's code, if it is one. Anyone can put any text into a redirect's query. */
export function errorCodeOf(code: unknown): string {
  return typeof code === "string" && /^[a-z_]{1,40}$/.test(code) ? code : "unknown_error";
}

/**
 * Whether a renewal that got this error can never succeed. An outage passes, and a wrong secret is
 * ours to mend, so neither must sign everyone out or disconnect them.
 */
export function endsGrant(code: string): boolean {
  return !isAboutClient(code) && !/^(server_error|temporarily_unavailable)$/.test(code);
}

export function isAboutClient(code: string): boolean {
  return /^(invalid|unauthorized|incorrect)_client/.test(code);
}
