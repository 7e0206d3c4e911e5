import { testWorker } from "toolpost/testing";
import { expect, test } from "vitest";
import { inboxOf, inSession, read, withTools } from "../support.ts";

test("one log that cannot be read does not take the whole inbox with it", async () => {
  const worker = await testWorker(withTools({ ask: { approval: true, run: () => 1 } }));
  for (const session of ["newer", "fine"]) {
    await worker.api("tools/s.ask", {}, { headers: { "x-session-id": session } });
  }
  await expect.poll(() => inboxOf(worker)).toHaveLength(2);
  await inSession("newer", ({ sql }) => {
    sql.exec("UPDATE keys SET value = 99 WHERE key = 'format'");
  });
  await worker.redeploy();
  expect(await read(worker, "calls")).toMatchObject({ calls: [{ sessionId: "fine" }] });
});
