import { scriptedModel, testWorker } from "toolpost/testing";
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
