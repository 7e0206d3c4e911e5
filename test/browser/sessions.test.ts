import { expect, test } from "vitest";
import { button, choose, copied, shows, useSite } from "./harness.ts";

const site = useSite();

async function seed(id) {
  const session = site.client().session(id);
  const run = await session.run({
    agent: "clerk",
    input: 'call shop_order {"customer":"Ada","count":1}',
  });
  await expect
    .poll(async () => (await site.client().sessions()).sessions.map(({ sessionId }) => sessionId))
    .toContain(id);
  return { session, run };
}

async function confirm(page, verb) {
  await button(page, verb).click();
  await button(page.getByRole("dialog"), verb).click();
}

test("the list leads to a transcript, its usage and a waterfall with IDs to copy", async () => {
  const { session, run } = await seed("ticket:1");
  const page = await site.open("#/sessions");
  await page.getByRole("link", { name: "ticket:1" }).click();
  await shows(page.getByRole("log"), "That is done.");
  await shows(
    page.locator(".facts"),
    "Input tokens\n2,400\nOf those, cached\n1,000\nOutput tokens\n68",
  );

  await choose(page, "Runs");
  const bars = page.getByRole("list", { name: "Waterfall" }).locator(".bar");
  const kinds = () => bars.evaluateAll((all) => all.map((bar) => bar.classList[1]));
  await expect.poll(kinds).toEqual(["run", "model", "tool", "model"]);
  expect(await copied(page, "run ID")).toBe(run.runId);
  expect(await copied(page, "trace ID")).toBe(run.traceId);
  await page.locator(".span-name.tool").click();
  const { messages } = await session.messages();
  expect(await copied(page, "call ID")).toBe(messages[1].toolCalls[0].callId);
});

test("a session is reset, and deleted, only after a confirmation", async () => {
  const { session } = await seed("ticket-2");
  const page = await site.open("#/sessions/ticket-2");
  await button(page, "Delete").click();
  await page.keyboard.press("Escape");
  await confirm(page, "Reset");
  await page.getByText("There are no messages").waitFor();
  expect((await session.messages()).messages).toEqual([]);

  await confirm(page, "Delete");
  await shows(page.getByRole("list", { name: "Sessions" }), "ticket:1");
  expect(await page.getByRole("link", { name: "ticket-2" }).count()).toBe(0);
  await expect(session.read()).rejects.toMatchObject({ status: 404 });
});

test("a session that holds a waiting call says why it cannot be deleted", async () => {
  await site.client().tryCall("shop.ship", { orderId: "A-1" }, { sessionId: "held" });
  const page = await site.open("#/sessions/held");
  await shows(page.getByRole("link", { name: "shop.ship" }), "unknown");
  await confirm(page, "Delete");
  await shows(page.getByRole("dialog").getByRole("alert"), "unknown");
});

test("an auditor reads another caller's sessions and cannot change them", async () => {
  await seed("audited");
  const page = await site.open("#/sessions", { as: "auditor" });
  await page.getByLabel("Owner").fill("admin");
  await page.keyboard.press("Enter");
  await page.getByRole("link", { name: "audited" }).click();
  await shows(page.getByRole("log"), "That is done.");
  expect(await copied(page, "link")).toBe(`${site.worker.url}/#/sessions/audited?owner=admin`);
  expect(await button(page, "Delete").count()).toBe(0);
});

test("a transcript longer than a page is shown whole", async () => {
  const session = site.client().session("long");
  let turns = 0;
  do await session.run({ agent: "clerk", input: `Turn ${++turns}` });
  while (!(await session.messages()).nextCursor);
  const page = await site.open("#/chat/long");
  await expect.poll(() => page.locator(".markdown").count()).toBe(turns);
  const scroller = page.locator(".chat-scroll");
  await expect
    .poll(() => scroller.evaluate((box) => box.scrollHeight - box.scrollTop - box.clientHeight))
    .toBeLessThan(2);
});
