import { setTimeout } from "node:timers/promises";
import { createClient } from "toolpost/client";

const { TOOLPOST_URL: url = "http://localhost:8787", TOOLPOST_KEY: key } = process.env;
const client = createClient({ url, key });

const { callId } = await client.tryCall("orders.refund", { orderId: "A-1001" });
await client.approve(callId);

// The hook and the queue both work after the requests have been answered.
let archived: { type: string; about: string; by: string }[] = [];
while (archived.length < 3) {
  await setTimeout(200);
  archived = (await client.call("orders.archive", {})).output as typeof archived;
}
const lines = archived.map(({ type, about, by }) => `Archived: ${type} ${about} by ${by}`);
console.log(lines.sort().join("\n"));
