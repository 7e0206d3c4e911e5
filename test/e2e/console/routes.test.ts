import { spawnSync } from "node:child_process";
import { afterAll, expect, test } from "vitest";
import { entries } from "../../../src/console/assets.generated.ts";
import { root } from "../../support/aliases.ts";
import { ADMIN_KEY, startWorker } from "../../support/worker.ts";

const worker = await startWorker("test/e2e/fixtures/console.ts");
afterAll(() => worker.close());

const get = (path, headers) => fetch(worker.url + path, { headers });

test("the tracked bundle is built from the current source, and each first screen is within its budget", () => {
  const check = spawnSync(process.execPath, ["scripts/build-console.mjs", "--check"], {
    cwd: root,
    encoding: "utf8",
  });
  expect(check.stderr).toBe("");
  expect(check.status).toBe(0);
});

test("the page needs no key, allows no inline code or other host, and cannot be framed", async () => {
  const { status, headers } = await get("/");
  expect(status).toBe(200);
  expect(headers.get("cache-control")).toBe("no-cache");
  expect(headers.get("x-frame-options")).toBe("DENY");
  const policy = headers.get("content-security-policy");
  expect(policy).toContain("default-src 'none'");
  expect(policy).toContain("frame-ancestors 'none'");
  expect(policy).not.toMatch(/unsafe|http|\*/);
});

test("the page's files are kept for good, under names that change with them", async () => {
  const page = await (await get("/")).text();
  const paths = Array.from(page.matchAll(/(?:src|href)="([^"]+)"/g), ([, path]) => path);
  const files = await Promise.all(paths.map((path) => get(path)));
  expect(files.map(({ headers }) => headers.get("content-type").split(";")[0])).toEqual([
    "image/svg+xml",
    "text/css",
    "text/javascript",
  ]);
  expect(await files[1].text()).toContain("color-scheme");
  for (const { headers } of files) expect(headers.get("cache-control")).toContain("immutable");
  for (const path of paths) expect(path).toMatch(/-\w{8}\.\w+$/);
  expect((await get("/console/app-EARLIER1.js")).status).toBe(404);
});

test("other names, and everything with console: false, are not found", async () => {
  const authorization = `Bearer ${ADMIN_KEY}`;
  expect((await get("/console/constructor", { authorization })).status).toBe(404);
  for (const path of ["/", `/console/${entries.js}`]) {
    expect((await get(path, { authorization, "x-console-off": "1" })).status).toBe(404);
  }
});
