import type { AuthRequest, ConsentDescription } from "@cloudflare/workers-oauth-provider";
import type { Context } from "hono";
import { html, raw } from "hono/html";
import { statusOf } from "../../api/errors.ts";
import { publicError } from "../../telemetry/log.ts";
import { randomHex } from "../../util/hash.ts";

const MAX_NAME = 80;

const STYLE = `
:root { color-scheme: light dark; --muted: light-dark(#5c5f6e, #a0a3b3); --edge: light-dark(#cbccd6, #3e414f) }
* { box-sizing: border-box; margin: 0 }
body { display: grid; place-items: center; min-height: 100dvh; padding: 1rem; overflow-wrap: anywhere;
  font: 0.9375rem/1.5 system-ui, sans-serif; color: light-dark(#191a21, #e9eaef); background: light-dark(#f8f8fa, #0e0f13) }
main { display: grid; gap: 1rem; width: min(100%, 28rem); padding: 1.75rem; border-radius: 0.75rem;
  border: 1px solid var(--edge); background: light-dark(#fff, #16171d) }
h1 { font-size: 1.25rem; line-height: 1.3 }
dl { display: grid; gap: 0.125rem; padding: 0.875rem 1rem; border-radius: 0.5rem; background: light-dark(#f4f4f7, #1d1f27) }
dt, small { color: var(--muted); font-size: 0.8125rem }
dd + dt { margin-top: 0.5rem }
form { display: grid; gap: 0.5rem; grid-template-columns: 1fr 1fr }
form > :not(button), .wide { grid-column: 1 / -1 }
label { font-weight: 600 }
input, button, .button { font: inherit; color: inherit; padding: 0.5rem 0.75rem; border-radius: 0.5rem; border: 1px solid var(--edge); background: none }
button { margin-top: 0.5rem; font-weight: 600; cursor: pointer }
.button { font-weight: 600; text-align: center; text-decoration: none }
button[value=approve], button[value=sign-in], .button { color: #fff; background: #4f46e5; border-color: #4f46e5 }
.warning { color: light-dark(#8a4b06, #f2bb5c) }
[role=alert] { color: light-dark(#b42318, #fb9a92) }`;

/** `issuer` is where a person can sign in, if anywhere. */
export function consentPage(
  c: Context,
  client: ConsentDescription,
  { resource }: AuthRequest,
  {
    issuer,
    takesKeys,
    problem,
    status,
  }: { issuer?: string; takesKeys: boolean; problem?: string; status?: number },
): Promise<Response> {
  // Control characters could reorder the page's own words, and a long name push them out of sight.
  const name =
    client.clientName.replace(/\p{C}/gu, "").trim().slice(0, MAX_NAME) || "a nameless app";
  // The host after an app's scheme is any text, and must not pass for a web site.
  const { protocol } = new URL(client.redirectUri);
  const isWeb = /^https?:$/.test(protocol);
  const target = isWeb ? client.redirectHost : `the app that opens ${protocol} links`;
  const isLocal = !isWeb || client.redirectIsLoopback;
  const body = html`<h1>Let <bdi>${name}</bdi> call your tools?</h1>
<p>It will call the tools that ${issuer ? "you" : "your key"} may call, in your name. It cannot approve calls, run agents or audit.</p>
<dl>
<dt>App</dt><dd><bdi>${name}</bdi> <small>${client.clientDomain ? `published by ${client.clientDomain}` : "(its own claim, not verified)"}</small></dd>
<dt>Access is sent to</dt><dd><strong>${target}</strong><br><small>${client.redirectUri}</small></dd>
<dt>Tools at</dt><dd>${resource}</dd>
</dl>
<p class="warning">${isLocal && "Access goes to a program on this computer. "}Go on only if you have just started to connect this app yourself.</p>
${issuer && html`<form method="post"><button name="decision" value="sign-in" class="wide">Allow, and sign in with ${issuer}</button></form>`}
<form method="post">
${takesKeys && keyField(issuer ? "Or use an API key" : "API key", !issuer)}
${problem ? html`<p role="alert">${problem}</p>` : takesKeys && html`<small>The app never sees the key.</small>`}
${takesKeys && html`<button name="decision" value="approve">Allow</button>`}
<button name="decision" value="deny" formnovalidate ${!takesKeys && raw('class="wide"')}>Deny</button>
</form>`;
  return page(c, "Connect an app", body, status);
}

export function keyField(label: string, hasFocus = false): unknown {
  return html`<label for="key">${label}</label>
<input id="key" name="key" type="password" autocomplete="current-password" required ${hasFocus && "autofocus"}>`;
}

/** Answers with a page that says what went wrong, if anything does. `back` is where to try again. */
export async function showingProblems(
  c: Context,
  { title, advice, back }: { title: string; advice?: string; back?: string },
  work: () => Promise<Response>,
): Promise<Response> {
  try {
    return await work();
  } catch (thrown) {
    const error = publicError(thrown, c.env, {});
    c.header("retry-after", error.details?.retryAfter);
    const body = html`<h1>${title}</h1>
<p role="alert">${error.message}</p>
${advice && html`<p>${advice}</p>`}
${back && html`<a class="button" href="${back}">Try again</a>`}`;
    return page(c, title, body, statusOf(error));
  }
}

export async function page(
  c: Context,
  title: string,
  body: unknown,
  status = 200,
): Promise<Response> {
  const nonce = randomHex(16);
  const text = await html`<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="robots" content="noindex">
<title>${title} · Toolpost</title>
<style nonce="${nonce}">${raw(STYLE)}</style>
</head>
<body><main>${body}</main></body>
</html>`;
  const headers = {
    "content-type": "text/html; charset=utf-8",
    "cache-control": "no-store",
    // No form-action: browsers apply it to the redirect to the app, and to the app's own redirects.
    "content-security-policy": `default-src 'none'; style-src 'nonce-${nonce}'; base-uri 'none'; frame-ancestors 'none'`,
    // Under no-referrer, the form's Origin would be "null".
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "x-frame-options": "DENY",
  };
  return c.newResponse(String(text), status as 200, headers);
}
