import { Hono } from "hono";
import { html } from "hono/html";
import { ApiError } from "../api/errors.ts";
import type { Env } from "../util/env.ts";

/** No inline code, no other host and no frame. A tool's images and audio are `data:` URLs. */
const POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "connect-src 'self'",
  "img-src 'self' data:",
  "media-src data:",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
].join("; ");

const HEADERS = {
  "content-security-policy": POLICY,
  "cross-origin-opener-policy": "same-origin",
  "referrer-policy": "no-referrer",
  "x-content-type-options": "nosniff",
  "x-frame-options": "DENY",
};

const loadAssets = () => import("./assets.generated.ts");

function unpack(gzip: string): ReadableStream {
  return new Blob([Uint8Array.fromBase64(gzip)])
    .stream()
    .pipeThrough(new DecompressionStream("gzip"));
}

/**
 * The console: its page at `/` and its files under `/console/`. They hold no data and are open to
 * all. The page signs in to the API at `basePath` like any other client. `issuerOf` names where
 * a person can sign in without a key, if anywhere.
 */
export function consoleRoutes({
  basePath,
  issuerOf,
}: {
  basePath: string;
  issuerOf(env: Env): string | undefined;
}): Hono {
  return new Hono()
    .get("/", async (c) => {
      const { entries } = await loadAssets();
      const file = (name: string) => `${c.req.path.replace(/\/$/, "")}/console/${name}`;
      const page = html`<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1, interactive-widget=resizes-content">
<meta name="color-scheme" content="light dark">
<meta name="robots" content="noindex">
<title>Toolpost</title>
<link rel="icon" href="${file(entries.svg)}">
<link rel="stylesheet" href="${file(entries.css)}">
<script type="module" src="${file(entries.js)}"></script>
</head>
<body data-base-path="${basePath}" data-issuer="${issuerOf(c.env as Env)}"><noscript>The console needs JavaScript.</noscript></body>
</html>`;
      return c.html(page, 200, { ...HEADERS, "cache-control": "no-cache" });
    })
    .get("/console/:name", async (c) => {
      const { files } = await loadAssets();
      const file = files.find(({ name }) => name === c.req.param("name"));
      if (!file)
        return c.json({ error: new ApiError("not_found", "The console has no such file.") }, 404);
      return c.body(unpack(file.gzip), 200, {
        ...HEADERS,
        "content-type": `${file.type}; charset=utf-8`,
        // Each name holds a hash of its file.
        "cache-control": "max-age=31536000, immutable",
      });
    });
}
