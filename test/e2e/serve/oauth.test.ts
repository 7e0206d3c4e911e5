// The whole flow, with the real MCP clients of both generations and nothing set but ADMIN_KEY.

import * as modern from "@modelcontextprotocol/client";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { afterAll, beforeAll, expect, test } from "vitest";
import { oauthClient } from "../../support/oauth-client.ts";
import { ADMIN_KEY, startWorker } from "../../support/worker.ts";

const SDKS = { 2: modern, 1: { Client, StreamableHTTPClientTransport } };
const redirectUrl = "http://127.0.0.1:1/callback";
let worker;

beforeAll(async () => {
  const config = { kv_namespaces: [{ binding: "OAUTH_KV" }] };
  worker = await startWorker("test/e2e/fixtures/auth.ts", { config });
});
afterAll(() => worker?.close());

/** A user who signs in whenever the client opens the consent page. */
async function consent(url) {
  expect(await (await fetch(url)).text()).toContain("A connector");
  const body = new URLSearchParams({ key: ADMIN_KEY, decision: "approve" });
  const { headers } = await fetch(url, { method: "POST", body, redirect: "manual" });
  return headers.get("location");
}

test.each([
  [2, "/mcp"],
  [2, "/mcp/orders"],
  [1, "/mcp/"],
  [1, "/mcp/orders"],
])(
  "version %i of the client signs in at %s, calls a tool and renews its token",
  async (version, path) => {
    const sdk = SDKS[version];
    const { kept, provider } = oauthClient(redirectUrl, consent);
    const open = () => [
      new sdk.Client({ name: "test", version: "1" }, { versionNegotiation: { mode: "auto" } }),
      new sdk.StreamableHTTPClientTransport(new URL(path, worker.url), { authProvider: provider }),
    ];
    const [stranger, first] = open();
    await expect(stranger.connect(first)).rejects.toThrow(/unauthorized/i);
    await first.finishAuth(version === 1 ? kept.callback.get("code") : kept.callback);

    const [client, transport] = open();
    await client.connect(transport);
    const whoami = async () =>
      JSON.parse((await client.callTool({ name: "orders_whoami" })).content[0].text);
    const grants = [path === "/mcp/orders" ? "call:orders.*" : "call:*"];
    expect(await whoami()).toMatchObject({ id: "admin", grants, source: "oauth" });

    const { access_token: token } = kept.tokens;
    const { client_id, client_secret } = kept.clientInformation;
    await fetch(`${worker.url}/oauth/token`, {
      method: "POST",
      body: new URLSearchParams({ token, client_id, client_secret }),
    });
    expect((await whoami()).id).toBe("admin");
    expect(kept.tokens.access_token).not.toBe(token);
    expect(kept.signIns).toBe(1);
    await client.close();
  },
);
