import { runInDurableObject } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { testWorker } from "toolpost/testing";
import { expect, test } from "vitest";

test("an object that crashes while it imports a module does not hold up the next import", async () => {
  await testWorker({});
  const load = () => import("../../src/models/offline/demo.ts");
  const crashed = runInDurableObject(env.SESSIONS.getByName("any"), async (_, ctx) => {
    load();
    for (let tick = 0; tick < 4; tick++) await null;
    ctx.abort("Crashed.");
  });
  await expect(crashed).rejects.toThrow("Crashed.");
  expect((await load()).generate).toBeTypeOf("function");
});
