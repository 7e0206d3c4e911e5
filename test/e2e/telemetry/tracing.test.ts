import { expect, onTestFinished, test } from "vitest";
import { LOCK_VERSION } from "../../../src/upstream/lock.ts";
import { lockTool } from "../../../src/upstream/mcp/lock.ts";
import { startModelServer } from "../../support/models/server.ts";
import { startWorker } from "../../support/worker.ts";
import { say, startUpstream, TOKEN } from "../fixtures/remote/upstream.ts";

const TRACE = "4bf92f3577b34da6a3ce929d0e0e4736";
const PATIENT = { timeout: 60_000 };

test("a trace reaches the model's server and an upstream MCP server, across a restart", async () => {
  const lend = { name: "lend", inputSchema: { type: "object" }, run: () => say("PRIVATE output") };
  const upstream = await startUpstream("modern", [lend]);
  onTestFinished(() => upstream.stop());
  const models = await startModelServer();
  onTestFinished(() => models.close());
  models.queue.push({ calls: [{ name: "library_lend", input: { book: "PRIVATE input" } }] });
  const LOCK = JSON.stringify({
    lockVersion: LOCK_VERSION,
    url: upstream.url,
    headers: { Authorization: "Bearer {{TOKEN}}" },
    server: upstream.info,
    tools: { lend: lockTool(lend) },
    prompts: {},
  });
  const vars = { ...models.vars, LOCK, TOKEN };
  const worker = await startWorker("test/e2e/fixtures/auth.ts", { vars });
  onTestFinished(() => worker.close());

  const headers = { traceparent: `00-${TRACE}-00f067aa0ba902b7-01` };
  const request = { agent: "clerk", input: "PRIVATE question", runId: "r" };
  const run = await worker.api("sessions/s/runs", request, { headers });
  expect(run.headers.get("traceparent")).toContain(TRACE);
  await worker.redeploy({ vars: { DEPLOY: "2" } });
  await worker.api(`calls/${run.body.waitingOn[0]}/approve`, {});
  const status = async () => (await worker.api("sessions/s/runs/r")).body.status;
  await expect.poll(status, PATIENT).toBe("completed");

  const { spans } = (await worker.api("sessions/s/runs/r/trace")).body;
  const sentBy = (wanted) =>
    spans.filter(({ kind }) => kind === wanted).map(({ spanId }) => `00-${TRACE}-${spanId}-01`);
  expect(models.requests.map(({ headers }) => headers.traceparent)).toEqual(sentBy("model"));
  expect(upstream.calls.map(({ meta }) => meta.traceparent)).toEqual(sentBy("tool"));
  expect(spans).toHaveLength(4);

  const log = () =>
    worker.harness
      .getLogs()
      .map(({ message }) => message)
      .join("\n");
  await expect.poll(log, PATIENT).toMatch(new RegExp(`"event":"run".*${TRACE}.*"completed"`));
  expect(log()).not.toMatch(new RegExp(`PRIVATE|${TOKEN}`));
});
