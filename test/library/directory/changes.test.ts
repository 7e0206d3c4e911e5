import { runInDurableObject } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { testWorker } from "toolpost/testing";
import { expect, onTestFinished, test } from "vitest";
import { createClient } from "../../../src/client/index.ts";
import { askDirectory } from "../../../src/directory/object.ts";
import { keyOf } from "../auth/fixtures.ts";
import { as, inShards, shop } from "./support.ts";

/** What the caller hears after its first event, which names every list. */
async function listen(worker, name) {
  const stop = new AbortController();
  onTestFinished(() => stop.abort());
  const client = createClient({ url: "http://localhost", key: keyOf(name), fetch: worker.fetch });
  const events = client.changes({ signal: stop.signal });
  expect((await events.next()).value.lists).toEqual(["calls", "history", "sessions"]);
  const heard = new Set();
  const hear = async () => {
    for await (const { lists } of events) for (const list of lists) heard.add(list);
  };
  hear().catch(() => {});
  return () => [...heard].sort();
}

test("each caller hears of changes to what it may list, and of no others", async () => {
  const worker = await testWorker(shop());
  const [ann, amy, boss, audra, bea] = await Promise.all(
    ["ann", "amy", "boss", "audra", "bea"].map((name) => listen(worker, name)),
  );
  await as(worker, "ann").call("refund", { cents: 1 }, "ticket");
  await expect.poll(ann).toEqual(["calls", "history", "sessions"]);
  await expect.poll(audra).toEqual(["calls", "history", "sessions"]);
  await expect.poll(boss).toEqual(["calls", "history"]);

  // Had either been told of Ann's call, that would have come before this.
  await as(worker, "amy").call("pay");
  await as(worker, "bob").call("pay");
  await expect.poll(amy).toEqual(["history"]);
  await expect.poll(bea).toEqual(["history"]);
});

test("a listener that has lost a shard connects again, and is told to read everything", async () => {
  const worker = await testWorker(shop());
  const ann = await listen(worker, "ann");
  await runInDurableObject(env.DIRECTORY.getByName("3"), (_, ctx) => {
    for (const socket of ctx.getWebSockets()) socket.close(1001);
  });
  await expect.poll(ann).toEqual(["calls", "history", "sessions"]);
});

test("the erasure of an owner's history is told", async () => {
  const audra = await listen(await testWorker(shop()), "audra");
  await askDirectory(env, "0", "eraseOwner", "jwt:acme/gone");
  await expect.poll(audra).toEqual(["history"]);
});

test("listening stores nothing and sets no alarm", async () => {
  const worker = await testWorker(shop());
  await as(worker, "audra").history();
  const costs = () =>
    inShards(async (storage) => [
      storage.sql.exec("SELECT total_changes() AS rows").one().rows,
      await storage.getAlarm(),
    ]);
  const before = await costs();
  await listen(worker, "audra");
  expect(await costs()).toEqual(before);
});
