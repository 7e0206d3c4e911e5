import { resource } from "toolpost";

// A page this small can speak to its host directly. A larger one would bundle the `App` class of
// @modelcontextprotocol/ext-apps.
const page = `<!doctype html>
<meta name="color-scheme" content="light dark">
<style>
  body { font: 15px system-ui; margin: 0; padding: 16px }
  h1 { font-size: 17px; margin: 0 0 8px }
</style>
<h1 id="title">Looking up the order…</h1>
<div id="amounts"></div>
<script type="module">
  const send = (message) => parent.postMessage({ jsonrpc: "2.0", ...message }, "*");
  const dollars = (cents) => "$" + (cents / 100).toFixed(2);

  function show({ structuredContent: order, content }) {
    title.textContent = order ? order.orderId + ": " + order.item : content[0].text;
    amounts.textContent = order
      ? dollars(order.refundedCents) + " of " + dollars(order.totalCents) + " refunded"
      : "";
    send({ method: "ui/notifications/size-changed", params: { height: document.body.offsetHeight } });
  }

  addEventListener("message", ({ source, data }) => {
    if (source !== parent) return;
    if (data.id === "hello") send({ method: "ui/notifications/initialized" });
    if (data.method === "ui/notifications/tool-result") show(data.params);
  });
  const appInfo = { name: "order", version: "1" };
  const params = { protocolVersion: "2026-01-26", appInfo, appCapabilities: {} };
  send({ id: "hello", method: "ui/initialize", params });
</script>`;

/** An MCP App: hosts such as Claude and ChatGPT show it in their chat, with the tool's result. */
export const orderView = resource({
  uri: "ui://orders/order",
  description: "An order, and how much of it has been refunded.",
  read: () => page,
});
