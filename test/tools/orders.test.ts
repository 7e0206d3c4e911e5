import { service } from "toolpost";
import { checkTool, scriptedModel, testWorker } from "toolpost/testing";
import { expect, test } from "vitest";
import { support } from "../../agents/support.ts";
import { orders } from "../../tools/orders.ts";

const refunded = async (worker, orderId) =>
  (await worker.api("tools/orders.get", { orderId })).body.output.refundedCents;

test("a small refund is made at once, and never past the order's total", async () => {
  const worker = await testWorker({ services: [orders] });
  const refund = (cents) => worker.api("tools/orders.refund", { orderId: "a-1001", cents });

  expect((await refund(4000)).body.status).toBe("ok");
  expect((await refund(300)).body.error.message).toContain("200 cents left");
  expect(await refunded(worker, "A-1001")).toBe(4000);
});

test("the agent's large refund waits for approval", async () => {
  const model = scriptedModel([
    [["orders.refund", { orderId: "A-1002", cents: 9000 }]],
    "Refunded.",
  ]);
  const worker = await testWorker({ services: [orders], agents: [support], model });

  const { body: run } = await worker.api("runs", { agent: "support", input: "Refund $90." });
  expect(run.status).toBe("waiting");
  expect(await refunded(worker, "A-1002")).toBe(0);

  await worker.api(`calls/${run.waitingOn[0]}/approve`, {});
  expect(await refunded(worker, "A-1002")).toBe(9000);
});

test("a crash at any step never repeats a refund", async () => {
  await checkTool({
    services: [orders],
    tool: "orders.refund",
    input: { orderId: "A-1001", cents: 100 },
    countEffects: async (worker) => (await refunded(worker, "A-1001")) / 100,
  });
});

test.each([
  ["after", "ok", 100],
  ["before", "error", 0],
])("reconcile settles a refund whose answer was lost %s it landed", async (when, status, cents) => {
  const { refund } = orders.tools;
  const run = async (input, ctx) => {
    if (when === "after") await refund.run(input, ctx);
    throw new Error("The connection dropped.");
  };
  const flaky = service("orders", { tools: { ...orders.tools, refund: { ...refund, run } } });
  const worker = await testWorker({ services: [flaky], limits: { reconcileDelayMs: 10 } });

  const { body } = await worker.api("tools/orders.refund", { orderId: "A-1001", cents: 100 });
  expect(body.status).toBe("unknown");
  const outcome = async () => (await worker.api(`calls/${body.callId}`)).body.status;
  await expect.poll(outcome, { timeout: 15_000 }).toBe(status);
  expect(await refunded(worker, "A-1001")).toBe(cents);
});
