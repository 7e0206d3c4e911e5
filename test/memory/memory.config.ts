import { defineConfig } from "vitest/config";
import { aliases, root } from "../support/aliases.ts";

// These tests send the worst requests that the limits allow to bare workerd, under a 128 MB heap.
export default defineConfig({
  root,
  resolve: { alias: aliases },
  test: {
    include: ["test/memory/*.test.ts"],
    fileParallelism: false,
    testTimeout: 180_000,
    hookTimeout: 120_000,
    silent: "passed-only",
  },
});
