// `kill -9` of a real `wrangler dev`. After each restart the test sends no request until the
// outside world has seen the Worker recover by itself.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { afterAll, beforeAll, expect, test } from "vitest";
import { root } from "../../support/aliases.ts";
import { startLedger } from "../../support/ledger-server.ts";
import { ADMIN_KEY, configFor } from "../../support/worker.ts";

const patiently = { timeout: 60_000, interval: 50 };
let folder;
let ledger;
let model;
let modelRequests = 0;
let wrangler;

/** Calls the tool, then hangs in the middle of its first answer, and finishes the second. */
function answerModel(_request, response) {
  const send = (delta, finish_reason) =>
    response.write(
      `data: ${JSON.stringify({ choices: [{ index: 0, delta, finish_reason }] })}\n\n`,
    );
  response.writeHead(200, { "content-type": "text/event-stream" });
  if (++modelRequests === 1) {
    send(
      {
        tool_calls: [
          { index: 0, id: "call_1", function: { name: "bank_pay", arguments: '{"id":"in-run"}' } },
        ],
      },
      "tool_calls",
    );
  } else {
    send({ content: "It is " });
    if (modelRequests === 2) return;
    send({ content: "paid." }, "stop");
  }
  response.end("data: [DONE]\n\n");
}

async function startWrangler() {
  const args = ["dev", "--port", "0", "--inspector-port", "0", "--ip", "127.0.0.1"];
  wrangler = spawn(
    process.execPath,
    [join(root, "node_modules/wrangler/bin/wrangler.js"), ...args],
    { cwd: folder, detached: true },
  );
  let output = "";
  wrangler.stdout.on("data", (chunk) => {
    output += stripVTControlCharacters(String(chunk));
  });
  wrangler.stderr.resume();
  await expect.poll(() => output, patiently).toMatch(/Ready on http/);
  return `${/Ready on (\S+)/.exec(output)[1]}/agents/api/v1`;
}

async function kill() {
  process.kill(-wrangler.pid, "SIGKILL");
  await once(wrangler, "close");
}

beforeAll(async () => {
  folder = await mkdtemp(join(tmpdir(), "toolpost-kill-"));
  ledger = await startLedger((name) => (name === "direct" ? new Promise(() => {}) : undefined));
  model = createServer(answerModel).listen(0, "127.0.0.1");
  await once(model, "listening");
  const vars = {
    LEDGER_URL: ledger.url,
    COMPATIBLE_BASE_URL: `http://127.0.0.1:${model.address().port}`,
  };
  await writeFile(
    join(folder, "wrangler.json"),
    JSON.stringify(configFor("test/e2e/fixtures/kill.ts", vars)),
  );
});

afterAll(async () => {
  if (wrangler.signalCode === null && wrangler.exitCode === null) await kill();
  ledger.close();
  model.closeAllConnections();
  model.close();
  await rm(folder, { recursive: true });
});

test("in the middle of a write and of a model's stream", async () => {
  const post = (base, path, body) =>
    fetch(`${base}/${path}`, {
      method: "POST",
      headers: { authorization: `Bearer ${ADMIN_KEY}` },
      body: JSON.stringify(body),
    });
  const get = async (base, path) =>
    (await fetch(`${base}/${path}`, { headers: { authorization: `Bearer ${ADMIN_KEY}` } })).json();

  let base = await startWrangler();
  post(base, "tools/bank.pay", { id: "direct" }).catch(() => {});
  await post(base, "sessions/s/runs", {
    agent: "teller",
    input: "Pay.",
    runId: "r",
    mode: "background",
  });
  await expect
    .poll(async () => (await get(base, "sessions/s/runs/r")).text, patiently)
    .toBe("It is ");
  await expect.poll(() => ledger.counts.get("direct"), patiently).toBe(1);
  await kill();

  base = await startWrangler();
  await expect.poll(() => ledger.counts.has("told unknown") && modelRequests, patiently).toBe(3);

  await expect
    .poll(() => get(base, "sessions/s/runs/r"), patiently)
    .toMatchObject({ status: "completed", text: "It is paid." });
  await expect.poll(() => get(base, "calls?status=unknown")).toHaveProperty("calls.0");
  const { calls } = await get(base, "calls?status=unknown");
  expect(calls).toMatchObject([{ input: { id: "direct" }, error: { code: "interrupted" } }]);
  const repeat = await post(base, "tools/bank.pay", { id: "direct" });
  expect([repeat.status, (await repeat.json()).callId]).toEqual([424, calls[0].callId]);
  expect([ledger.counts.get("direct"), ledger.counts.get("in-run")]).toEqual([1, 1]);
});
