import { cloudflareTest } from "@cloudflare/vitest-plugin";
import { defineProject } from "vitest/config";
import { aliases } from "../support/aliases.ts";

const MCP_V1 = ["client/index.js", "client/streamableHttp.js", "validation/cfworker"].map(
  (path) => `@modelcontextprotocol/sdk/${path}`,
);

// These tests run inside workerd, on the testing kit. Each file gets a workerd of its own: the kit
// wakes every object ever made in order to empty it, so a shared one gets slower with each test.
export default defineProject({
  plugins: [cloudflareTest({ wrangler: { configPath: `${import.meta.dirname}/wrangler.toml` } })],
  resolve: { alias: aliases },
  test: {
    name: "library",
    maxWorkers: "100%",
    testTimeout: 120_000,
    expect: { poll: { timeout: 15_000, interval: 10 } },
    // Bundled, because Vite warns of each of this package's source maps.
    deps: { optimizer: { ssr: { enabled: true, include: MCP_V1 } } },
    globalSetup: "../support/ledger-server.ts",
  },
});
