import { runInDurableObject } from "cloudflare:test";
import { env as bindings } from "cloudflare:workers";
import { testWorker } from "toolpost/testing";
import { expect, test } from "vitest";
import { SHARDS } from "../../../src/objects/addresses.ts";
import { apiKeys, keyOf } from "../auth/fixtures.ts";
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

test("a page reads about as many rows as it shows, whatever other owners and tenants have waiting", async () => {
  const ask = { approval: true, run: () => 1 };
  const env = { API_KEYS: apiKeys({ ann: ["call:*"], bob: ["approve:s.rare*"], eve: ["audit"] }) };
  const worker = await testWorker(withTools({ rare: ask, rarer: ask }, { env }));
  const anns = [];
  for (const tool of ["rare", "rarer", "rare"]) {
    anns.push(
      (await worker.api(`tools/s.${tool}`, { n: anns.length }, { key: keyOf("ann") })).body.callId,
    );
  }
  await expect.poll(() => inboxOf(worker)).toHaveLength(3);

  const cursors = [];
  for (const shard of SHARDS) {
    await runInDurableObject(
      bindings.DIRECTORY.getByName(String(shard)),
      (_, { storage: { sql } }) => {
        for (let n = 0; n < 500; n++) {
          const id = `call_${"0".repeat(32)}_1_${String(n).padStart(12, "0")}`;
          sql.exec("INSERT INTO calls VALUES (?, 'pending', 1, 'other', 's.common', 2, '')", id);
          sql.exec(
            "INSERT INTO calls VALUES (?, 'pending', 0, 'far', 's.rare', 2, 'acme')",
            `${id}a`,
          );
        }
        const exec = sql.exec.bind(sql);
        sql.exec = (...query) => {
          const cursor = exec(...query);
          const rows = cursor.toArray();
          cursors.push(cursor.rowsRead);
          return Object.assign(rows, { one: () => rows[0], toArray: () => rows });
        };
      },
    );
  }
  async function page(key, limit) {
    cursors.length = 0;
    const { calls } = (await worker.api(`calls?limit=${limit}`, undefined, { key: keyOf(key) }))
      .body;
    expect(cursors.length).toBeGreaterThan(0);
    expect(cursors.reduce((sum, rows) => sum + rows)).toBeLessThan(100);
    return calls.map(({ callId }) => callId);
  }
  expect(await page("ann", 2)).toEqual(anns.slice(0, 2));
  expect(await page("bob", 5)).toEqual(anns);
  await page("eve", 1);
});
