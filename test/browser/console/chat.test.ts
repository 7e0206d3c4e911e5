import { expect, test } from "vitest";
import { banner, button, field, loseAnswers, shows, useSite } from "../harness.ts";

const site = useSite();

const log = (page) => page.getByRole("log");
const sessionOf = (page) => site.client().session(page.url().split("/").at(-1));

async function say(page, text) {
  // Events may show what was last sent before its request is answered, and till then Enter does nothing.
  await page.locator(".composer [aria-disabled=true]").waitFor({ state: "detached" });
  await page.getByLabel("Message").fill(text);
  await page.getByLabel("Message").press("Enter");
}

async function chat(text, options) {
  const page = await site.open("#/chat", options);
  await say(page, text);
  await log(page).waitFor();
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

test("a run can be cancelled, and keeps that notice when the chat goes on", async () => {
  const page = await chat("slow");
  await shows(log(page), "first half");
  await button(page, "Cancel").click();
  await shows(log(page), "This run was cancelled.");
  await shows(log(page), "first half");
  expect((await sessionOf(page).read()).status).toBe("cancelled");
  await say(page, "Still *there*?");
  await shows(log(page).locator("em"), "there");
  await shows(log(page), "This run was cancelled.");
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
  const page = await chat('call shop_refund {"orderId":"A-2","cents":9000}');
  await button(page, "Approve").waitFor();
  await shows(page.locator(".chat > .header"), "waiting");
  const { runs } = await sessionOf(page).runs();
  await site.client("approver").reject(runs[0].waitingOn[0], { reason: "Too much." });
  await shows(log(page), "That did not work.");
  await shows(log(page), "Too much.");
  await shows(log(page).locator("summary"), "rejected");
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

test("a message whose answer was lost is one run and one card, however often it is sent", async () => {
  const page = await site.open("#/chat");
  await loseAnswers(page, /\/runs$/);
  await say(page, 'call shop_charge {"amount":5}');
  await shows(page.getByRole("alert"), "The Worker did not answer.");
  await page.unrouteAll();
  await page.reload();
  await button(page, "Send").click();
  await shows(log(page), "That is done.");
  expect(await log(page).locator("details").count()).toBe(1);

  // In an open chat, the events say that it arrived.
  await loseAnswers(page, /\/runs$/);
  await say(page, "Twice");
  await shows(page.locator(".markdown").last(), "Twice");
  await expect.poll(() => field(page, "Message").inputValue()).toBe("");
  await page.getByRole("alert").waitFor({ state: "detached" });
  expect((await sessionOf(page).runs()).runs).toHaveLength(2);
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
  await banner(page).waitFor();
  await page.unrouteAll();
  await shows(log(page).locator("summary"), "unknown");
});

test("two browsers on one session see each other's turns, a reset and a delete", async () => {
  const page = await chat("First");
  const other = await site.open(`#/chat/${sessionOf(page).id}`);
  await say(other, "slow");
  for (const one of [page, other]) await shows(log(one), "first half");
  await site.release();
  await shows(log(page), "and the second.");
  await sessionOf(page).reset();
  await shows(log(other), "This session was reset");
  await expect.poll(() => log(other).innerText()).not.toContain("First");
  await say(page, "Afresh");
  await shows(log(other).locator(".markdown"), "Afresh");
  await shows(other.locator(".chat > .header"), "completed");
  await sessionOf(page).delete();
  for (const one of [page, other]) await one.getByText("There is no such session").waitFor();
});

test("a message that another page has replaced leaves the chat", async () => {
  const session = site.client().session();
  const send = (text, more) =>
    site.worker.api("chat/ui/clerk", {
      id: session.id,
      messages: [{ id: "first", role: "user", parts: [{ type: "text", text }] }],
      trigger: "submit-message",
      ...more,
    });
  await send("Mistyped");
  const page = await site.open(`#/chat/${session.id}`);
  await shows(log(page), "Mistyped");
  await send("Corrected", { messageId: "first" });
  await expect.poll(() => page.locator(".markdown").allInnerTexts()).toEqual(["Corrected"]);
});

test("an edited refund reads as it ran, in chat and in the transcript", async () => {
  const page = await chat('call shop_refund {"orderId":"A-6","cents":8000}');
  await button(page, "Edit").click();
  await field(page, "Edited input").fill('{"orderId":"A-6","cents":1500}');
  await button(page, "Approve with this input").click();
  await shows(log(page), "That is done.");
  for (const view of ["chat", "sessions"]) {
    await page.goto(`/#/${view}/${sessionOf(page).id}`);
    await page.reload();
    await expect.poll(() => log(page).locator("summary").innerText()).toMatch(/cents: 1500\s+ok/);
  }
});

test("a call that is approved elsewhere is shown running, with its progress", async () => {
  const page = await chat("call shop_settle {}");
  await shows(log(page), "It has not run");
  await shows(page.locator(".chat > .header"), "waiting");
  const { runs } = await sessionOf(page).runs();
  const approval = site.client("approver").approve(runs[0].waitingOn[0]);
  await shows(log(page), "Half way");
  await shows(log(page).locator("summary"), "running");
  expect(await log(page).innerText()).not.toContain("It has not run");
  await site.release();
  await approval;
  await shows(log(page), "Settled.");
});

test("an unknown card takes its late result, though its run has ended", async () => {
  const page = await chat("call shop_render {}");
  await shows(log(page), "This call has begun.");
  await button(page, "Cancel").click();
  await shows(log(page).locator("summary"), "unknown");
  const { output } = await site.client().call("shop.callback", {});
  await fetch(atob(output), { method: "POST", body: '"Rendered."' });
  await shows(log(page), "A callback reported ok");
  await shows(log(page).locator("summary"), "ok");
});

test("a message steers a run that works or waits, or is queued behind it", async () => {
  const page = await chat("slow");
  await shows(log(page), "first half");
  await button(page, "Cancel").waitFor();
  await shows(page.locator(".chat > .header"), "running");
  await say(page, "call shop_close {}");
  await shows(page.locator(".composer"), "Sent, not read yet");
  await field(page, "Message").fill("Afterwards");
  await button(page, "Queue it for afterwards").click();
  await shows(page.locator(".composer"), "Queued for clerk");
  await site.release();
  await button(page, "Confirm").waitFor();
  await say(page, "Any news?");
  await shows(page.locator(".markdown").last(), "Any news?");
  await expect.poll(() => page.locator(".composer").innerText()).not.toContain("not read yet");
  await button(page, "Confirm").click();
  await shows(page.locator(".markdown").last(), "Afterwards");
  expect(await page.locator(".from-user").count()).toBe(4);
});

test("a question is answered, a connection made and a child's call approved, all in place", async () => {
  const page = await chat('call shop_ask {"question":"Which size?","choices":["Large"]}');
  await button(page, "Large").click();
  await shows(log(page), "That is done.");

  await say(page, "call post_track {}");
  expect(await log(page).getByRole("link", { name: "Connect" }).getAttribute("href")).toContain(
    "/oauth/connect/carrier",
  );
  await site.client().connect("carrier", { token: "for-tests" });
  await shows(log(page), "On its way.");
  await shows(page.locator(".chat > .header"), "completed");

  const input = 'call shop_refund {"orderId":"A-7","cents":70}';
  await say(page, `call agent_billing ${JSON.stringify({ input })}`);
  await button(page, "Approve").click();
  await shows(page.locator(".chat > .header"), "completed");
  await page.getByRole("link", { name: "Read what its agent has done" }).click();
  await expect.poll(() => log(page).locator("summary").innerText()).toMatch(/cents: 70\s+ok/);
});

test("files go along with a message, and one of another kind is refused", async () => {
  const page = await site.open("#/chat");
  const attach = (name, mimeType) =>
    page.locator("[type=file]").setInputFiles({ name, mimeType, buffer: Buffer.from("%PDF-1.4") });
  await attach("notes.zip", "application/zip");
  await say(page, "Look");
  await shows(page.getByRole("alert"), "notes.zip is neither an image nor a PDF.");
  await button(page, "Remove notes.zip").click();
  await attach("bill.pdf", "application/pdf");
  await button(page, "Send").click();
  await shows(log(page), "Got text,file.");
  await shows(page.locator(".from-user"), "bill.pdf");
});

test("a failed run is retried, without asking again for a change that it made", async () => {
  const page = await chat("flaky");
  await button(page, "Retry").click();
  await shows(page.locator(".markdown"), "flaky");
  expect(await page.locator(".chat-scroll:focus").count()).toBe(1);
  await page.getByRole("alert").waitFor();
  await say(page, 'call shop_book {"note":"fl\\u0061ky"}');
  await button(page, "Retry").click();
  await shows(log(page), "Going on.");
  expect(await log(page).locator("details").count()).toBe(1);
});

test("a correction is not shown as the user's words, and an entity is its character", async () => {
  const page = await site.open("#/chat");
  await page.getByRole("radio", { name: "strict" }).check();
  await say(page, "one &mdash; two &#233;");
  await shows(log(page), "Toolpost corrected the agent");
  await shows(page.locator(".markdown").first(), "one — two é");
  expect(await page.locator(".from-user").count()).toBe(1);
});

test("a draft outlives a change of view and a reload", async () => {
  const page = await chat("Hello");
  await field(page, "Message").fill("Half a thought");
  await page.getByRole("link", { name: "Inbox" }).click();
  await page.reload();
  await page.goBack();
  expect(await field(page, "Message").inputValue()).toBe("Half a thought");
});

test("a tab that was duplicated begins a chat of its own", async () => {
  const page = await site.open("#/chat");
  await field(page, "Message").fill("One");
  const opened = page.waitForEvent("popup");
  await page.evaluate(() => void window.open(location.href));
  const twin = await opened;
  for (const one of [page, twin]) {
    await button(one, "Send").click();
    await shows(log(one), "One");
  }
  expect(twin.url()).not.toBe(page.url());
});

const items = Array.from({ length: 20 }, (_, line) => ({ line }));

test.each([
  ["short", { cents: 9000 }],
  ["long", { a: 1, b: 2, c: 3, d: 4, refund: { cents: 9000 }, items, note: "word ".repeat(200) }],
])(
  "at 320 px, a %s input's amount is in view with the button that approves it",
  async (_, input) => {
    const viewport = { width: 320, height: 568 };
    const page = await chat(`call shop_wire ${JSON.stringify(input)}`, { viewport });
    const isInView = async (locator) => {
      const [box, frame] = [
        await locator.boundingBox(),
        await page.locator(".chat-scroll").boundingBox(),
      ];
      return box.y >= frame.y && box.y + box.height <= frame.y + frame.height;
    };
    await expect.poll(() => isInView(button(page, "Approve"))).toBe(true);
    expect(await isInView(page.getByText("9000", { exact: true }).last())).toBe(true);
  },
);

test("a key that may only run one agent chats with it, and cannot approve its calls", async () => {
  const page = await chat('call shop_refund {"orderId":"A-5","cents":1}', { as: "runner" });
  await shows(log(page), "Someone else must decide.");
  expect(await button(page, "Approve").count()).toBe(0);
  expect(await page.getByRole("navigation").innerText()).not.toContain("Tools");
  await button(page, "Cancel").click();
  await shows(log(page), "This run was cancelled.");
});

test("after a restart in mid-answer, the chat says that it is cut off, and recovers by itself", async () => {
  const page = await chat("slow");
  await shows(log(page), "first half");
  await page.route(/\/api\//, (route) => route.abort());
  await site.worker.redeploy();
  await banner(page).waitFor();
  const { y } = await banner(page).boundingBox();
  expect(y).toBeGreaterThanOrEqual(0);
  expect(y).toBeLessThan(100);
  await page.unrouteAll();
  await banner(page).waitFor({ state: "detached" });
  await expect.poll(site.holds).toBe(2);
  await site.release();
  await shows(page.locator(".chat > .header"), "completed");
  await expect
    .poll(() => page.locator(".markdown").allInnerTexts())
    .toEqual(["The first half, and the second."]);
});
