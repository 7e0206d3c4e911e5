import { describe, expect, test } from "vitest";
import { button, keyOf, region, shows, useSite } from "./harness.ts";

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
    await page.reload();
    await page.getByLabel("API key").waitFor();
    expect(await page.evaluate(() => localStorage.length + sessionStorage.length)).toBe(0);
  });

  test.each([
    ["admin", ["Tools", "Chat", "Sessions", "Inbox"]],
    ["caller", ["Tools", "Sessions", "Inbox"]],
    ["auditor", ["Sessions", "Inbox"]],
    ["approver", ["Inbox"]],
  ])("the %s sees %j", async (as, expected) => {
    expect(await sections(await site.open("#/", { as }))).toEqual(expected);
  });

  test("a failed load can be tried again", async () => {
    const page = await site.open("#/inbox");
    await page.context().setOffline(true);
    await page.getByRole("link", { name: "Sessions" }).click();
    await shows(page.getByRole("alert"), "No answer");
    await page.context().setOffline(false);
    await button(page, "Try again").click();
    await page.getByText("No sessions yet").waitFor();
  });

  test("a revoked key signs out, and a Worker with no key says how to set one", async () => {
    const page = await site.open("#/inbox", { as: "caller" });
    await page.getByText("Nothing waits").waitFor();
    await site.worker.redeploy({ vars: { API_KEYS: "[]" } });
    await button(page, "Refresh").click();
    await shows(page.getByRole("alert"), "no longer accepts");

    await site.worker.redeploy({ vars: { API_KEYS: "", ADMIN_KEY: "" } });
    await page.reload();
    const { error } = await (await fetch(`${site.worker.url}/agents/api/v1/me`)).json();
    expect(error.message).toContain("ADMIN_KEY");
    await shows(page.getByRole("alert"), error.message);
  });
});

describe('with auth: "none" and another base path', () => {
  const site = useSite("test/browser/open-fixture.ts");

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
