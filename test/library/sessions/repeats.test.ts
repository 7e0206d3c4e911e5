import { testWorker } from "toolpost/testing";
import { describe, expect, test, vi } from "vitest";
import { crash, withTools } from "../support.ts";

describe("a repeat without a key gives back the unknown call", () => {
  test("that stood second in a batch", async () => {
    const run = vi.fn(crash).mockResolvedValueOnce("paid");
    const { api } = await testWorker(
      withTools({ pay: { effect: "write", run } }, { limits: { concurrency: 1 } }),
    );
    const batch = [1, 2].map((id) => ({ jsonrpc: "2.0", id, method: "s.pay", params: {} }));
    const lost = (await api("execute", batch)).body[1].error.data;
    expect(lost.status).toBe("unknown");
    expect((await api("tools/s.pay", {})).body.callId).toBe(lost.callId);
  });

  test("that was made with a key in the same session", async () => {
    const { api } = await testWorker(withTools({ pay: { effect: "write", run: crash } }));
    const pay = async (headers) =>
      (await api("tools/s.pay", {}, { headers: { "x-session-id": "s", ...headers } })).body;
    const lost = await pay({ "idempotency-key": "k" });
    expect((await pay()).callId).toBe(lost.callId);
  });
});
