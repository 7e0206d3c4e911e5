import { expect, test } from "vitest";
import { button, choose, confirm, copied, field, loseAnswers, shows, useSite } from "../harness.ts";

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
  await shows(page.getByRole("log"), "This session was reset on");
  await page.getByText("There are no messages").waitFor();
  expect((await session.messages()).messages).toEqual([]);

  await confirm(page, "Delete");
  await shows(page.getByRole("list", { name: "Sessions" }), "ticket:1");
  await page.getByRole("link", { name: "ticket-2" }).waitFor({ state: "detached" });
  await expect(session.read()).rejects.toMatchObject({ status: 404 });
});

test("a session that holds a waiting call says why it cannot be deleted", async () => {
  await site.client().tryCall("shop.ship", { orderId: "A-1" }, { sessionId: "held" });
  const page = await site.open("#/sessions/held");
  await shows(page.getByRole("link", { name: "shop.ship" }), "unknown");
  await confirm(page, "Delete");
  await shows(page.getByRole("dialog").getByRole("alert"), "unknown");
});

test("a session's direct calls follow what is called and decided elsewhere", async () => {
  const call = (tool, input) => site.client().tryCall(tool, input, { sessionId: "direct" });
  const { callId } = await call("shop.refund", { orderId: "A-2", cents: 8000 });
  const page = await site.open("#/sessions/direct");
  const item = (name) => page.getByRole("link", { name });
  await shows(item("shop.refund"), "pending");
  await site.client().approve(callId, { input: { orderId: "A-2", cents: 1500 } });
  await expect.poll(() => item("shop.refund").innerText()).toMatch(/ok\s.*cents: 1500/);
  await call("shop.order", { customer: "Ada", count: 1 });
  await shows(item("shop.order"), "ok");
});

test("an auditor reads another caller's sessions and cannot change them", async () => {
  const { session } = await seed("audited");
  const page = await site.open("#/sessions", { as: "auditor" });
  await page.getByLabel("Owner").fill("admin");
  await page.keyboard.press("Enter");
  await page.getByRole("link", { name: "audited" }).click();
  await shows(page.getByRole("log"), "That is done.");
  expect(await copied(page, "link")).toBe(`${site.worker.url}/#/sessions/audited?owner=admin`);
  expect(await button(page, "Delete").count()).toBe(0);
  await session.run({ agent: "clerk", input: "One more thing" });
  await shows(page.getByRole("log"), "One more thing");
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

test("sessions are titled by their first message, searched, and keep their place on Back", async () => {
  for (let index = 0; index < 12; index++) {
    await site
      .client()
      .session(`parcel-${index}`)
      .run({ agent: "clerk", input: `Lost parcel ${index}` });
  }
  await site.client().session("parcel-0").run({ agent: "clerk", input: "Thanks" });
  const page = await site.open("#/sessions", { viewport: { width: 1000, height: 400 } });
  await field(page, "Title").fill("parcel");
  await page.keyboard.press("Enter");
  const rows = page.locator(".session-row");
  await expect.poll(() => rows.count()).toBe(12);
  await shows(rows.first(), "Lost parcel 0");
  await rows.last().click();
  await page.getByRole("log").waitFor();
  await page.goBack();
  await expect.poll(async () => (await rows.last().boundingBox()).y).toBeLessThan(400);
  expect(await field(page, "Title").inputValue()).toBe("parcel");
});

test("the waterfall has a failed request to the model, and shows a rejected call as no failure", async () => {
  const session = site.client().session("waits");
  const say = (input) => session.run({ agent: "clerk", input }).catch(({ run }) => run);
  const page = await site.open("#/sessions/waits");
  await say("flaky");
  await choose(page, "Runs");
  await page.locator(".bar.model.failed").waitFor();
  const { waitingOn } = await say('call shop_refund {"orderId":"A-1","cents":1}');
  await site.client().reject(waitingOn[0]);
  await shows(page.locator("summary:has(.bar.tool)"), "rejected");
  expect(await page.locator(".bar.tool.failed").count()).toBe(0);
});

test("a schedule is made, listed and ended", async () => {
  const { session } = await seed("weekly");
  const page = await site.open("#/sessions/weekly", { timezoneId: "Europe/Oslo" });
  await choose(page, "Schedules");
  await choose(page, "Repeatedly");
  await field(page, "Message").fill("Sum up the year.");
  await field(page, "Cron line").fill("whenever");
  await button(page, "Schedule it").click();
  await shows(page.getByRole("alert"), "cron");
  await field(page, "Cron line").fill("@yearly");
  await button(page, "Schedule it").click();
  await shows(page.getByRole("table"), "@yearly (Europe/Oslo)");
  expect((await session.schedules()).schedules).toMatchObject([
    { agent: "clerk", input: "Sum up the year." },
  ]);
  await confirm(page, "End");
  await page.getByText("Nothing is scheduled").waitFor();

  // After a lost answer, the same schedule is made once, and another one can be made.
  await loseAnswers(page, /schedules$/);
  await field(page, "Cron line").fill("@yearly");
  for (const message of ["One", "One", "Two"]) {
    await field(page, "Message").fill(message);
    await button(page, "Schedule it").click();
    await shows(page.getByRole("alert"), "did not answer");
  }
  const inputs = (await session.schedules()).schedules.map(({ input }) => input);
  expect(inputs.sort()).toEqual(["One", "Two"]);
});
