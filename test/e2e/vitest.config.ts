import { defineProject } from "vitest/config";
import { aliases } from "../support/aliases.ts";

// These tests run in Node, against real bundles in workerd and against the CLI.
export default defineProject({
  resolve: { alias: aliases },
  test: {
    name: "e2e",
    include: ["**/*.test.ts", "../../bench/*.test.ts"],
    maxWorkers: "100%",
    // Files take turns in a process, so that Wrangler is loaded once.
    isolate: false,
    testTimeout: 240_000,
    hookTimeout: 240_000,
    expect: { poll: { timeout: 60_000, interval: 20 } },
    globalSetup: "../support/machine.ts",
  },
});
