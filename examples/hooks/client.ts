import { createClient } from "toolpost/client";

const { TOOLPOST_URL: url = "http://localhost:8787", TOOLPOST_KEY: key } = process.env;
const client = createClient({ url, key });

const { output } = await client.call("customers.get", { id: "c1" });
console.log("Masked:", JSON.stringify(output));

// The model is told why its call was blocked, and the run goes on.
const input = 'customers.get {"id": "c1"}';
const run = await client.session().run({ agent: "helper", input, meta: { dryRun: true } });
console.log("Blocked:", run.text);
