import { expect, test } from "vitest";
import { button, choose, field, region, shows, useSite } from "./harness.ts";

const site = useSite();

/** Opens a tool. `run` submits its form and gives the ID of the call that the page then shows. */
async function openTool(name) {
  const page = await site.open(`#/tools/${name}`);
  const sent = [];
  page.on("request", (request) => request.method() === "POST" && sent.push(request.postDataJSON()));
  const callId = region(page, "Result").locator(".id").first();
  async function run(label = "Run") {
    await button(page, label).click();
    return callId.innerText();
  }
  return { page, sent, run };
}

const problemOf = (control) => control.evaluate(({ validationMessage }) => validationMessage);

test("a number is sent as it was typed, or not at all", async () => {
  const { page, sent, run } = await openTool("shop.charge");
  for (const typed of ["12,50", "1 2", "9007199254740993", "1e999"]) {
    await field(page, "amount").clear();
    await field(page, "amount").pressSequentially(typed);
    await button(page, "Run").click();
    expect(await problemOf(field(page, "amount")), typed).not.toBe("");
  }
  await field(page, "amount").fill(" -012.50 ");
  await run();
  await choose(page, "JSON");
  await field(page, "Input as JSON").fill('{"amount": 9007199254740993}');
  await button(page, "Run").click();
  expect(await problemOf(field(page, "Input as JSON"))).toContain("9007199254740992");
  expect(sent).toEqual([{ amount: -12.5 }]);
});

test("an optional object is sent whole, and left out again once it is emptied", async () => {
  const { page, sent, run } = await openTool("shop.charge");
  await field(page, "amount").fill("1");
  await field(page, "note").fill("Lunch");
  await run();
  await button(page, "Add to among").click();
  await button(page, "Remove among 1").click();
  await field(page, "note").clear();
  await field(page, "unit").selectOption("USD");
  await run();
  expect(sent).toEqual([
    { amount: 1, split: { note: "Lunch", among: [] } },
    { amount: 1, unit: "USD" },
  ]);
});

test("a change that is submitted twice is made once, until another is asked for", async () => {
  const { page, run } = await openTool("shop.charge");
  await field(page, "amount").fill("2");
  const first = await run();
  expect(await run()).toBe(first);
  await shows(region(page, "Result"), "not repeated");
  expect(await run("Make this change again")).not.toBe(first);
  await run();
  await field(page, "amount").fill("20");
  await button(page, "Make this change again").waitFor({ state: "detached" });
});

test("a change whose answer was lost is not repeated, even after a reload", async () => {
  const { page, run } = await openTool("shop.charge");
  const made = new Set();
  await page.route(/shop\.charge$/, async (route) => {
    made.add((await (await route.fetch()).json()).callId);
    await route.abort();
  });
  await field(page, "amount").fill("3");
  await button(page, "Run").click();
  await shows(region(page, "Result"), "may have taken effect");
  await page.unrouteAll();
  await page.reload();
  await field(page, "amount").fill("3");
  expect([await run()]).toEqual([...made]);
});

test("a change whose outcome is unknown is not repeated, from this tab or another", async () => {
  const ids = [];
  for (const _ of ["this tab", "another"]) {
    const { page, run } = await openTool("shop.ship");
    await field(page, "orderId").fill("A-1");
    ids.push(await run(), await run());
    await shows(region(page, "Result"), "may or may not");
    expect(await button(page, "Make this change again").count()).toBe(0);
    await page.getByRole("link", { name: "Open it in the inbox" }).click();
    await button(page, "It happened").waitFor();
    await expect.poll(async () => (await site.client().inbox()).calls).toHaveLength(1);
  }
  expect(new Set(ids).size).toBe(1);
});
