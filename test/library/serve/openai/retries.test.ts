import { scriptedModel, testWorker } from "toolpost/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { apiKeys, keyOf } from "../../auth/fixtures.ts";
import { gateOfTest, withTools } from "../../support.ts";

describe.each([false, true])("with stream: %s, after a caller has left", (stream) => {
  /** The first request has paid, and was left before its answer. */
  async function abandon() {
    const gate = gateOfTest();
    const pay = vi.fn(() => gate.pass());
    const model = scriptedModel([[["s.pay"]], "Paid."]);
    const env = { API_KEYS: apiKeys({ ann: ["run:a"] }) };
    const worker = await testWorker(
      withTools({ pay: { effect: "write", run: pay } }, { model, env }),
    );
    async function chat({ content = "Pay.", key = worker.key, headers, signal } = {}) {
      const response = await worker.fetch("/agents/api/v1/chat/completions", {
        method: "POST",
        headers: { authorization: `Bearer ${key}`, ...headers },
        body: JSON.stringify({ model: "a", messages: [{ role: "user", content }], stream }),
        signal,
      });
      return response.text();
    }
    const connection = new AbortController();
    const first = chat({ signal: connection.signal });
    await gate.reached();
    connection.abort();
    gate.open();
    await first;
    return { chat, pay };
  }

  test.each([{}, { "x-stainless-retry-count": "1" }])(
    "its retry with %j gets the answer, and the next is new",
    async (headers) => {
      const { chat, pay } = await abandon();
      const connection = new AbortController();
      expect(await chat({ headers, signal: connection.signal })).toContain("Paid.");
      connection.abort();
      expect(pay).toHaveBeenCalledOnce();
      await chat();
      expect(pay).toHaveBeenCalledTimes(2);
    },
  );

  test("other messages, another caller and a much later request are new", async () => {
    const { chat, pay } = await abandon();
    await chat({ content: "Pay again." });
    await chat({ key: keyOf("ann") });
    vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 601_000 });
    onTestFinished(() => void vi.useRealTimers());
    await chat();
    expect(pay).toHaveBeenCalledTimes(4);
  });
});
