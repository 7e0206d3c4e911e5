import { cloudflareTest } from "@cloudflare/vitest-plugin";
import { defineProject } from "vitest/config";
import { aliases } from "../support/aliases.ts";

// These tests run inside workerd, on the testing kit.
export default defineProject({
  plugins: [cloudflareTest({ wrangler: { configPath: `${import.meta.dirname}/wrangler.toml` } })],
  resolve: { alias: aliases },
  test: { name: "library", testTimeout: 60_000, silent: "passed-only" },
});
