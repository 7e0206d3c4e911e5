import { createClient } from "toolpost/client";

const { TOOLPOST_URL: url = "http://localhost:8787", TOOLPOST_KEY: key } = process.env;

// A local Worker fires its Cron Trigger at this address.
await fetch(`${url}/cdn-cgi/handler/scheduled`);

// The session belongs to the Worker's own caller. The admin may read it.
const session = createClient({ url, key }).session("stock-check", { owner: "server:cron" });
for await (const event of session.watch()) {
  if (event.type !== "run" || event.run.status === "running") continue;
  console.log(`The check ${event.run.status}: ${event.run.text}`);
  break;
}
