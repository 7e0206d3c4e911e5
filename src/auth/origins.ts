import { ApiError } from "../errors.ts";

const EXPOSED =
  "etag, mcp-protocol-version, mcp-session-id, retry-after, traceparent, www-authenticate";

/** An entry of `origins` as browsers send it. Throws if no browser would. */
export function readOrigin(entry: string): string {
  const url = URL.parse(entry);
  if (url?.host && !entry.includes("*")) {
    return `${url.protocol}//${url.host}`;
  }
  throw new Error(
    `origins has "${entry}". Give each origin whole, such as "https://app.example.com".`,
  );
}

/** The request's origin, if it is listed. Throws if it is neither listed nor the Worker's own. */
export function listedOrigin(request: Request, origins: readonly string[]): string | undefined {
  const origin = request.headers.get("origin");
  if (origin === null) return undefined;
  // "null" is what every sandboxed page sends.
  if (origin !== "null" && origins.includes(origin)) return origin;
  if (isOwnOrigin(origin, new URL(request.url))) return undefined;
  const message = "Requests from this origin are refused. List it in `origins` to allow it.";
  throw new ApiError("forbidden", message);
}

/** Over plain HTTP, a name that is not local may have been rebound to a developer's machine. */
function isOwnOrigin(origin: string, url: URL): boolean {
  return (
    origin === url.origin &&
    (url.protocol === "https:" || /^((.+\.)?localhost|[\d.]+|\[.+\])$/.test(url.hostname))
  );
}

export function preflightResponse(request: Request): Response {
  const headers = {
    "access-control-allow-methods": "GET, POST, DELETE",
    // MCP makes up header names from a tool's parameters, so no fixed list would do.
    "access-control-allow-headers": request.headers.get("access-control-request-headers") ?? "",
    "access-control-max-age": "7200",
  };
  return new Response(null, { status: 204, headers });
}

export function allowOrigin(headers: Headers, origin: string): void {
  headers.set("access-control-allow-origin", origin);
  headers.set("access-control-expose-headers", EXPOSED);
  headers.append("vary", "Origin");
}
