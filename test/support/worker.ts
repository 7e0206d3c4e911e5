import { resolve } from "node:path";
import { createTestHarness } from "wrangler";
import { aliases, root } from "./aliases.ts";

process.env.WRANGLER_SEND_METRICS = "false";
process.env.CLOUDFLARE_CF_FETCH_ENABLED = "false";

export const ADMIN_KEY = "admin-key-for-tests-0123456789abcdef";

/** The wrangler config of a fixture Worker. */
export const configFor = (main, vars) => ({
  name: "under-test",
  main: resolve(root, main),
  alias: aliases,
  compatibility_date: "2026-12-01",
  exports: {
    Session: { type: "durable-object", storage: "sqlite" },
    Directory: { type: "durable-object", storage: "sqlite" },
  },
  durable_objects: {
    bindings: [
      { name: "SESSIONS", class_name: "Session" },
      { name: "DIRECTORY", class_name: "Directory" },
    ],
  },
  vars: { ADMIN_KEY, ...vars },
});

/**
 * Bundles `main` (a path from the project's root) with wrangler and serves it in workerd on
 * loopback, with the two Durable Objects and `ADMIN_KEY`. `config` adds to the wrangler config.
 */
export async function startWorker(main, { vars = {}, config = {} } = {}) {
  const optionsFor = (main, vars) => ({
    // Wrangler would read a .dev.vars in the root, with the developer's own keys.
    root: import.meta.dirname,
    workers: [
      {
        config: {
          ...configFor(main, vars),
          ...config,
        },
      },
    ],
  });
  const harness = createTestHarness(optionsFor(main, vars));
  const { origin } = (await harness.listen()).url;

  /** A request under the base path, as the admin: a POST if it has a body. */
  async function api(path, body, { headers, method = body === undefined ? "GET" : "POST" } = {}) {
    const response = await fetch(`${origin}/agents/api/v1/${path}`, {
      method,
      headers: { authorization: `Bearer ${ADMIN_KEY}`, ...headers },
      body: JSON.stringify(body),
    });
    const text = await response.text();
    const isJson = response.headers.get("content-type")?.includes("json");
    return {
      status: response.status,
      headers: response.headers,
      body: isJson ? JSON.parse(text) : text,
    };
  }

  return {
    url: origin,
    harness,
    api,
    /** Restarts the Worker on the same storage, optionally with other code or variables. */
    redeploy: (next = {}) =>
      harness.update(optionsFor(next.main ?? main, { ...vars, ...next.vars })),
    close: () => harness.close(),
  };
}
