import { createHmac } from "node:crypto";
import { createClient } from "toolpost/client";

const { TOOLPOST_URL: url = "http://localhost:8787", TOOLPOST_KEY: key } = process.env;
const { WEBHOOK_SECRET: secret = "" } = process.env;

const body = JSON.stringify({ eventId: "evt_1", ticketId: 42, text: "My parcel is late." });
const signature = createHmac("sha256", secret).update(body).digest("hex");

async function deliver(signature: string): Promise<number> {
  const headers = { "x-signature": signature };
  return (await fetch(`${url}/hooks/tickets`, { method: "POST", headers, body })).status;
}

console.log("Unsigned:", await deliver(""));
console.log(
  "Delivered three times:",
  ...(await Promise.all([1, 2, 3].map(() => deliver(signature)))),
);

const session = createClient({ url, key }).session("ticket-42", { owner: "server:helpdesk" });
console.log("Runs:", (await session.runs()).runs.map(({ runId }) => runId).join());
