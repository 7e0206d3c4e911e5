import { cloudflareTest } from "@cloudflare/vitest-plugin";
import { defineProject } from "vitest/config";
import { aliases } from "../support/aliases.ts";

// These tests run inside workerd, on the testing kit.
export default defineProject({
  plugins: [cloudflareTest({ wrangler: { configPath: `${import.meta.dirname}/wrangler.toml` } })],
  resolve: { alias: aliases },
  test: {
    name: "library",
    testTimeout: 120_000,
    expect: { poll: { timeout: 15_000, interval: 10 } },
    globalSetup: "../support/ledger-server.ts",
  },
});
