import { createClient } from "toolpost/client";

const { TOOLPOST_URL: url = "http://localhost:8787", TOOLPOST_KEY: key } = process.env;
const session = createClient({ url, key }).session();

const run = await session.run({ agent: "echo", input: "Pieces of eight" });
console.log(run.text);
