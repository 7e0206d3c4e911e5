import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";
import { aliases, root } from "../support/aliases.ts";

// These tests drive the console in Chromium, against a real bundle in workerd.
export default defineConfig({
  root,
  resolve: { alias: aliases },
  test: {
    include: ["test/browser/**/*.test.ts"],
    // Each file has a Worker and a browser of its own.
    maxWorkers: Math.min(availableParallelism(), 4),
    // A step can race the page that it drives. The report names each test that needed this.
    retry: 1,
    testTimeout: 120_000,
    hookTimeout: 120_000,
    expect: { poll: { timeout: 30_000 } },
    silent: "passed-only",
  },
});
