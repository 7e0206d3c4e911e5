import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { TasksClientExtension } from "@modelcontextprotocol/client/ext/tasks";
import { createClient } from "toolpost/client";
import { expect, onTestFinished, test } from "vitest";
import { startLedger } from "../../support/ledger-server.ts";
import { ADMIN_KEY } from "../../support/worker.ts";
import { patiently, wranglerDev } from "../../support/wrangler-dev.ts";

test("a task that waits for an approval, a webhook and its user survives kill -9 and a deploy", async () => {
  const ledger = await startLedger();
  onTestFinished(ledger.close);
  const dev = await wranglerDev("test/e2e/fixtures/waits.ts", { LEDGER_URL: ledger.url });
  let url = await dev.start({ RELEASE: "1" });
  /** The Worker has another port after each start. */
  const reach = (address, init) => {
    const { pathname, search } = new URL(address);
    return fetch(url + pathname + search, init);
  };
  const approver = () => createClient({ url, key: ADMIN_KEY });

  const tasks = new TasksClientExtension();
  const host = new Client(
    { name: "host", version: "1" },
    {
      versionNegotiation: { mode: "auto" },
      capabilities: { elicitation: {} },
      extensions: [tasks],
    },
  );
  const requestInit = { headers: { authorization: `Bearer ${ADMIN_KEY}` } };
  await host.connect(
    new StreamableHTTPClientTransport(new URL("/mcp", url), { fetch: reach, requestInit }),
  );
  onTestFinished(() => host.close());

  const { task } = await tasks.callTool({ name: "desk_lead", arguments: { input: "Go." } });
  const asked = async () => Object.entries((await tasks.get(task.taskId)).inputRequests ?? {});
  const waiting = async (status) => (await approver().inbox({ status })).calls;
  await expect.poll(() => waiting("pending"), patiently).toMatchObject([{ tool: "shop.refund" }]);
  await expect
    .poll(() => waiting("deferred"), patiently)
    .toContainEqual(expect.objectContaining({ tool: "shop.render" }));
  await expect
    .poll(asked, patiently)
    .toMatchObject([[expect.anything(), { params: { message: "Which colour?" } }]]);
  const [[question]] = await asked();

  await dev.kill();
  url = await dev.start({ RELEASE: "2" });

  expect((await asked()).map(([key]) => key)).toEqual([question]);
  await tasks.update(task.taskId, {
    [question]: { action: "accept", content: { answer: "blue" } },
  });
  const [render] = ledger.counts.keys();
  for (const _twice of [1, 2]) {
    const delivered = await reach(render.slice("render ".length), {
      method: "POST",
      body: '"video.mp4"',
    });
    expect(delivered.ok).toBe(true);
  }
  expect((await tasks.get(task.taskId)).status).toBe("working");
  await approver().approve((await waiting("pending"))[0].callId);

  const { result } = await tasks.waitFor(task.taskId, { pollIntervalMs: 50 });
  expect(result.content).toEqual([
    { type: "text", text: "refunded by release 2; video.mp4; blue" },
  ]);
  expect([...ledger.counts]).toEqual([
    [render, 1],
    ["refund", 1],
  ]);
});
