// Starts the library's MCP server and a Worker, and puts two requests to the agent. All offline.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import type { Run } from "toolpost/client";
import { createTestHarness } from "wrangler";

process.env.WRANGLER_SEND_METRICS = "false";
process.env.CLOUDFLARE_CF_FETCH_ENABLED = "false";

const [ADMIN_KEY, LIBRARY_TOKEN] = [crypto.randomUUID(), crypto.randomUUID()];
const server = spawn(process.execPath, [`${import.meta.dirname}/server.ts`], {
  env: { LIBRARY_TOKEN },
  stdio: ["ignore", "pipe", "inherit"],
});
process.once("exit", () => server.kill());
const events = createInterface({ input: server.stdout });
const [listening] = await once(events, "line");
events.on("line", (event) => console.log(`  library saw ${event}`));

const secrets = { ADMIN_KEY, LIBRARY_TOKEN, LIBRARY_URL: JSON.parse(listening).url };
const worker = createTestHarness({
  workers: [{ configPath: `${import.meta.dirname}/wrangler.toml`, secrets }],
});

try {
  const { url } = await worker.listen();
  for (const input of ["Search for tides", "Search for what my neighbour borrowed"]) {
    console.log(`\nReader: ${input}`);
    const response = await fetch(new URL("/agents/api/v1/runs", url), {
      method: "POST",
      headers: { authorization: `Bearer ${ADMIN_KEY}` },
      body: JSON.stringify({
        agent: "librarian",
        input,
        meta: { "library.example/branch": "harbour" },
      }),
    });
    const run = (await response.json()) as Run;
    if (run.status !== "completed") throw new Error(`The run failed: ${JSON.stringify(run)}`);
    console.log(`Librarian: ${run.text}`);
  }
} finally {
  await worker.close();
  server.kill();
}
