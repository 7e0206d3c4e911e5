import { testWorker } from "toolpost/testing";
import { beforeAll, expect, test } from "vitest";
import { shop } from "../auth/fixtures.ts";

let worker;
beforeAll(async () => {
  worker = await testWorker(shop().definitions);
});

test.each([
  ["calls?tool=nope", '"tool" (it takes status, tenant, limit, cursor)'],
  ["calls?Status=pending", '"Status" (did you mean "status"?)'],
  ["calls?status=pending&status=unknown", '"status" is repeated'],
  ["sessions?owner=a&own%65r=b", '"owner" is repeated'],
  ["me?__proto__", '"__proto__" (it takes none)'],
  ["prompts?nmae=orders.greet", '"nmae"'],
  ["prompts?name=orders.greet&tone=warm&tone=warm", '"tone" is repeated'],
  ["complete?name=orders.greet&argument=tone&value=a&value=b&value=c", '"value" is repeated'],
  ["tools/orders.pay?Idempotency-Key=k", '"Idempotency-Key" (it takes none)', {}],
  ["sessions/s/runs?owner=ann", '"owner"', { agent: "clerk", input: "Hello" }],
])("%s is refused", async (path, message, body) => {
  const answer = await worker.api(path, body);
  expect(answer).toMatchObject({ status: 400, body: { error: { code: "invalid_request" } } });
  expect(answer.body.error.message).toContain(message);
});

test.each(["calls?", "calls?&status=&limit=1&", "prompts?name=orders.greet&tone=warm"])(
  "%s is taken",
  async (path) => expect((await worker.api(path)).status).toBe(200),
);
