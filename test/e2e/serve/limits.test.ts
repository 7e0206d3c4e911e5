// The limits that depend on a real connection or a real binding.
import { afterAll, beforeAll, expect, test } from "vitest";
import { ADMIN_KEY, startWorker } from "../../support/worker.ts";

const limiter = (name, namespace_id) => ({ name, namespace_id, simple: { limit: 10, period: 60 } });
let worker;

beforeAll(async () => {
  const ratelimits = [limiter("RATE_LIMIT", "1"), limiter("SIGN_IN_LIMIT", "2")];
  worker = await startWorker("test/e2e/fixtures/auth.ts", { config: { ratelimits } });
});
afterAll(() => worker?.close());

/** A window may end on the way, so the count up to the refusal is not fixed. */
async function untilRefused(headers) {
  for (let count = 0; count < 50; count++) {
    const answer = await worker.api("me", undefined, { headers });
    if (answer.status === 429) return answer;
  }
}

test("a chunked body with no length passes at the limit, and is refused past it", async () => {
  const send = async (bytes) => {
    const response = await fetch(`${worker.url}/agents/api/v1/tools/orders.whoami`, {
      method: "POST",
      headers: { authorization: `Bearer ${ADMIN_KEY}` },
      body: new Blob(["{}".padEnd(bytes)]).stream(),
      duplex: "half",
    });
    await response.text();
    return response.status;
  };
  expect(await send(4 * 1024 * 1024)).toBe(200);
  expect(await send(4 * 1024 * 1024 + 1)).toBe(413);
});

test("the bindings stop wrong keys without stopping the right one, and then that one too", async () => {
  const guess = await untilRefused({ authorization: "Bearer wrong" });
  expect(guess.body.error.message).toContain("failed sign-ins");
  expect((await worker.api("me")).status).toBe(200);
  expect((await untilRefused()).headers.get("retry-after")).toBe("10");
});
