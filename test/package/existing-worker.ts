// A Worker as it might have been set up two years ago, and kept on the same major versions.
export const existingWorker = {
  "package.json": JSON.stringify({
    name: "shop",
    private: true,
    scripts: { deploy: "wrangler deploy", test: "vitest run", types: "wrangler types && tsc" },
    dependencies: { hono: "4.13.0" },
    devDependencies: {
      "@cloudflare/vitest-plugin": "^1.0.0",
      typescript: "^5.5.2",
      vitest: "~4.1.0",
      wrangler: "^4",
    },
  }),
  "wrangler.jsonc": `{
  "name": "shop", // Do not rename.
  "main": "src/index.ts",
  "compatibility_date": "2024-01-01",
  "durable_objects": { "bindings": [{ "name": "VISITS", "class_name": "Session" }] },
  "migrations": [{ "tag": "v1", "new_sqlite_classes": ["Session"] }],
}
`,
  "tsconfig.json": JSON.stringify({
    compilerOptions: {
      target: "es2021",
      lib: ["es2021"],
      module: "es2022",
      moduleResolution: "node",
      types: ["./worker-configuration.d.ts"],
      strict: true,
      noEmit: true,
    },
    include: ["src"],
  }),
  "vitest.config.mts": `import { cloudflareTest } from "@cloudflare/vitest-plugin";

export default { plugins: [cloudflareTest({ wrangler: { configPath: "./wrangler.jsonc" } })] };
`,
  "src/index.ts": `import { DurableObject } from "cloudflare:workers";
import { Hono } from "hono";

export class Session extends DurableObject {
  visits = 0;
  visit() {
    return ++this.visits;
  }
}

const app = new Hono<{ Bindings: Env }>();
app.get("/", async (c) => c.text(\`\${await c.env.VISITS.getByName("all").visit()} visit\`));

export default app;
`,
  "test/index.test.ts": `import { env } from "cloudflare:workers";
import { expect, test } from "vitest";
import app from "../src/index";

test("counts", async () => {
  expect(await (await app.request("/", {}, env)).text()).toBe("1 visit");
});
`,
};
