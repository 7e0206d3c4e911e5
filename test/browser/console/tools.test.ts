import { exec } from "node:child_process";
import { promisify } from "node:util";
import { createClient } from "toolpost/client";
import { expect, test } from "vitest";
import { button, choose, copied, field, keyOf, region, shows, useSite } from "../harness.ts";

const site = useSite();

const output = async (page) => JSON.parse(await region(page, "Result").locator("pre").innerText());

test("1,234 tools are drawn a page at a time, and searched as a whole by keyboard", async () => {
  const page = await site.open("#/tools");
  const list = region(page, "Tools");
  await shows(list, "1,234 tools");
  expect(await list.getByRole("link").count()).toBe(100);
  await button(page, "Show more").click();
  await expect.poll(() => list.getByRole("link").count()).toBe(200);
  await page.getByLabel("Search tools").fill("nothing like it");
  await shows(list, "No tool matches");
  await page.getByLabel("Search tools").fill("REGION 1216");
  await shows(list, "1 of 1,234 tools");
  await page.keyboard.press("Enter");
  await page.getByRole("heading", { name: "bulk.report1216" }).waitFor();
});

test("a tool shows its description, effect and schemas, if the caller may use it", async () => {
  const page = await site.open("#/tools/shop.refund", { as: "caller" });
  await shows(page.locator(".intro"), "Refund part or all of an order.");
  await shows(page.locator(".intro"), "write\nneeds approval");
  await shows(region(page, "Returns"), "In cents.");
  await choose(region(page, "Parameters"), "JSON Schema");
  const { tools } = await site.client().tools();
  expect(JSON.parse(await copied(page, "schema"))).toEqual(tools["shop.refund"].parameters);
  await page.goto("/#/tools/bulk.report1");
  await page.getByText("No such tool").waitFor();
});

test("the form sends each kind of field with its type, and leaves out the empty ones", async () => {
  const page = await site.open("#/tools/shop.order");
  await field(page, "customer").fill("007");
  await field(page, "count").fill("3");
  await page.keyboard.press("Control+Enter");
  expect(await output(page)).toEqual({ customer: "007", count: 3, speed: "standard" });
  expect(await region(page, "Result").getByRole("status").first().innerText()).toMatch(
    /^ok\s+[\d.]+ m?s$/,
  );

  await field(page, "speed").selectOption("express");
  await field(page, "gift").selectOption("false");
  for (const [index, tag] of ["a", "b", "c"].entries()) {
    await button(page, "Add to tags").click();
    await field(page, `tags ${index + 1}`).fill(tag);
  }
  await button(page, "Remove tags 2").click();
  await field(page, "city").fill("Oslo");
  await field(page, "extra").pressSequentially('{"kg": 1.5}');
  await button(page, "Run").click();
  await expect
    .poll(() => output(page))
    .toEqual({
      customer: "007",
      count: 3,
      speed: "express",
      gift: false,
      tags: ["a", "c"],
      address: { city: "Oslo" },
      extra: { kg: 1.5 },
    });
});

test("a recursive schema makes a form that ends", async () => {
  const page = await site.open("#/tools/shop.shelve");
  await field(page, "name").nth(0).fill("Teas");
  await field(page, "name").nth(1).fill("Drinks");
  await button(page, "Run").click();
  expect(await output(page)).toEqual({ category: { name: "Teas", parent: { name: "Drinks" } } });
});

test("a schema that branches at every level makes a form of a usable size", async () => {
  const page = await site.open("#/tools/shop.filter");
  await field(page, "text").nth(1).fill("tea");
  expect(await page.locator("textarea").count()).toBeLessThan(300);
  await button(page, "Run").click();
  expect(await output(page)).toEqual({ a: { text: "tea" } });
});

test("the form and the JSON mode share one input, and broken JSON goes nowhere", async () => {
  const page = await site.open("#/tools/shop.order");
  const sent = [];
  page.on("request", (request) => request.method() === "POST" && sent.push(request.postDataJSON()));
  await field(page, "customer").fill("Ada");
  await choose(page, "JSON");
  const json = field(page, "Input as JSON");
  expect(JSON.parse(await json.inputValue())).toEqual({ customer: "Ada" });

  await json.fill('{"customer": "Bo", ');
  await button(page, "Run").click();
  await choose(page, "Form");
  expect(await json.evaluate((area) => area.validationMessage)).toContain("not JSON");
  expect(await page.getByRole("radio", { name: "JSON", exact: true }).isChecked()).toBe(true);

  await json.fill('{"customer": "Bo", "count": 2, "colour": "red"}');
  await choose(page, "Form");
  expect(await field(page, "count").inputValue()).toBe("2");
  await shows(region(page, "Input"), "Also sent, from the JSON: colour");
  await button(page, "Run").click();
  await shows(page.getByRole("alert"), "colour");
  expect(sent).toEqual([{ customer: "Bo", count: 2, colour: "red" }]);
});

test("images are shown, and markup in a description, result or error stays text", async () => {
  const page = await site.open("#/tools/shop.label");
  await shows(page.locator(".intro"), "Draw a <b>label</b>.");
  await button(page, "Run").click();
  await shows(region(page, "Result"), "<script>document.title='ran'</script>");
  await expect.poll(() => page.locator("img").evaluate((image) => image.naturalWidth)).toBe(1);

  await page.goto("/#/tools/shop.loose");
  await field(page, "Input as JSON").waitFor();
  await button(page, "Run").click();
  await shows(page.getByRole("alert"), `sold_out <img src="${site.otherHost}/tag.png"`);
  expect(await page.locator("main :is(img, script)").count()).toBe(0);
});

test("a long output is cut on the screen, and whole when copied or asked for", async () => {
  const page = await site.open("#/tools/shop.ledger");
  await button(page, "Run").click();
  const shown = region(page, "Result").locator("pre");
  expect((await shown.textContent()).length).toBeLessThan(30_000);
  expect(await copied(page, "output")).toMatch(/the end"$/);
  await page.getByRole("button", { name: "Show all" }).click();
  await expect.poll(async () => (await shown.textContent()).slice(-8)).toBe('the end"');
});

test("the snippets work as copied, whatever the input holds, and never hold the key", async () => {
  const page = await site.open("#/tools/shop.order");
  const customer = `O'Neil "$HOME" \`id\` \\ é`;
  await field(page, "customer").fill(customer);
  const env = { PATH: process.env.PATH, TOOLPOST_KEY: keyOf("admin") };

  const curl = await copied(page, "snippet");
  const { stdout } = await promisify(exec)(curl, { env });
  expect(JSON.parse(stdout).output).toMatchObject({ customer, count: 1 });

  await choose(page, "TypeScript");
  const code = await copied(page, "snippet");
  const body = `return (async () => { ${code.replace(/^import .*/, "")}; return output; })()`;
  const result = await new Function("createClient", "process", body)(createClient, { env });
  expect(result).toMatchObject({ customer, count: 1 });

  await choose(page, "MCP");
  const settings = await copied(page, "snippet");
  expect(JSON.parse(settings).mcpServers.toolpost.url).toBe(`${site.worker.url}/mcp`);
  expect(curl + code + settings).not.toContain(keyOf("admin"));
});
