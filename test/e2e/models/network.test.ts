// Wrangler's test harness relays outbound requests through Node, which hides cut and closed
// connections. So this Worker runs as it does under `wrangler dev`.
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { afterAll, beforeEach, describe, expect, test } from "vitest";
import { unstable_startWorker } from "wrangler";
import { aliases, root } from "../../support/aliases.ts";
import { startModelServer } from "../../support/models/server.ts";
import { ADMIN_KEY } from "../../support/worker.ts";

const models = await startModelServer();
const folder = await mkdtemp(`${tmpdir()}/toolpost-models-`);
const objects = { SESSIONS: "Session", DIRECTORY: "Directory" };
const config = {
  name: "under-test",
  main: `${root}test/e2e/fixtures/models.ts`,
  alias: aliases,
  compatibility_date: "2026-12-01",
  migrations: [{ tag: "v1", new_sqlite_classes: Object.values(objects) }],
  durable_objects: {
    bindings: Object.entries(objects).map(([name, class_name]) => ({ name, class_name })),
  },
  vars: { ...models.vars, ADMIN_KEY, IDLE_MS: "2000" },
};
await writeFile(`${folder}/wrangler.json`, JSON.stringify(config));
const worker = await unstable_startWorker({
  config: `${folder}/wrangler.json`,
  dev: { server: { port: 0 }, inspector: false, persist: false, watch: false, logLevel: "none" },
});

beforeEach(() => void models.reset());
afterAll(async () => {
  await worker.dispose();
  models.close();
  await rm(folder, { recursive: true });
});

async function post(path, body) {
  const response = await fetch(`${await worker.url}agents/api/v1/${path}`, {
    method: "POST",
    headers: { authorization: `Bearer ${ADMIN_KEY}` },
    body: JSON.stringify(body),
  });
  return response.json();
}

const eventually = (read) => expect.poll(read, { timeout: 20_000 });
const text = "This answer goes on for quite a while before it breaks.";

describe.each(["openai", "anthropic", "compatible"])("%s", (agent) => {
  test("a connection that is cut every time fails the run", async () => {
    models.script = () => ({ text, fault: "cut" });
    const run = await post("runs", { agent, input: "Hi" });
    expect(run.error.message).toContain("The connection failed");
    expect(models.requests).toHaveLength(3);
  });

  test("a silent stream is closed and tried again", async () => {
    models.queue = [{ text, fault: "hang" }];
    expect((await post("runs", { agent, input: "Hi" })).text).toBe("Done.");
    await eventually(() => models.requests[0].isClosed).toBe(true);
  });

  test("a request states its length, and a redirect or a retry gets all of it again", async () => {
    const input = "Grüße, 世界. ".repeat(5000);
    const path = { openai: "responses", anthropic: "v1/messages" }[agent] ?? "chat/completions";
    const headers = { location: `${models.url}/${agent}/${path}` };
    models.queue = [{ status: 500 }, { status: 308, headers }, { status: 308, headers }];
    expect((await post("runs", { agent, input })).text).toBe("Done.");
    const [first, ...others] = models.requests;
    expect(JSON.stringify(first.body)).toContain(input);
    expect(others.map(({ body }) => body)).toEqual(Array(3).fill(first.body));
    const length = Buffer.byteLength(JSON.stringify(first.body));
    expect(first.headers["content-length"]).toBe(`${length}`);
  });

  test("a server that refuses a large request before reading it is heard", async () => {
    models.turnAway = 403;
    const { error } = await post("runs", { agent, input: "word ".repeat(60_000) });
    expect(error.message).toContain("HTTP 403");
  });

  test("a cancel closes the connection", async () => {
    models.script = () => ({ text, fault: "hang" });
    const { sessionId, runId } = await post("runs", { agent, input: "Hi", mode: "background" });
    await eventually(() => models.requests.length).toBeGreaterThan(0);
    expect((await post(`sessions/${sessionId}/runs/${runId}/cancel`, {})).status).toBe("cancelled");
    await eventually(() => models.requests.every(({ isClosed }) => isClosed)).toBe(true);
  });
});

test("a server that hangs up before it answers names the variable to check", async () => {
  models.script = () => Promise.reject(new Error("Hung up."));
  const { error } = await post("runs", { agent: "ollama", input: "Hi" });
  expect(error.message).toMatch(/connection failed.*OLLAMA_BASE_URL/);
});

test("a slow stream that is never silent for long is left to finish", async () => {
  models.queue = [{ text, gapMs: 200 }];
  expect((await post("runs", { agent: "compatible", input: "Hi" })).text).toBe(text);
});
