import axe from "axe-core";
import { beforeAll, expect, test, vi } from "vitest";
import { button, choose, field, useSite } from "../harness.ts";

const site = useSite();
const SIZES = { desktop: { width: 1280, height: 800 }, phone: { width: 320, height: 640 } };
const calls = {};

beforeAll(async () => {
  const session = site.client().session("tour");
  const say = (input) => session.run({ agent: "clerk", input });
  await say("## Orders\n\n| order | total |\n| - | -: |\n| `A-1` | $90 |\n\n- one\n- two");
  await say('call shop_order {"customer":"Ada","count":1}');
  const waiting = await say('call shop_refund {"orderId":"A-1","cents":9000}').catch(
    (error) => error.run,
  );
  calls.pending = waiting.waitingOn[0];
  calls.unknown = (await site.client().tryCall("shop.ship", { orderId: "A-2" })).callId;
  const refund = await site.client("ann").tryCall("shop.refund", { orderId: "A-3", cents: 1500 });
  await site.client("boss").approve(refund.callId, { comment: "It came broken." });
  for (const name of ["ann", "ann", "bob"])
    await site.client(name).session().run({ agent: "clerk", input: "Where is my parcel?" });
  await site.client().keys.create({ id: "ci", grants: ["call:shop.*"], tenant: "acme" });
  await session.schedule({ agent: "clerk", input: "Sum up the year.", cron: "@yearly" });
  await vi.waitUntil(async () => (await site.client().inbox()).calls.length === 2, 30_000);
});

/** Goes through every view, and yields the name of each once it is drawn. */
async function* tour(page) {
  const visit = async (hash, text) => {
    await page.goto(`/#/${hash}`);
    await page.getByText(text).filter({ visible: true }).first().waitFor();
  };
  await visit("tools", "1,234 tools");
  yield "tools";
  await visit("tools/shop.order", "Who it is for.");
  await field(page, "customer").fill("Ada");
  await field(page, "count").fill("2");
  await button(page, "Run").click();
  await page.getByText("Trace ID").waitFor();
  yield "tool";
  await visit("tools/shop.book", "Add to extras");
  yield "form";
  await visit("chat", "Looks after orders.");
  yield "new-chat";
  await visit("chat/tour", "This call needs approval.");
  yield "chat";
  await visit("sessions", "tour");
  yield "sessions";
  await visit("sessions/tour", "This call needs approval.");
  yield "transcript";
  await choose(page, "Runs");
  await page.locator(".span-name.model").click();
  yield "runs";
  await choose(page, "Schedules");
  await button(page, "Schedule it").waitFor();
  yield "schedules";
  await button(page, "Delete").click();
  yield "dialog";
  await visit("inbox", "shop.ship");
  yield "inbox";
  await visit(`calls/${calls.pending}`, "This call needs approval.");
  yield "pending";
  await visit(`calls/${calls.unknown}`, "Did this call take effect?");
  yield "unknown";
  await visit("history", "It came broken.");
  yield "history";
  await visit("usage", "shop.order");
  await page.locator("canvas[width]").nth(1).waitFor();
  yield "usage";
  await visit("connections", "Your account at the carrier.");
  yield "connections";
  await visit("keys", "key:acme/ci");
  yield "keys";
  await button(page, "Sign out").click();
  yield "sign-in";
}

function sidewaysScrollers() {
  return [...document.querySelectorAll("html, main, .split-item, .list-body, .chat-scroll")]
    .filter((box) => box.scrollWidth > box.clientWidth)
    .map((box) => `${box.tagName}.${box.className} scrolls sideways`);
}

// Layout follows from the size and contrast from the scheme, so two tours cover all four.
test.each([
  ["desktop", "light"],
  ["phone", "dark"],
])("every view fits and is accessible: %s, %s", { timeout: 300_000 }, async (size, colorScheme) => {
  const page = await site.open("#/", { viewport: SIZES[size], colorScheme });
  await page.evaluate(axe.source);
  const faults = [];
  for await (const view of tour(page)) {
    const directory = process.env.SCREENSHOTS;
    if (directory)
      await page.screenshot({
        path: `${directory}/${size}-${colorScheme}-${view}.png`,
        caret: "initial",
      });
    const { violations } = await page.evaluate(() => window.axe.run({ preload: false }));
    const found = violations.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id}: ${html}`));
    faults.push(
      ...[...found, ...(await page.evaluate(sidewaysScrollers))].map(
        (fault) => `${view}: ${fault}`,
      ),
    );
  }
  expect(faults).toEqual([]);
});
