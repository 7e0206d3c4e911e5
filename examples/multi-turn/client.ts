import { createClient, paginate } from "toolpost/client";

const { TOOLPOST_URL: url = "http://localhost:8787", TOOLPOST_KEY: key } = process.env;
const client = createClient({ url, key });

// The Worker keeps the conversation, so any process that knows the ID can carry it on.
await client.session("chat-1").run({ agent: "courier", input: "Track parcel P-1042." });

const session = client.session("chat-1");
await session.run({ agent: "courier", input: "Now weigh it." });
for await (const { role, content } of paginate("messages", session.messages)) {
  if (content) console.log(`${role}:`, content);
}

await session.reset();
console.log("After a reset:", (await session.messages()).messages.length, "messages");
