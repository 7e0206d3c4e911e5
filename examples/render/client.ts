import { createClient } from "toolpost/client";

const { TOOLPOST_URL: url = "http://localhost:8787", TOOLPOST_KEY: key } = process.env;
const client = createClient({ url, key });

// The answer comes at once. Nothing runs in the Worker until the farm calls back.
const { callId, status } = await client.tryCall("video.render", { scene: "sunrise" });
console.log("Started:", status);

const { output } = await client.waitFor(callId);
console.log("Rendered:", JSON.stringify(output));
