import { setTimeout } from "node:timers/promises";
import { type CallDetail, createClient } from "toolpost/client";

const { TOOLPOST_URL: url = "http://localhost:8787", TOOLPOST_KEY: key } = process.env;
const client = createClient({ url, key });

const session = client.session();
const input = 'agent.billing {"input": "Refund invoice INV-7"}';
await session.start({ agent: "triage", input });

// The specialist's refund waits in the inbox, though it was made in a child run.
let refund: CallDetail | undefined;
while (!refund) [refund] = (await setTimeout(100).then(() => client.inbox())).calls;
console.log("To confirm:", refund.tool, JSON.stringify(refund.input));
await client.approve(refund.callId);

for await (const event of session.watch()) {
  if (event.type !== "run" || event.run.status !== "completed") continue;
  console.log("Triage:", event.run.text);
  break;
}
