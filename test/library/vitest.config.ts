import { cloudflareTest } from "@cloudflare/vitest-plugin";
import { defineProject } from "vitest/config";
import { aliases } from "../support/aliases.ts";

const MCP_V1 = ["client/index.js", "client/streamableHttp.js", "validation/cfworker"].map(
  (path) => `@modelcontextprotocol/sdk/${path}`,
);

// These tests run inside workerd, on the testing kit.
export default defineProject({
  plugins: [cloudflareTest({ wrangler: { configPath: `${import.meta.dirname}/wrangler.toml` } })],
  resolve: { alias: aliases },
  test: {
    name: "library",
    maxWorkers: "100%",
    isolate: false,
    setupFiles: ["shared-imports.ts", "fresh-start.ts"],
    testTimeout: 120_000,
    // Below the time limit of tools and hooks, so that no wait is ended by that.
    expect: { poll: { timeout: 25_000, interval: 10 } },
    // Bundled, because Vite warns of each of this package's source maps.
    deps: { optimizer: { ssr: { enabled: true, include: MCP_V1 } } },
    globalSetup: ["../support/machine.ts", "../support/ledger-server.ts"],
  },
});
