// The React example as its README runs it: the real `useChat`, on another origin, signed in by JWT.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createClient } from "toolpost/client";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { root } from "../support/aliases.ts";
import { launchChromium } from "./chromium.ts";
import { button, field, shows } from "./harness.ts";

let example;
let browser;
let pageUrl;
let manager;

beforeAll(async () => {
  example = spawn(process.execPath, ["examples/react-chat/run.ts"], {
    cwd: root,
    stdio: ["ignore", "pipe", "inherit"],
  });
  browser = await launchChromium();
  const printed = await new Promise((resolve, reject) => {
    let text = "";
    example.stdout.on("data", (chunk) => {
      text += chunk;
      const found = /page: (\S+)\n.*console: (\S+)\/#key=(\S+)\n/s.exec(text);
      if (found) resolve(found);
    });
    example.once("exit", () => reject(new Error(`The example stopped: ${text}`)));
  });
  pageUrl = printed[1];
  manager = createClient({ url: printed[2], key: decodeURIComponent(printed[3]) });
});

afterAll(async () => {
  await browser?.close();
  if (example.kill()) await once(example, "exit");
});

async function openChat() {
  const page = await browser.newPage();
  const faults = [];
  page.on("pageerror", ({ message }) => faults.push(message));
  onTestFinished(async () => {
    await page.close();
    expect(faults).toEqual([]);
  });
  await page.goto(pageUrl);
  const main = page.locator("main");
  async function say(text, answer) {
    await field(page, "Message").fill(text);
    await button(page, "Send").click();
    await shows(main, answer);
  }
  return { page, main, say };
}

const waitingCall = async (orderId) => {
  const find = async () =>
    (await manager.inbox()).calls.find(({ input }) => input.orderId === orderId);
  await expect.poll(find).toBeDefined();
  return find();
};

test("a customer asks for a refund, chats on, reloads, and sees the agent report the decision", async () => {
  const { page, main, say } = await openChat();
  await say("Refund order A-1001", "Waiting for a manager.");
  await say("Track order A-1002", "A-1002 is out for delivery.");
  await page.reload();
  await shows(main, "A-1002 is out for delivery.");
  await shows(main, "Waiting for a manager.");
  expect(await button(page, "Confirm").count()).toBe(0);

  const { callId, owner } = await waitingCall("A-1001");
  expect(owner).toBe("jwt:ada");
  await manager.approve(callId);
  await shows(page.locator("article").last(), "orders_refund answered: A-1001 is refunded.");
  await expect.poll(() => main.innerText()).not.toContain("Waiting");
  expect(await page.locator("article.user").allInnerTexts()).toEqual([
    "Refund order A-1001",
    "Track order A-1002",
  ]);
  expect(await page.locator("article.assistant").count()).toBe(2);
});

test("a rejection reaches a page that was never reloaded", async () => {
  const { main, say } = await openChat();
  await say("Refund order B-2001", "Waiting for a manager.");
  await manager.reject((await waitingCall("B-2001")).callId, { reason: "It was worn." });
  await shows(main, "It was worn.");
});

test("the customer confirms a change, after which its answer cannot be tried again", async () => {
  const { page, main, say } = await openChat();
  await say("Cancel order C-3001", "Confirm");
  await button(page, "Confirm").click();
  await shows(main, "C-3001 is cancelled.");
  await button(page, "Try again").click();
  await shows(page.getByRole("alert"), "cannot be taken back");
  expect(await page.getByRole("alert").innerText()).toMatch(/^This answer has called/);
  await shows(main, "C-3001 is cancelled.");
});

test("a file is sent and kept, and a read is tried again", async () => {
  const { page, main, say } = await openChat();
  const buffer = Buffer.from("%PDF-1.7");
  await field(page, "Files").setInputFiles({
    name: "receipt.pdf",
    mimeType: "application/pdf",
    buffer,
  });
  await say("Track order D-4001", "D-4001 is out for delivery.");
  await button(page, "Try again").click();
  const session = manager.session(await page.evaluate(() => localStorage.chatId), {
    owner: "jwt:ada",
  });
  await expect
    .poll(async () => (await session.runs()).runs.map(({ status }) => status))
    .toEqual(["completed", "completed"]);
  await page.reload();
  await shows(main, "receipt.pdf");
  expect(await page.locator("article").count()).toBe(2);
});
