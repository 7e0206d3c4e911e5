import { defineProject } from "vitest/config";
import { aliases } from "../support/aliases.ts";

// These tests run in Node, against real bundles in workerd and against the CLI.
export default defineProject({
  resolve: { alias: aliases },
  test: {
    name: "e2e",
    include: ["**/*.test.ts", "../../bench/*.test.ts"],
    maxWorkers: "100%",
    testTimeout: 120_000,
    hookTimeout: 120_000,
  },
});
