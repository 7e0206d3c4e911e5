// Not named vitest.config.ts, so that `npm test` leaves these out and needs no Python.
import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    dir: import.meta.dirname,
    globalSetup: `${import.meta.dirname}/python.ts`,
    testTimeout: 240_000,
    hookTimeout: 120_000,
    silent: "passed-only",
  },
});
