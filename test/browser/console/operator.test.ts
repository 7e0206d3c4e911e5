import { readFile } from "node:fs/promises";
import { csvParse } from "d3-dsv";
import { createClient } from "toolpost/client";
import { beforeAll, expect, test, vi } from "vitest";
import { button, choose, confirm, copied, field, region, shows, useSite } from "../harness.ts";

const site = useSite();

const rowsOf = (page, name) => page.getByRole("table", { name, exact: true }).locator("tbody tr");
const linesOf = (page, name) =>
  expect.poll(async () =>
    (await rowsOf(page, name).allInnerTexts()).map((row) => row.replace(/\s+/g, " ").trim()),
  );
const goTo = (page, name) => page.getByRole("navigation").getByRole("link", { name }).click();

async function exported(page) {
  const [download] = await Promise.all([
    page.waitForEvent("download"),
    button(page, "Export CSV").click(),
  ]);
  return [...csvParse((await readFile(await download.path(), "utf8")).replace("\ufeff", ""))];
}

beforeAll(async () => {
  const refund = async (name, cents) =>
    (await site.client(name).tryCall("shop.refund", { orderId: `of ${name}`, cents })).callId;
  await site.client("boss").approve(await refund("ann", 8000), {
    input: { orderId: "of ann", cents: 1500 },
    comment: '=1+1, "in part"',
  });
  await site.client().reject(await refund("bob", 700));
  await refund("bob", 900);
  for (const [name, input] of [
    ["ann", "Hello"],
    ["ann", "call shop_loose {}"],
    ["bob", "Hello"],
  ]) {
    await site.client(name).session().run({ agent: "clerk", input });
  }
  const tokens = async () =>
    (await site.client().usage()).rows.reduce((sum, row) => sum + row.inputTokens, 0);
  await vi.waitUntil(async () => (await tokens()) === 4800, 30_000);
});

test("history says who approved which refunds, keeps its filters in the address, and exports them", async () => {
  const page = await site.open("#/history");
  await linesOf(page, "History").toEqual([
    expect.stringContaining("pending"),
    expect.stringContaining("rejected Rejected by admin"),
    expect.stringMatching(/by ann shop.refund .*"cents":1500} ok Approved by boss, with an edit/),
  ]);
  await field(page, "Tool").fill("shop.ref*");
  await field(page, "Status").selectOption("ok");
  await field(page, "From").fill(new Date(Date.now() - 7 * 86_400_000).toJSON().slice(0, 10));
  await button(page, "Filter").click();
  await page.reload();
  await linesOf(page, "History").toHaveLength(1);
  expect(await field(page, "Status").inputValue()).toBe("ok");
  expect(await exported(page)).toMatchObject([
    {
      owner: "ann",
      tenant: "acme",
      approvedBy: "boss",
      edited: "yes",
      comment: `'=1+1, "in part"`,
    },
  ]);
  await page.goto("/#/history?until=2020-01-01");
  await page.getByText("Nothing to show").waitFor();
  await page.goto("/#/history?since=soon");
  await shows(page.getByRole("alert"), "since must be");
});

test("usage says what each customer, agent and model cost, and which tools fail", async () => {
  const page = await site.open("#/usage");
  await linesOf(page, "Usage by caller").toEqual([
    "ann 2 3,600 102 $0.411",
    "bob 1 1,200 34 $0.137",
  ]);
  const isDrawn = (canvas) =>
    canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data.some(Boolean);
  await expect
    .poll(() => page.getByRole("img", { name: "Cost by day" }).evaluate(isDrawn))
    .toBe(true);
  await choose(page, "Tenant");
  await linesOf(page, "Usage by tenant").toEqual([
    "acme 2 3,600 102 $0.411",
    "bolt 1 1,200 34 $0.137",
  ]);
  expect(await exported(page)).toMatchObject([
    { tenant: "acme", usd: "0.411" },
    { tenant: "bolt" },
  ]);
  await choose(page, "Model");
  await linesOf(page, "Usage by model").toEqual(["scripted/one 3 4,800 136 $0.548"]);
  await linesOf(page, "Tools").toContainEqual(expect.stringMatching(/^shop.loose 1 1 /));
});

test("the chart over time is split, and usage is narrowed to an agent or a model", async () => {
  const page = await site.open("#/usage");
  await field(page, "Split the chart").selectOption("By tenant");
  await page.getByRole("img", { name: "Cost by day and tenant: acme, bolt" }).waitFor();
  await field(page, "Split the chart").selectOption("By model");
  await page.getByRole("img", { name: "Cost by day and model: scripted/one" }).waitFor();
  await choose(page, "Agent");
  await page.getByRole("link", { name: "clerk" }).click();
  await page.waitForURL(/agent=clerk/);
  await page.reload();
  await shows(region(page, "Over time"), "$0.548");
  await field(page, "Model's name").fill("locked/one");
  await button(page, "Filter").click();
  await page.getByText("No agent has run").waitFor();
  await shows(region(page, "Over time"), "$0.00");
});

test("a customer sees its own usage and budget, and no tenant picker", async () => {
  const page = await site.open("#/usage", { as: "bob" });
  await shows(region(page, "Your budget for the month"), "$0.137 of $20.00");
  await linesOf(page, "Usage by agent").toEqual(["clerk 1 1,200 34 $0.137"]);
  expect(await field(page, "Tenant").count()).toBe(0);
});

test("an operator's tenant narrows every list", async () => {
  const page = await site.open("#/history");
  await shows(page.locator(".count"), "1");
  await field(page, "Tenant").selectOption("acme");
  await linesOf(page, "History").toEqual([expect.stringContaining("by ann")]);
  await page.locator(".count").waitFor({ state: "detached" });
  await goTo(page, "Sessions");
  await expect.poll(() => page.locator(".session-row").count()).toBe(2);
  await goTo(page, "Usage");
  await linesOf(page, "Usage by caller").toEqual([expect.stringContaining("ann")]);
});

test("a key is made, shown once, rotated and withdrawn", async () => {
  const page = await site.open("#/keys");
  await field(page, "ID").fill("ci");
  await field(page, "Grants").fill("call:shop.*, everything");
  await field(page, "Its tenant (optional)").fill("acme");
  await button(page, "Make the key").click();
  await shows(page.getByRole("alert"), "is not a grant");
  await field(page, "Grants").fill("call:shop.*, audit");
  await button(page, "Make the key").click();
  const first = await copied(page, "key");
  const me = (key) => createClient({ url: site.worker.url, key }).me();
  expect(await me(first)).toEqual({
    id: "key:acme/ci",
    tenant: "acme",
    grants: ["call:shop.*", "audit"],
  });
  await button(page, "Hide it").click();
  await confirm(page, "Rotate");
  const second = await copied(page, "key");
  expect(second).not.toBe(first);
  expect((await me(second)).id).toBe("key:acme/ci");
  expect(await page.evaluate(() => JSON.stringify(sessionStorage))).not.toContain(second);
  await confirm(page, "Withdraw");
  await page.getByText("No key has been made").waitFor();
  await site.client().keys.create({ id: "elsewhere", grants: ["audit"] });
  await page.getByText("key:elsewhere").waitFor();
});

test("a connection shows when it is made elsewhere, and is ended", async () => {
  const page = await site.open("#/connections", { as: "ann" });
  await shows(region(page, "carrier"), "not connected");
  await site.client("ann").connect("carrier", { token: "for-tests" });
  await confirm(page, "Disconnect");
  await shows(region(page, "carrier"), "not connected");
  expect((await site.client("ann").connections()).connections).toMatchObject([
    { connected: false },
  ]);
});

test("erasing a caller says what had to stay, and takes the rest out of history", async () => {
  await site.client("ann").tryCall("shop.ship", { orderId: "A-1" });
  const page = await site.open("#/keys");
  await field(page, "Caller's ID").fill("ann");
  await expect.poll(async () => (await site.client("ann").inbox()).calls).toHaveLength(1);
  await button(page, "Erase…").click();
  await button(page, "Erase for good").click();
  await shows(region(page, "Erase a caller"), "Erased of ann: 2 sessions");
  await shows(region(page, "Erase a caller").getByRole("link"), "shop.ship");
  await goTo(page, "History");
  await linesOf(page, "History").toContainEqual(expect.stringContaining("of bob"));
  await linesOf(page, "History").not.toContainEqual(expect.stringContaining("of ann"));
});

test("history marks an input that it has cut", async () => {
  await site.client().tryCall("shop.wire", { note: "x".repeat(479), cents: 9000 });
  const page = await site.open("#/history?tool=shop.wire");
  await shows(rowsOf(page, "History"), '"cents":90…');
  expect((await exported(page))[0].input).toMatch(/"cents":90…$/);
});
