import { cloudflareTest } from "@cloudflare/vitest-plugin";
import { defineConfig } from "vitest/config";

process.env.WRANGLER_SEND_METRICS = "false";
process.env.CLOUDFLARE_CF_FETCH_ENABLED = "false";

export default defineConfig({
  test: {
    silent: "passed-only",
    // The default leaves one core idle, which on a small CI machine is half of them.
    maxWorkers: "100%",
    projects: [
      {
        // Your tests run in workerd, with the bindings of wrangler.toml. None reaches your account.
        plugins: [
          cloudflareTest({
            main: "./test/worker.ts",
            wrangler: { configPath: "./wrangler.toml" },
            remoteBindings: false,
          }),
        ],
        resolve: { tsconfigPaths: true },
        test: {
          name: "tools",
          include: ["test/tools/**/*.test.ts"],
          testTimeout: 30_000,
        },
      },
      "test/*/vitest.config.ts",
    ],
  },
});
