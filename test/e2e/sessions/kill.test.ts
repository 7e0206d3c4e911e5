// `kill -9` of a real `wrangler dev`. After each restart the test sends no request until the
// outside world has seen the Worker recover by itself.
import { once } from "node:events";
import { createServer } from "node:http";
import { afterAll, beforeAll, expect, test } from "vitest";
import { startLedger } from "../../support/ledger-server.ts";
import { ADMIN_KEY } from "../../support/worker.ts";
import { patiently, wranglerDev } from "../../support/wrangler-dev.ts";

let ledger;
let model;
let modelRequests = 0;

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

beforeAll(async () => {
  ledger = await startLedger((name) => (name === "direct" ? new Promise(() => {}) : undefined));
  model = createServer(answerModel).listen(0, "127.0.0.1");
  await once(model, "listening");
});

afterAll(() => {
  ledger.close();
  model.closeAllConnections();
  model.close();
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

  const dev = await wranglerDev("test/e2e/fixtures/kill.ts", {
    LEDGER_URL: ledger.url,
    COMPATIBLE_BASE_URL: `http://127.0.0.1:${model.address().port}`,
  });
  const start = async () => `${await dev.start()}/agents/api/v1`;
  let base = await start();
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
  await dev.kill();

  base = await start();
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
