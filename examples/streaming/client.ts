import { createClient } from "toolpost/client";

const { TOOLPOST_URL: url = "http://localhost:8787", TOOLPOST_KEY: key } = process.env;
const session = createClient({ url, key }).session();
const input = "What is the weather forecast?";

// A terminal appends each `delta`. A page would show `update.text`, which a reset empties.
for await (const update of session.stream({ agent: "forecaster", input })) {
  process.stdout.write(update.delta);
  if (update.type === "reset") console.log("\n(starting again)");
  if (update.type === "call") console.log(`(${update.call.tool}: ${update.call.status})`);
}
console.log();
