// The orders example's view, shown by the MCP Apps package's own host with the real MCP client.
import { build } from "esbuild";
import { expect, onTestFinished, test } from "vitest";
import { root } from "../support/aliases.ts";
import { ADMIN_KEY, startWorker } from "../support/worker.ts";
import { launchChromium } from "./chromium.ts";

const HOST = `
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { AppBridge, getToolUiResourceUri, PostMessageTransport } from "@modelcontextprotocol/ext-apps/app-bridge";

window.show = async (name, input) => {
  const info = { name: "host", version: "1" };
  const client = new Client(info);
  const requestInit = { headers: { authorization: "Bearer ${ADMIN_KEY}" } };
  await client.connect(new StreamableHTTPClientTransport(new URL("/mcp", location), { requestInit }));
  const tool = (await client.listTools()).tools.find((tool) => tool.name === name);
  const { contents } = await client.readResource({ uri: getToolUiResourceUri(tool) });

  const frame = Object.assign(document.createElement("iframe"), { sandbox: "allow-scripts" });
  document.body.replaceChildren(frame);
  const bridge = new AppBridge(client, info, {});
  const ready = new Promise((resolve) => (bridge.oninitialized = resolve));
  await bridge.connect(new PostMessageTransport(frame.contentWindow, frame.contentWindow));
  frame.srcdoc = contents[0].text;
  await ready;
  await bridge.sendToolInput({ arguments: input });
  await bridge.sendToolResult(await client.callTool({ name, arguments: input }));
};`;

test("a host shows an order, or why there is none, in the example's view", async () => {
  const d1_databases = [{ binding: "ORDERS_DB", database_name: "orders" }];
  const [worker, browser, { outputFiles }] = await Promise.all([
    startWorker("worker.ts", { config: { d1_databases } }),
    launchChromium(),
    build({ stdin: { contents: HOST, resolveDir: root }, bundle: true, write: false }),
  ]);
  onTestFinished(() => Promise.all([browser.close(), worker.close()]));
  const page = await browser.newPage();
  await page.goto(`${worker.url}/health`);
  await page.addScriptTag({ content: outputFiles[0].text });
  const shown = () => page.frameLocator("iframe").locator("body").innerText();

  await page.evaluate(() => show("orders_get", { orderId: "A-1001" }));
  await expect.poll(shown).toBe("A-1001: Carbide insert set\n$0.00 of $42.00 refunded");
  await page.evaluate(() => show("orders_get", { orderId: "<b>1</b>" }));
  await expect.poll(shown).toContain("There is no order <B>1</B>.");
});
