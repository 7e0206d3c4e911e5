// `node examples/run.ts hello` serves hello/worker.ts on a free port and runs hello/client.ts.

import { existsSync, readdirSync } from "node:fs";
import { registerHooks } from "node:module";
import { join } from "node:path";
import { createTestHarness, unstable_readConfig } from "wrangler";

const here = import.meta.dirname;
const names = readdirSync(here).filter((name) => existsSync(join(here, name, "client.ts")));
const name = names.find((name) => name === process.argv[2]?.replace(/^examples\/|\/$/g, ""));
if (!name) {
  console.error(`Usage: node examples/run.ts <${names.join("|")}>`);
  process.exit(1);
}

// Wrangler finds "toolpost" through tsconfig.json, which Node does not read.
registerHooks({
  resolve: (specifier, context, next) =>
    next(
      specifier === "toolpost/client"
        ? new URL("../src/client/index.ts", import.meta.url).href
        : specifier,
      context,
    ),
});

const root = join(here, "..");
const { compatibility_date, exports, durable_objects, queues, r2_buckets } = unstable_readConfig({
  config: [join(here, name, "wrangler.toml"), join(here, "wrangler.toml")].find(existsSync),
});
const config = {
  name: "example",
  main: join(here, name, "worker.ts"),
  vars: { ADMIN_KEY: crypto.randomUUID(), WEBHOOK_SECRET: crypto.randomUUID() },
  compatibility_date,
  exports,
  durable_objects,
  queues,
  r2_buckets,
};
const worker = createTestHarness({ root, workers: [{ config }] });
try {
  process.env.TOOLPOST_URL = (await worker.listen()).url.origin;
  // The project's .dev.vars, which holds the model keys, may replace the admin key too.
  const env = await worker.getWorker<typeof config.vars>().getEnv();
  process.env.TOOLPOST_KEY = env.ADMIN_KEY;
  process.env.WEBHOOK_SECRET = env.WEBHOOK_SECRET;
  await import(`./${name}/client.ts`);
} finally {
  await worker.close();
}
