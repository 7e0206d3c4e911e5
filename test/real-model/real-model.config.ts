import { defineConfig } from "vitest/config";
import { aliases, root } from "../support/aliases.ts";

// These tests run a real bundle in workerd against a real model, served by llama.cpp on loopback.
export default defineConfig({
  root,
  resolve: { alias: aliases },
  test: {
    include: ["test/real-model/*.test.ts"],
    globalSetup: "test/real-model/install.ts",
    testTimeout: 600_000,
    hookTimeout: 300_000,
    expect: { poll: { timeout: 300_000 } },
    silent: "passed-only",
  },
});
