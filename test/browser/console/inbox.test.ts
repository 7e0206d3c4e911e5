import { expect, test } from "vitest";
import {
  banner,
  button,
  confirm,
  copied,
  field,
  loseAnswers,
  region,
  shows,
  useSite,
} from "../harness.ts";

const site = useSite();

const refund = (orderId) => site.client("caller").tryCall("shop.refund", { orderId, cents: 9000 });
const ship = (orderId) => site.client("caller").tryCall("shop.ship", { orderId });
const openCall = ({ callId }, as = "approver") => site.open(`#/calls/${callId}`, { as });
const read = ({ callId }) => site.client().readCall(callId);
const listed = (count) =>
  expect.poll(async () => (await site.client().inbox()).calls).toHaveLength(count);

test("the count stays current, and a hidden tab asks for nothing", async () => {
  const page = await site.open("#/inbox", { as: "approver", clock: true });
  await page.getByText("Nothing waits").waitFor();
  const calls = [await refund("A-1"), await ship("A-1")];
  await listed(2);
  await shows(page.locator(".count"), "2");

  const setHidden = (value) =>
    page.evaluate((value) => {
      Object.defineProperty(document, "hidden", { value, configurable: true });
      document.dispatchEvent(new Event("visibilitychange"));
    }, value);
  await setHidden(true);
  let looks = 0;
  page.on("request", () => looks++);
  async function looksInTenMinutes() {
    looks = 0;
    for (let minute = 0; minute < 10; minute++) await page.clock.runFor(60_000);
    return looks;
  }
  // A read that was already due is still made.
  await expect.poll(looksInTenMinutes).toBe(0);
  await site.client().reject(calls[0].callId);
  await listed(1);
  expect(looks).toBe(0);
  await setHidden(false);
  await shows(page.locator(".count"), "1");
  await site.client().resolve(calls[1].callId, { status: "error" });
  await listed(0);
});

test("a pending call shows its exact input, has a link, and is approved once", async () => {
  const call = await refund("A-2\u202e<b>\u{e0041}");
  await listed(1);
  const page = await site.open("#/inbox", { as: "approver" });
  await page.getByRole("link", { name: "shop.refund" }).click();
  await shows(region(page, "Input"), '"orderId": "A-2\\u202e<b>\\udb40\\udc41"');
  expect(await copied(page, "link")).toBe(
    `${site.worker.url}/#/calls/${encodeURIComponent(call.callId)}`,
  );
  await button(page, "Approve").dblclick();
  await shows(region(page, "Result"), '"refunded": 9000');
  await shows(region(page, "Details"), "Approved by approver");
  await page.getByText("Nothing waits").waitFor();
  expect(await page.getByRole("alert").count()).toBe(0);
  expect(await region(page, "Input").locator(":focus").count()).toBe(1);
  await shows(region(page, "Details"), `${new Date().getFullYear()}`);
});

test("an edit is validated, and then runs in place of the first input", async () => {
  const call = await refund("A-3");
  const page = await openCall(call);
  await button(page, "Edit").click();
  await page.getByLabel("Edited input").fill('{"orderId": "A-3", "cents": -1}');
  await button(page, "Approve with this input").click();
  await shows(page.getByRole("alert"), "cents");
  expect((await read(call)).status).toBe("pending");
  await page.getByLabel("Edited input").fill('{"orderId": "A-3", "cents": 100}');
  await page.getByRole("alert").waitFor({ state: "detached" });
  await button(page, "Approve with this input").click();
  await shows(region(page, "Result"), '"refunded": 100');
  await shows(region(page, "Details"), '"cents": 9000');
});

test("a call is rejected with a reason, by keyboard", async () => {
  const call = await refund("A-4");
  const page = await openCall(call);
  await button(page, "Reject").press("Enter");
  await page.keyboard.type("Not ours.");
  await page.keyboard.press("Enter");
  await shows(region(page, "Result"), "rejected");
  expect((await read(call)).decision).toMatchObject({ action: "reject", reason: "Not ours." });
});

test("an unknown call is resolved either way", async () => {
  const [happened, failed] = [await ship("A-5"), await ship("A-6")];
  const page = await openCall(happened);
  await button(page, "It happened").click();
  await page.keyboard.type('{"parcel": 7}');
  await button(page, "Record that it happened").click();
  await shows(region(page, "Result"), '"parcel": 7');
  expect(await read(happened)).toMatchObject({ status: "ok", output: { parcel: 7 } });

  await page.goto(`/#/calls/${failed.callId}`);
  await button(page, "It did not happen").click();
  await page.keyboard.type("Never left.");
  await button(page, "Record that it did not happen").click();
  await shows(region(page, "Result"), "Never left.");
  expect((await read(failed)).status).toBe("error");
});

test("whoever decides second is told so in plain words, and sees the outcome", async () => {
  const call = await refund("A-7");
  const page = await openCall(call);
  await page.route(/reject$/, (route) =>
    site
      .client()
      .approve(call.callId)
      .then(() => route.continue()),
  );
  await button(page, "Reject").click();
  await button(page, "Reject the call").click();
  await shows(
    page.getByRole("alert"),
    "Your decision was not recorded. This call was approved by admin",
  );
  await shows(region(page, "Result"), '"refunded": 9000');
});

test("an approval whose answer was lost is shown as made, with its comment", async () => {
  const page = await openCall(await refund("A-9"));
  await loseAnswers(page, /approve$/);
  await button(page, "Comment").click();
  await page.keyboard.type("Receipt seen.");
  await button(page, "Approve").click();
  await shows(region(page, "Details"), "Receipt seen.");
  await page.getByRole("alert").waitFor({ state: "detached" });
});

test("a call that is approved elsewhere is no longer said not to have run", async () => {
  const call = await site.client("caller").tryCall("shop.settle", {});
  const page = await openCall(call);
  await shows(region(page, "Input"), "It has not run");
  const approval = site.client().approve(call.callId);
  await shows(page.locator(".split-item .header"), "running");
  expect(await region(page, "Input").innerText()).not.toContain("It has not run");
  await site.release();
  await approval;
  await shows(region(page, "Result"), "Settled.");
});

test("an approver reads what led to a call", async () => {
  const input = 'It came broken.\ncall shop_refund {"orderId":"A-10","cents":1}';
  const { run } = await site
    .client("runner")
    .session()
    .run({ agent: "clerk", input })
    .catch((error) => error);
  const page = await openCall({ callId: run.waitingOn[0] });
  await shows(region(page, "What led to it"), "It came broken.");
  await shows(region(page, "What led to it"), "Let me see.");
});

test("a connection that has gone silent is noticed, and replaced", async () => {
  const page = await site.open("#/inbox", { as: "approver", clock: true });
  const unanswered = [];
  await page.route(/changes$/, (route) => unanswered.push(route));
  await page.reload();
  // Moving the clock sooner would time out the sign-in.
  await page.getByRole("heading", { name: "Inbox" }).first().waitFor();
  await expect.poll(() => page.clock.runFor(13_000).then(() => banner(page).count())).toBe(1);
  await page.unrouteAll({ behavior: "ignoreErrors" });
  await expect.poll(() => page.clock.runFor(3000).then(() => banner(page).count())).toBe(0);
});

test.each(["caller", "auditor"])("the %s sees a call but is offered no decision", async (as) => {
  const page = await openCall(await refund(`for the ${as}`), as);
  await page.getByText("Someone else must decide.").waitFor();
  expect(await button(page, "Approve").count()).toBe(0);
});

test("a link to no call says so", async () => {
  const page = await openCall({ callId: "100%" });
  await shows(page.getByRole("alert"), "call");
});

const wire = (input) => site.client("caller").tryCall("shop.wire", input);

test("an edit that is blank, or names a field twice, is not sent", async () => {
  const call = await wire({ cents: 8000 });
  const page = await openCall(call);
  await button(page, "Edit").click();
  const box = field(page, "Edited input");
  for (const text of ["\n", '{"cents": 1500, "cents": 8000}']) {
    await box.fill(text);
    await button(page, "Approve with this input").click();
    expect(await box.evaluate(({ validity }) => validity.valid)).toBe(false);
  }
  await box.fill(JSON.stringify({ cents: 1500, note: "word ".repeat(200) }));
  await shows(page.locator(".recap"), "cents: 1500");
  await button(page, "Approve with this input").click();
  await expect.poll(async () => (await read(call)).input.cents).toBe(1500);
});

test("no part of a pending input is cut off, or scrolled out of its box", async () => {
  const page = await openCall(await wire({ note: "word ".repeat(5000), cents: 9000 }));
  const input = region(page, "Input").locator("pre");
  expect((await input.textContent()).slice(-20)).toContain('"cents": 9000');
  expect(await input.evaluate((box) => box.scrollHeight - box.clientHeight)).toBe(0);
});

test("characters that draw nothing, or pass for a space, are spelled out", async () => {
  const call = await wire({ "to\u202e": "a\u3164\ufe00\u{e0100}\u034f\u00a0\u0085\u2800 é" });
  const page = await openCall(call);
  const spelled = '"a\\u3164\\ufe00\\udb40\\udd00\\u034f\\u00a0\\u0085\\u2800 é"';
  expect(await region(page, "Input").locator("pre").innerText()).toContain(spelled);
  await shows(region(page, "Waiting calls"), `to\\u202e: ${spelled}`);
});

test("a name and a value in a right-to-left script do not swap places", async () => {
  const page = await openCall(await wire({ אל: "דנה" }));
  const left = (kind) =>
    page.locator(`.json-${kind}`).evaluate(({ firstChild }) => {
      const letter = new Range();
      letter.setStart(firstChild, 1);
      letter.setEnd(firstChild, 2);
      return letter.getBoundingClientRect().x;
    });
  expect(await left("key")).toBeLessThan(await left("string"));
});

test("holding Enter opens a decision, and does not make it", async () => {
  const call = await ship("A-8");
  const page = await openCall(call);
  await button(page, "It did not happen").focus();
  await page.keyboard.down("Enter");
  await page.getByLabel("What went wrong").waitFor();
  await page.keyboard.down("Enter");
  await page.keyboard.up("Enter");
  await page.keyboard.type("Checked.");
  await page.keyboard.press("Control+Enter");
  await shows(region(page, "Result"), "not_applied");
  expect((await read(call)).error.message).toBe("Checked.");
});

const start = async (tool, input) => (await site.client("caller").tryCall(tool, input)).callId;
const outputOf = (callId) => expect.poll(async () => (await site.client().readCall(callId)).output);

test("only its owner can confirm a call", async () => {
  const callId = await start("shop.close");
  const admins = await site.open(`#/calls/${callId}`);
  await shows(admins.locator(".decide"), "Only the call's owner can confirm it.");
  await button(await site.open(`#/calls/${callId}`, { as: "caller" }), "Confirm").click();
  await outputOf(callId).toBe("Closed.");
});

test("a question is in the inbox, and takes a choice or any other answer", async () => {
  const ids = [
    await start("shop.ask", { question: "Which colour?", choices: ["Red", "Blue"] }),
    await start("shop.ask", { question: "Which size?" }),
  ];
  const asking = async () => (await site.client().inbox({ status: "input_required" })).calls;
  await expect.poll(asking).toHaveLength(2);
  const page = await site.open("#/inbox", { as: "caller" });
  await page.getByRole("link", { name: /Which colour/ }).click();
  await button(page, "Blue").click();
  await outputOf(ids[0]).toBe("Blue");

  await page.getByRole("link", { name: /Which size/ }).click();
  await shows(page.locator(".decide"), "Which size?");
  await field(page, "Your answer").fill("Large");
  await button(page, "Answer").click();
  await outputOf(ids[1]).toBe("Large");
});

test("a call whose result comes later asks for no decision, and can be stopped", async () => {
  const page = await site.open(`#/calls/${await start("shop.render")}`);
  await shows(page.locator(".decide"), "This call has begun. Its result comes later.");
  expect(await button(page, "Approve").count()).toBe(0);
  await confirm(page, "Stop the call");
  await button(page, "It happened").waitFor();
});

test("a stop whose answer was lost is not said to have failed", async () => {
  const page = await site.open(`#/calls/${await start("shop.render", { take: 2 })}`);
  await loseAnswers(page, /cancel$/);
  const failure = page.waitForEvent("requestfailed", (request) => request.method() === "POST");
  await confirm(page, "Stop the call");
  await failure;
  await button(page, "It happened").click();
  // This button is busy until the page has dealt with that failure.
  await button(page, "Record that it happened").click({ trial: true });
  expect(await page.getByRole("alert").count()).toBe(0);
});

test("the inbox pages through all its questions and decisions, while more of them come", async () => {
  const client = site.client("ann");
  const ask = (index) => client.tryCall("shop.ask", { question: `Question ${index}?` });
  for (let index = 0; index < 105; index++) {
    await Promise.all([ask(index), client.tryCall("shop.wire", { index })]);
  }
  for (const status of ["pending", "input_required"]) {
    await expect
      .poll(async () => (await client.inbox({ status, limit: 200 })).calls)
      .toHaveLength(105);
  }
  const page = await site.open("#/inbox", { as: "ann" });
  await shows(page.locator(".count"), "200+");
  const items = region(page, "Waiting calls").getByRole("link");
  await Promise.all([ask(105), button(page, "Show more").click()]);
  await expect.poll(() => items.count()).toBe(211);
  await shows(items.last(), "Question 105?");
  expect(await button(page, "Show more").count()).toBe(0);
});
