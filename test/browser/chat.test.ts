import { expect, test } from "vitest";
import { button, shows, useSite } from "./harness.ts";

const site = useSite();

const log = (page) => page.getByRole("log");
const sessionOf = (page) => site.client().session(page.url().split("/").at(-1));

async function say(page, text) {
  await button(page, "Send").waitFor();
  await page.getByLabel("Message").fill(text);
  await page.keyboard.press("Enter");
}

async function chat(text, options) {
  const page = await site.open("#/chat", options);
  await say(page, text);
  return page;
}

test("an answer streams as Markdown, and carries on after a reload", async () => {
  const page = await chat("slow");
  await shows(log(page).locator("strong"), "first half");
  await page.reload();
  await shows(log(page).locator("strong"), "first half");
  await button(page, "Cancel").waitFor();
  await site.release();
  await say(page, "Thanks");
  const answers = () => page.locator(".markdown").allInnerTexts();
  await expect.poll(answers).toEqual(["The first half, and the second.", "Thanks"]);
  await page.reload();
  await expect.poll(answers).toEqual(["The first half, and the second.", "Thanks"]);
});

test("a run can be cancelled, and the chat goes on", async () => {
  const page = await chat("slow");
  await shows(log(page), "first half");
  await button(page, "Cancel").click();
  await shows(log(page), "This run was cancelled.");
  await shows(log(page), "first half");
  expect((await sessionOf(page).read()).status).toBe("cancelled");
  await say(page, "Still *there*?");
  await shows(log(page).locator("em"), "there");
});

test("the agent that is picked answers, and a failed run says why", async () => {
  const page = await site.open("#/chat");
  await page.getByRole("radio", { name: "keyless" }).check();
  await say(page, "Hello");
  await shows(page.getByRole("alert"), "LOCKED_API_KEY");
});

test("Markdown has tables, lists and code, but no markup, script links or remote images", async () => {
  const text = [
    "| a | b |\n| - | - |\n| 1 &amp; 2 | `x<y &amp;` |",
    "3. three\n4. four",
    "```\n<b>code</b>\n```",
    `![chart](${site.otherHost}/chart.png) [bad](javascript:alert(1)) [good](${site.otherHost}/page)`,
    `<img src="${site.otherHost}/tag.png" onerror="alert(1)">`,
    "inline <script>alert(1)</script>",
  ].join("\n\n");
  const page = await chat(text);
  const answer = page.locator(".markdown");
  await shows(answer, "inline <script>alert(1)</script>");
  expect(await answer.locator("td").allInnerTexts()).toEqual(["1 & 2", "x<y &amp;"]);
  expect(await answer.locator("ol[start='3'] li").allInnerTexts()).toEqual(["three", "four"]);
  expect(await answer.locator("pre").innerText()).toBe("<b>code</b>");
  expect(await answer.locator("a").allInnerTexts()).toEqual(["[Image: chart]", "good"]);
  expect(await log(page).locator("img, script, b").count()).toBe(0);
  expect(await page.locator(".from-user").textContent()).toBe(`User: ${text}`);
});

test("a tool call shows its status, input and result in place, also after a reload", async () => {
  const page = await chat("call shop_label {}");
  for (const _ of ["live", "reloaded"]) {
    await shows(log(page), "That is done.");
    await shows(log(page).locator("summary"), "ok");
    await log(page).getByText("shop_label", { exact: true }).click();
    await shows(log(page), "<script>document.title='ran'</script>");
    expect(await log(page).locator("img").getAttribute("src")).toMatch(/^data:image\/png/);
    await page.reload();
  }
});

test("a call is approved in place, after a reload, and the run goes on", async () => {
  const page = await chat('call shop_refund {"orderId":"A-1","cents":9000}');
  await shows(log(page), '"cents": 9000');
  await shows(page.locator(".count"), "1");
  await page.reload();
  await button(page, "Approve").click();
  await shows(log(page), "That is done.");
  await shows(log(page), '"refunded": 9000');
  expect(await page.locator(".markdown").allInnerTexts()).toEqual(["Let me see.", "That is done."]);
  await page.locator(".count").waitFor({ state: "detached" });
});

test("a run waits for its last decision, and is then shown as running", async () => {
  const refund = (orderId) => `call shop_refund {"orderId":"${orderId}","cents":1}`;
  const page = await chat(
    [refund("B-1"), refund("B-2"), 'call shop_order {"customer":"slow","count":1}'].join("\n"),
  );
  const status = page.locator(".chat > .header");
  await shows(status, "waiting");
  await expect.poll(() => button(page, "Approve").count()).toBe(2);
  await button(page, "Approve").first().click();
  await shows(log(page), '"refunded": 1');
  await shows(status, "waiting");
  await button(page, "Approve").click();
  await shows(log(page), "first half");
  await shows(status, "running");
  await site.release();
  await shows(status, "completed");
});

test("a waiting chat goes on when someone else decides", async () => {
  const page = await chat('call shop_refund {"orderId":"A-2","cents":9000}', { clock: true });
  await button(page, "Approve").waitFor();
  await shows(page.locator(".chat > .header"), "waiting");
  const { runs } = await sessionOf(page).runs();
  await site.client("approver").reject(runs[0].waitingOn[0], { reason: "Too much." });
  await page.clock.runFor(11_000);
  await shows(log(page), "That did not work.");
  await shows(log(page), "Too much.");
});

test("an unknown call stays unknown after its run is cancelled", async () => {
  const page = await chat('call shop_ship {"orderId":"A-3"}');
  await button(page, "It happened").waitFor();
  await button(page, "Cancel").click();
  await shows(log(page), "This run was cancelled.");
  await page.reload();
  await shows(log(page).locator("summary"), "unknown");
  await button(page, "It happened").waitFor();
});

test("a message whose answer was lost starts one run, however often it is sent", async () => {
  const page = await site.open("#/chat");
  await page.route(/\/runs$/, async (route) => {
    await route.fetch();
    await route.abort();
  });
  await say(page, "Once");
  await shows(page.getByRole("alert"), "No answer");
  await page.unrouteAll();
  await button(page, "Send").click();
  await shows(page.locator(".markdown"), "Once");
  expect((await sessionOf(page).runs()).runs).toHaveLength(1);
});

test("an unknown call is not shown as failed while its record cannot be read", async () => {
  const session = site.client().session();
  const { run } = await session
    .run({ agent: "clerk", input: 'call shop_ship {"orderId":"A-4"}' })
    .catch((error) => error);
  await session.cancel(run.runId);
  const page = await site.open("#/chat");
  await page.route(/\/calls\/call_/, (route) => route.abort());
  await page.goto(`/#/chat/${session.id}`);
  expect(await log(page).locator("summary").innerText()).not.toContain("error");
  await shows(log(page).getByRole("alert"), "No answer");
  await page.unrouteAll();
  await button(page, "Try again").click();
  await shows(log(page).locator("summary"), "unknown");
});

test("an open chat catches up with a run that was started elsewhere", async () => {
  const page = await chat("First", { clock: true });
  await shows(page.locator(".chat > .header"), "completed");
  await sessionOf(page).run({ agent: "clerk", input: "Second" });
  await page.clock.runFor(61_000);
  await shows(log(page), "Second");
});

test("a key that may only run one agent chats with it, and cannot approve its calls", async () => {
  const page = await chat('call shop_refund {"orderId":"A-5","cents":1}', { as: "runner" });
  await shows(log(page), "Someone else must decide.");
  expect(await button(page, "Approve").count()).toBe(0);
  expect(await page.getByRole("navigation").innerText()).not.toContain("Tools");
  await button(page, "Cancel").click();
  await shows(log(page), "This run was cancelled.");
});
