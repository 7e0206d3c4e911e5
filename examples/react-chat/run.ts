// Serves the Worker, and a stand-in for your app: the page, and a sign-in that takes everyone for Ada.
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { build } from "esbuild";
import { exportJWK, generateKeyPair, SignJWT } from "jose";
import { createTestHarness, unstable_readConfig } from "wrangler";

process.env.WRANGLER_SEND_METRICS = "false";
process.env.CLOUDFLARE_CF_FETCH_ENABLED = "false";

const here = import.meta.dirname;
const app = createServer().listen(0, "127.0.0.1");
await once(app, "listening");
const APP_URL = `http://127.0.0.1:${(app.address() as AddressInfo).port}`;

const { compatibility_date, exports, durable_objects } = unstable_readConfig({
  config: join(here, "../wrangler.toml"),
});
const vars = { APP_URL, ADMIN_KEY: crypto.randomUUID() };
const config = {
  name: "example",
  main: join(here, "worker.ts"),
  vars,
  compatibility_date,
  exports,
  durable_objects,
};
const worker = createTestHarness({ root: join(here, "../.."), workers: [{ config }] });
const workerUrl = (await worker.listen()).url.origin;
for (const signal of ["SIGINT", "SIGTERM"]) {
  process.once(signal, () => worker.close().finally(() => process.exit()));
}

const { outputFiles } = await build({
  entryPoints: [join(here, "page/main.tsx")],
  define: { WORKER_URL: JSON.stringify(workerUrl) },
  bundle: true,
  write: false,
});
const { publicKey, privateKey } = await generateKeyPair("ES256");
const claims = { iss: APP_URL, aud: "support-chat", sub: "ada" };

const ROUTES: Record<string, [type: string, body: () => unknown]> = {
  "/": ["text/html", () => readFile(join(here, "page/index.html"))],
  "/main.js": ["text/javascript", () => outputFiles[0]?.contents],
  "/jwks.json": [
    "application/json",
    async () => JSON.stringify({ keys: [await exportJWK(publicKey)] }),
  ],
  "/token": [
    "text/plain",
    () =>
      new SignJWT(claims)
        .setProtectedHeader({ alg: "ES256" })
        .setExpirationTime("1h")
        .sign(privateKey),
  ],
};
app.on("request", async (request, response) => {
  const [type, body] = ROUTES[request.url ?? ""] ?? [];
  if (!body) return response.writeHead(404).end();
  response.writeHead(200, { "content-type": type }).end(await body());
});

// The project's .dev.vars, which holds the model keys, may replace the admin key too.
const { ADMIN_KEY } = await worker.getWorker<typeof vars>().getEnv();
console.log(`The customer's page: ${APP_URL}`);
console.log(`The manager's console: ${workerUrl}/#key=${encodeURIComponent(ADMIN_KEY)}`);
