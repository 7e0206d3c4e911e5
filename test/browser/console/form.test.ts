import { expect, test } from "vitest";
import { button, choose, field, loseAnswers, region, shows, useSite } from "../harness.ts";

const site = useSite();

/** Opens a tool. `run` submits its form and gives the ID of the call that the page then shows. */
async function openTool(name, options) {
  const page = await site.open(`#/tools/${name}`, options);
  const sent = [];
  page.on("request", (request) => request.method() === "POST" && sent.push(request.postDataJSON()));
  const callId = region(page, "Result").locator(".id").first();
  async function run(label = "Run") {
    const answer = page.waitForResponse((response) => response.request().method() === "POST");
    await button(page, label).click();
    await answer;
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

test("Enter in a field does not run a write", async () => {
  const { page, sent } = await openTool("shop.book");
  await field(page, "note").fill("one");
  await page.keyboard.press("Enter");
  await page.keyboard.type("two");
  await field(page, "room").fill("4");
  await page.keyboard.press("Enter");
  await field(page, "room").fill("5");
  await page.keyboard.press("Control+Enter");
  await shows(region(page, "Result"), "Call ID");
  expect(sent).toEqual([{ note: "one\ntwo", room: 5 }]);
});

test("null, empty text, each member of a union, an emptied list and dates can be sent", async () => {
  const { page, sent, run } = await openTool("shop.book", { timezoneId: "Europe/Oslo" });
  await shows(region(page, "Parameters"), "note string | null");
  await field(page, "Give note as").selectOption("null");
  await field(page, "Give room as").selectOption("string");
  await field(page, "room").fill("The attic");
  await field(page, "Give pay as").selectOption("by: card");
  await field(page, "last4").fill("4242");
  await button(page, "Add to extras").click();
  await button(page, "Remove extras 1").click();
  await field(page, "day").fill("2030-05-06");
  await field(page, "arrival").fill("2030-05-06T09:30");
  expect(await field(page, "day").getAttribute("type")).toBe("date");
  await run();
  await page.reload();
  await field(page, "Give note as").selectOption("empty string");
  await button(page, "Leave extras out").click();
  await run();
  const both = {
    room: "The attic",
    pay: { by: "card", last4: "4242" },
    day: "2030-05-06",
    arrival: "2030-05-06T07:30:00.000Z",
  };
  expect(sent).toEqual([
    { ...both, note: null, extras: [] },
    { ...both, note: "" },
  ]);
  await shows(region(page, "Result"), "breakfast");
});

test("an optional object that holds only a constant can be sent", async () => {
  const { page, sent, run } = await openTool("shop.book");
  await field(page, "note").fill("x");
  await field(page, "by").selectOption("cash");
  await run();
  expect(sent).toEqual([{ note: "x", pay: { by: "cash" } }]);
});

test("a mistyped number stays as it was typed when an item is removed, and after a reload", async () => {
  const { page, sent } = await openTool("shop.book");
  await field(page, "note").fill("x");
  for (const _ of [1, 2]) await button(page, "Add to tips").click();
  await field(page, "tips 1").fill(" ");
  expect(await problemOf(field(page, "tips 1"))).toContain("Type a number");
  await field(page, "tips 2").pressSequentially("12,50");
  await button(page, "Remove tips 1").click();
  for (const _ of ["removed", "reloaded"]) {
    await button(page, "Run").click();
    expect(await field(page, "tips 1").inputValue()).toBe("12,50");
    expect(await problemOf(field(page, "tips 1"))).toContain("no commas");
    await page.reload();
  }
  expect(sent).toEqual([]);
});

test("the form and its result outlive a change of view and a reload", async () => {
  const { page, run } = await openTool("shop.charge");
  await field(page, "amount").fill("7");
  const callId = await run();
  await page.getByRole("link", { name: "Inbox" }).click();
  await page.reload();
  await page.goBack();
  await shows(region(page, "Result"), callId);
  expect(await field(page, "amount").inputValue()).toBe("7");
});

test("a change that has just been made is made again only after a confirmation", async () => {
  const { page, sent, run } = await openTool("shop.charge");
  await field(page, "amount").fill("2");
  const first = await run();
  await button(page, "Run").click();
  await button(page, "Go back").click();
  await button(page, "Run").click();
  expect(await run("Make it again")).not.toBe(first);
  expect(sent).toHaveLength(2);
});

test("a change whose answer was lost is not repeated, after a refused call and a reload", async () => {
  const { page, run } = await openTool("shop.charge");
  const lost = await loseAnswers(page, /shop\.charge$/);
  await field(page, "amount").fill("3");
  await button(page, "Run").click();
  await shows(region(page, "Result"), "may have taken effect");
  await page.unrouteAll();
  await choose(page, "JSON");
  await field(page, "Input as JSON").fill('{"amount": "much"}');
  await run();
  await shows(region(page, "Result"), "invalid_input");
  await page.reload();
  expect(await run("Send it again")).toBe(lost[0].callId);
  expect(await region(page, "Result").innerText()).not.toContain("may have taken effect");
});

test("a change whose first request never arrived is not called a repeat", async () => {
  const { page, run } = await openTool("shop.charge");
  const body = "<h1>Bad gateway</h1>";
  await page.route(/shop\.charge$/, (route) =>
    route.fulfill({ status: 502, contentType: "text/html", body }),
  );
  await field(page, "amount").fill("4");
  await button(page, "Run").click();
  await expect
    .poll(async () => (await page.getByRole("alert").innerText()).trim())
    .toBe("Something else answered in the Worker's place, with HTTP 502.");
  await page.unrouteAll();
  await run();
  await shows(region(page, "Result"), '"amount": 4');
  expect(await region(page, "Result").innerText()).not.toMatch(/repeated|502/);
});

test("a result follows its call, which someone else edits and approves", async () => {
  const { page, run } = await openTool("shop.refund", { as: "caller" });
  await field(page, "orderId").fill("A-9");
  await field(page, "cents").fill("8000");
  await site.client("approver").approve(await run(), { input: { orderId: "A-9", cents: 1500 } });
  await shows(region(page, "Result"), '"refunded": 1500');
  await shows(region(page, "Result"), '"cents": 1500');
  expect(await region(page, "Result").innerText()).not.toContain("needs approval");
});

test("a change whose outcome is unknown is not repeated, from this tab or another", async () => {
  const ids = [];
  for (const _ of ["this tab", "another"]) {
    const { page, run } = await openTool("shop.ship");
    await field(page, "orderId").fill("A-1");
    ids.push(await run(), await run());
    await shows(region(page, "Result"), "may or may not");
    await page.getByRole("link", { name: "Open the call" }).click();
    await button(page, "It happened").waitFor();
    await expect.poll(async () => (await site.client().inbox()).calls).toHaveLength(1);
  }
  expect(new Set(ids).size).toBe(1);
});
