import { createHash } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import type { Browser } from "playwright-core";
import { createClient } from "toolpost/client";
import { afterAll, afterEach, beforeAll, expect } from "vitest";
import { ADMIN_KEY, startWorker } from "../support/worker.ts";
import { launchChromium } from "./chromium.ts";

const GRANTS = {
  caller: ["call:shop.*"],
  approver: ["approve:shop.*"],
  auditor: ["audit"],
  runner: ["run:clerk"],
  ann: ["call:*", "run:*"],
  boss: ["approve:*", "audit"],
  bob: ["call:*", "run:*"],
};
const TENANTS = { ann: "acme", boss: "acme", bob: "bolt" };

export const keyOf = (id) => (id === "admin" ? ADMIN_KEY : `${id}+key/for-tests-0123456789abcdef`);

const API_KEYS = JSON.stringify(
  Object.entries(GRANTS).map(([id, grants]) => ({
    id,
    grants,
    tenant: TENANTS[id],
    sha256: createHash("sha256").update(keyOf(id)).digest("hex"),
  })),
);

const HTML = { "content-type": "text/html" };
const BLANK_PAGE = '<!doctype html><link rel="icon" href="data:,">';

export const button = (page, name) => page.getByRole("button", { name, exact: true });
export const field = (page, name) => page.getByLabel(name, { exact: true });
export const region = (page, name) => page.getByRole("region", { name, exact: true });
export const choose = (page, name) => page.getByRole("radio", { name, exact: true }).click();
export const shows = (locator, text) => expect.poll(() => locator.innerText()).toContain(text);

export const banner = (page) => page.getByText("Not connected");

/** Presses a button, and then its namesake in the dialog that asks whether that was meant. */
export async function confirm(page, verb, within = page) {
  await button(within, verb).click();
  await button(page.getByRole("dialog"), verb).click();
}

/** Each request to `url` reaches the Worker, and its answer is lost. Gives those answers. */
export async function loseAnswers(page, url) {
  const lost = [];
  await page.route(url, async (route) => {
    if (route.request().method() === "GET") return route.fallback();
    lost.push(await (await route.fetch()).json());
    await route.abort();
  });
  return lost;
}

export async function copied(page, what) {
  const read = () => page.evaluate(() => navigator.clipboard.readText());
  await page.evaluate(() => navigator.clipboard.writeText(""));
  await button(page, `Copy ${what}`).first().click();
  await expect.poll(read).not.toBe("");
  return read();
}

/**
 * A Worker and a browser for the tests of one file. Each test also fails if its pages threw, broke
 * the content security policy or asked another host for anything.
 */
export function useSite(main = "test/browser/fixture.ts") {
  const held = [];
  const faults = [];
  // Stands for another host: the slow model waits on it, markup points at it, and it has a page.
  const other = createServer((request, response) => {
    if (request.url === "/hold") return held.push(response);
    if (request.url === "/app") return response.writeHead(200, HTML).end(BLANK_PAGE);
    faults.push(`The other host was asked for ${request.url}`);
    response.end();
  });
  let browser: Browser;

  const site = {
    client: (id = "admin") => createClient({ url: site.worker.url, key: keyOf(id) }),

    /** Lets the slow model finish. */
    async release() {
      await expect.poll(() => held.length).toBeGreaterThan(0);
      for (const response of held.splice(0)) response.end();
    },

    /** How often the slow model has been asked since it was last let finish. */
    holds: () => held.length,

    /** Opens a route, signed in as `as`, or as nobody if that is null. */
    async open(hash, { as = "admin", clock = false, ...options } = {}) {
      const permissions = ["clipboard-read", "clipboard-write"];
      const context = await browser.newContext({
        baseURL: site.worker.url,
        permissions,
        ...options,
      });
      context.setDefaultTimeout(30_000);
      context.on("weberror", (error) => faults.push(error.error().message));
      context.on("console", (message) => {
        if (/Content.Security.Policy|Trusted/i.test(message.text())) faults.push(message.text());
      });
      if (clock) await context.clock.install();
      const page = await context.newPage();
      // As if the key had been typed in this tab. A reload must find whatever the page left of it.
      const signIn = (key) => {
        if (sessionStorage.getItem("opened")) return;
        sessionStorage.setItem("opened", "yes");
        sessionStorage.setItem("toolpost.key", key);
      };
      if (as)
        await page.addInitScript(`location.host && (${signIn})(${JSON.stringify(keyOf(as))})`);
      await page.goto(`/${hash}`);
      if (as) await page.getByRole("navigation").waitFor();
      return page;
    },
  };

  beforeAll(async () => {
    await once(other.listen(0, "127.0.0.1"), "listening");
    site.otherHost = `http://127.0.0.1:${other.address().port}`;
    const vars = {
      API_KEYS,
      CONNECTIONS_KEY: "5".repeat(64),
      OTHER_HOST: site.otherHost,
      LISTED_ORIGIN: site.otherHost,
    };
    [site.worker, browser] = await Promise.all([startWorker(main, { vars }), launchChromium()]);
  });

  afterEach(async () => {
    await Promise.all(browser.contexts().map((context) => context.close()));
    for (const response of held.splice(0)) response.end();
    expect(faults.splice(0)).toEqual([]);
  });

  afterAll(async () => {
    await Promise.all([browser?.close(), site.worker?.close()]);
    other.closeAllConnections();
    other.close();
  });

  return site;
}
