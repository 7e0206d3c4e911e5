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
