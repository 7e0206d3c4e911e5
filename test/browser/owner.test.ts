import { expect, test } from "vitest";
import { button, field, shows, useSite } from "./harness.ts";

const site = useSite("test/browser/owner-fixture.ts");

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

test("a call whose result comes later asks for no decision", async () => {
  const page = await site.open(`#/calls/${await start("shop.render")}`);
  await shows(page.locator(".decide"), "This call has begun. Its result comes later.");
  expect(await page.locator(".decide button").count()).toBe(0);
});
