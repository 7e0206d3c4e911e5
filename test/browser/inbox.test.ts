import { expect, test } from "vitest";
import { button, copied, region, shows, useSite } from "./harness.ts";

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
  await page.clock.runFor(16_000);
  await shows(page.locator(".count"), "2");

  const setHidden = (value) =>
    page.evaluate((value) => {
      Object.defineProperty(document, "hidden", { value, configurable: true });
      document.dispatchEvent(new Event("visibilitychange"));
    }, value);
  await setHidden(true);
  let looks = 0;
  page.on("request", () => looks++);
  await page.clock.runFor(600_000);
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
  await button(page, "Resolve as ok").click();
  await shows(region(page, "Result"), '"parcel": 7');
  expect(await read(happened)).toMatchObject({ status: "ok", output: { parcel: 7 } });

  await page.goto(`/#/calls/${failed.callId}`);
  await button(page, "It did not happen").click();
  await page.keyboard.type("Never left.");
  await button(page, "Resolve as error").click();
  await shows(region(page, "Result"), "Never left.");
  expect((await read(failed)).status).toBe("error");
});

test("whoever decides second is told so, and sees the outcome", async () => {
  const call = await refund("A-7");
  const page = await openCall(call);
  await button(page, "Reject").click();
  await site.client().approve(call.callId);
  await button(page, "Reject the call").click();
  await shows(region(page, "Details"), "Approved by admin");
  await page.getByRole("alert").waitFor();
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
  await page.keyboard.press("Enter");
  await shows(region(page, "Result"), "not_applied");
  expect((await read(call)).error.message).toBe("Checked.");
});
