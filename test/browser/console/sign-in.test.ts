import { describe, expect, onTestFinished, test } from "vitest";
import { launchChromium } from "../chromium.ts";
import { banner, button, field, keyOf, region, shows, useSite } from "../harness.ts";

const sections = (page) => page.getByRole("navigation").getByRole("link").allInnerTexts();

describe("with keys", () => {
  const site = useSite();

  async function signIn(page, key) {
    await page.getByLabel("API key").fill(key);
    await page.keyboard.press("Enter");
  }

  test("a sign-in link leaves the key in no address, and survives a reload", async () => {
    const page = await site.open("#/", { as: null });
    await page.getByLabel("API key").waitFor();
    const addresses = [];
    page.on("request", (request) => addresses.push(request.url(), request.headers().referer));
    await page.goto(`/#key=${encodeURIComponent(keyOf("caller"))}`);
    await shows(page.getByRole("complementary"), "caller");
    await page.reload();
    await shows(page.getByRole("complementary"), "caller");
    addresses.push(...(await page.evaluate(() => navigation.entries().map(({ url }) => url))));
    expect(addresses.join()).toContain("/me");
    expect(addresses.join()).not.toContain("for-tests");
  });

  test("a wrong key is refused, and the right one leads to the link that was opened", async () => {
    const page = await site.open("#/tools/shop.refund", { as: null });
    await page.getByLabel("API key").waitFor();
    expect(await page.getByRole("alert").count()).toBe(0);
    await signIn(page, "wrong");
    await shows(page.getByRole("alert"), "does not accept this key");
    await signIn(page, ` ${keyOf("admin")} `);
    await page.getByRole("heading", { name: "shop.refund" }).waitFor();
    expect(await page.evaluate(() => localStorage.length)).toBe(0);
  });

  test("a remembered key signs other tabs in, until the user signs out", async () => {
    const page = await site.open("#/", { as: null });
    await page.getByLabel("Stay signed in").check();
    await signIn(page, keyOf("admin"));
    await page.getByRole("navigation").waitFor();
    const tab = await page.context().newPage();
    await tab.goto("/");
    await button(tab, "Sign out").click();
    await page.getByLabel("API key").waitFor();
    expect(await page.evaluate(() => JSON.stringify([localStorage, sessionStorage]))).not.toContain(
      "for-tests",
    );
  });

  test("signing out drops the keys and drafts of other tabs, even one that is on another site", async () => {
    const page = await site.open("#/tools/shop.order");
    await field(page, "customer").fill("Ada");
    await page.goto(`${site.otherHost}/app`);
    const tab = await page.context().newPage();
    await tab.goto(`/#key=${encodeURIComponent(keyOf("caller"))}`);
    await button(tab, "Sign out").click();
    await tab.getByLabel("API key").waitFor();
    await page.goBack();
    await page.getByLabel("API key").waitFor();
    expect(await page.evaluate(() => JSON.stringify(sessionStorage))).not.toMatch(/Ada|for-tests/);
  });

  test("after a sign-out, Back does not bring a signed-in page out of the back/forward cache", async () => {
    const browser = await launchChromium({ ignoreDefaultArgs: ["--disable-back-forward-cache"] });
    onTestFinished(() => browser.close());
    const page = await browser.newPage({ baseURL: site.worker.url });
    await page.goto(`/#key=${encodeURIComponent(keyOf("approver"))}`);
    await page.getByText("Nothing waits").waitFor();
    await page.evaluate(() => Object.assign(window, { isFirstVisit: true }).name);
    await page.goto(`${site.otherHost}/app`);
    await page.goto("/");
    await button(page, "Sign out").click();
    await page.getByLabel("API key").waitFor();
    // Playwright loses track of a page that returns from that cache.
    const devtools = await page.context().newCDPSession(page);
    const evaluate = async (expression) =>
      (await devtools.send("Runtime.evaluate", { expression })).result.value;
    await evaluate("history.go(-2)");
    await expect
      .poll(() => evaluate("window.isFirstVisit && document.body.innerText"))
      .toContain("API key");
  });

  test("whoever signs in next finds no draft, filter or tenant of the one before", async () => {
    const page = await site.open("#/tools/shop.order?tenant=acme");
    await field(page, "customer").fill("Ada");
    await page.goto(`/#key=${encodeURIComponent(keyOf("auditor"))}`);
    await shows(page.getByRole("complementary"), "auditor");
    expect(await page.evaluate(() => JSON.stringify(sessionStorage))).not.toContain("Ada");
    await page.goto("/#/history?owner=ann&tenant=acme");
    await page.waitForURL(/history\?owner=ann$/);
    await page.getByText("Nothing to show").waitFor();
    await button(page, "Sign out").click();
    await page.waitForURL(/#\/$/);
  });

  test("a stale sign-in link leaves a good key alone", async () => {
    const page = await site.open("#/inbox", { as: "caller" });
    await page.goto("/#key=stale");
    await page.getByText("That sign-in link did not work.").waitFor();
    await page.reload();
    await shows(page.getByRole("complementary"), "caller");
  });

  test.each([
    ["admin", ["Tools", "Chat", "Sessions", "Inbox", "History", "Usage", "Connections", "Keys"]],
    ["caller", ["Tools", "Sessions", "Inbox", "History"]],
    ["auditor", ["Sessions", "Inbox", "History", "Usage"]],
    ["approver", ["Inbox", "History"]],
  ])("the %s sees %j", async (as, expected) => {
    const page = await site.open("#/inbox", { as });
    await expect.poll(() => sections(page)).toEqual(expected);
  });

  test("a page that is offline says so, and catches up by itself", async () => {
    const page = await site.open("#/sessions");
    await page.getByText("No sessions yet").waitFor();
    await page.context().setOffline(true);
    await banner(page).waitFor();
    await site.client().session().run({ agent: "clerk", input: "Meanwhile" });
    await page.context().setOffline(false);
    await page.getByText("Meanwhile").waitFor();
    await banner(page).waitFor({ state: "detached" });
  });

  test("a page that is over its rate limit says that it may be out of date, and catches up", async () => {
    const page = await site.open("#/history");
    await page.getByText("Nothing to show").waitFor();
    const json = { error: { code: "rate_limited", message: "Too many requests." } };
    await page.route(/\/history$/, (route) => route.fulfill({ status: 429, json }));
    await site.client().call("shop.charge", { amount: 1 });
    await banner(page).waitFor();
    await page.unrouteAll();
    await shows(page.getByRole("table"), "shop.charge");
    await banner(page).waitFor({ state: "detached" });
  });

  test("a revoked key signs out, and a Worker with no key says how to set one", async () => {
    const page = await site.open("#/inbox", { as: "caller" });
    await page.getByText("Nothing waits").waitFor();
    await site.worker.redeploy({ vars: { API_KEYS: "[]" } });
    await shows(page.getByRole("alert"), "no longer accepts");

    await site.worker.redeploy({ vars: { API_KEYS: "", ADMIN_KEY: "" } });
    await page.reload();
    const { error } = await (await fetch(`${site.worker.url}/agents/api/v1/me`)).json();
    expect(error.message).toContain("ADMIN_KEY");
    await shows(page.getByRole("alert"), error.message);
  });
});

describe('with auth: "none" and another base path', () => {
  const site = useSite("test/browser/console/open-fixture.ts");

  test("no key is asked for or shown", async () => {
    const page = await site.open("#/tools/open.ping", { as: null });
    await button(page, "Run").click();
    await shows(region(page, "Result"), "pong");
    const snippet = await region(page, "Call it from code").innerText();
    expect(snippet).toContain("/v2/tools/open.ping");
    expect(snippet).not.toContain("Authorization");
    expect(await button(page, "Sign out").count()).toBe(0);
  });
});
