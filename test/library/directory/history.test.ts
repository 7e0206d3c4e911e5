import { env } from "cloudflare:workers";
import { forEachCrash, testWorker } from "toolpost/testing";
import { expect, onTestFinished, test, vi } from "vitest";
import { paginate } from "../../../src/client/index.ts";
import { askDirectory, DirectoryObject } from "../../../src/directory/object.ts";
import { ownerLog, SHARDS } from "../../../src/objects/addresses.ts";
import { apiKeys } from "../auth/fixtures.ts";
import { inLog } from "../support.ts";
import { as, clock, dumpDirectory, inShards, listed, PEOPLE, shop } from "./support.ts";

const idsOf = (entries) => entries.map(({ callId }) => callId).sort();

test("history has every change and every call that waited, with who, when and the decision", async () => {
  const beforeToolCall = ({ input }) => (input.card ? { block: "No cards." } : undefined);
  const worker = await testWorker(shop({ hooks: { beforeToolCall } }));
  const [ann, boss, audra] = ["ann", "boss", "audra"].map((name) => as(worker, name));
  await ann.call("look", {}, "reads");
  await ann.call("pay", { note: "é".repeat(1000) });
  await ann.call("pay", { card: "4242" });
  await ann.call("decline");
  await ann.call("lose");
  await ann.call("lose");
  const { callId } = await ann.call("refund", { cents: 900 });
  await ann.call("refund", { cents: 900 });
  await boss.send(`calls/${callId}/approve`, { input: { cents: 500 } });
  const run = await ann.run("chat");

  await listed(audra, 3, "status=OK");
  const entries = await listed(audra, 6);
  const times = entries.map(({ createdAt }) => createdAt);
  expect(times).toEqual(times.toSorted().reverse());
  const find = (wanted) => entries.find((entry) => JSON.stringify(entry).includes(wanted));
  const decision = { action: "approve", by: "boss", at: expect.any(String), edited: true };
  expect(find(callId)).toEqual({
    callId,
    tool: "s.refund",
    status: "ok",
    owner: "ann",
    tenant: "acme",
    traceId: expect.any(String),
    createdAt: expect.any(String),
    endedAt: expect.any(String),
    durationMs: expect.any(Number),
    input: '{"cents":500}',
    decision,
    decisions: [decision],
  });
  expect(find(run.runId)).toMatchObject({ tool: "s.pay", agent: "a", sessionId: "chat" });
  expect(find("é").input).toHaveLength(500);
  expect(find("s.lose").status).toBe("unknown");
  expect(find("s.decline").error).toEqual({ code: "tool_error" });
  expect(find("blocked")).not.toHaveProperty("input");
  expect(await dumpDirectory()).not.toMatch(/"card|Zed/);

  expect(idsOf(await audra.history("decidedBy=boss"))).toEqual([callId]);
  expect(idsOf(await audra.history("tool=s_refund&owner=ann&status="))).toEqual([callId]);
  expect(await audra.history("tool=s.p*")).toHaveLength(3);
  expect(await audra.history("owner=amy")).toEqual([]);
});

test("an entry is as visible as its call, and a key takes its entries to its new tenant", async () => {
  const worker = await testWorker(shop());
  for (const name of ["ann", "amy", "bob", "nina"]) {
    await as(worker, name).call("pay", {}, "s");
    await as(worker, name).call("refund");
  }
  const admin = as(worker);
  await listed(admin, 8);
  const seen = async (name, query) =>
    (await as(worker, name).history(query)).map(({ owner, tool }) => `${owner} ${tool}`).sort();
  const both = (...names) => names.flatMap((name) => [`${name} s.pay`, `${name} s.refund`]);
  expect(await seen("ann")).toEqual(both("ann"));
  expect(await seen("boss")).toEqual(["amy s.refund", "ann s.refund"]);
  expect(await seen("audra")).toEqual(both("amy", "ann"));
  expect(await seen("bea")).toEqual(both("bob"));
  expect(await seen("bea", "owner=ann")).toEqual([]);
  expect(await seen(undefined, "tenant=bolt")).toEqual(both("bob"));
  expect(await seen(undefined, "tenant=")).toEqual(both("nina"));
  expect((await as(worker, "bea").api("history?tenant=acme")).status).toBe(403);

  const moved = { nina: PEOPLE.bob, amy: PEOPLE.bob };
  await worker.redeploy({ env: { API_KEYS: apiKeys({ ...PEOPLE, ...moved }) } });
  const bea = as(worker, "bea");
  expect(await seen("audra")).toEqual(both("ann"));
  expect(await seen("bea")).toEqual(both("amy", "bob", "nina"));
  expect((await bea.send("sessions")).sessions).toHaveLength(3);
  const { calls } = await bea.send("calls");
  expect(calls).toHaveLength(3);
  for (const { callId } of calls) await bea.send(`calls/${callId}/reject`, {});
  await listed(bea, 3, "status=error");
  expect(await admin.history()).toHaveLength(8);
});

test("since and until take days and times, and a bad filter is named", async () => {
  const goTo = clock();
  const worker = await testWorker(shop());
  const admin = as(worker);
  for (const time of ["2091-03-01T10:00Z", "2091-03-02T10:00Z", "2091-03-03T10:00Z"]) {
    goTo(time);
    await admin.call("pay");
  }
  await listed(admin, 3);
  const days = async (query) => (await admin.history(query)).map(({ createdAt }) => createdAt[9]);
  expect(await days("since=2091-03-02")).toEqual(["3", "2"]);
  expect(await days("since=2091-03-02&until=2091-03-02")).toEqual(["2"]);
  expect(await days("until=2091-03-02T11:00:00+02:00")).toEqual(["1"]);
  expect(await days("since=2091-03-02 11:00")).toEqual(["3"]);
  const { calls } = await worker.client.history({ until: new Date("2091-03-02") });
  expect(calls).toHaveLength(1);

  for (const [path, named] of [
    ["history?since=yesterday", "since must be a day or a time"],
    ["history?until=2091-02-30", "until must be a day or a time"],
    ["history?since=2091-03-01T25:00", "since must be"],
    ["history?since=2091-03-03&until=2091-03-02", "since must be before the end of until"],
    ["history?tool=*.pay", "tool must be one name"],
    ["history?tool=s.pay,s.refund", "tool must be one name"],
    ["history?decidedBy=jwt:a%40b.example/7", "decidedBy has a %"],
    ["usage?by=day&owner=jwt:acme/a%2Fb", "owner has a %"],
    ["history?status=done", "status must be one of: running, ok, error"],
    ["history?decided_by=boss", 'did you mean "decidedBy"'],
    ["history?cursor=x", "cursor must be"],
    ["usage?by=week", "by must be one of: owner, tenant"],
    ["usage?until=1/2/2091", "until must be"],
    ["sessions?status=ok", "status must be one of:"],
    ["sessions?since=0", "since must be"],
  ]) {
    const { status, body } = await admin.api(path);
    expect([status, body.error.message]).toEqual([400, expect.stringContaining(named)]);
  }
});

test("a page reads a bounded number of rows, none of them another tenant's, and misses nothing", async () => {
  const worker = await testWorker(shop());
  await as(worker).history();
  const cursors = [];
  await inShards(({ sql }, shard) => {
    // The shards are uneven, so that they stop at different times.
    for (const [tenant, count] of [
      ["acme", shard < 2 ? 2500 / (shard + 1) : 20],
      ["bolt", 300],
    ]) {
      sql.exec(
        `WITH RECURSIVE n (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM n WHERE n < ?3)
         INSERT INTO history SELECT ?1, n * (?2 + 1), ?1 || ?2 || '-' || n, 'x', iif(n % 400, 's.pay', 's.rare'), 'ok', 1, 0, '{}' FROM n`,
        ...[tenant, shard, count],
      );
    }
    const exec = sql.exec.bind(sql);
    sql.exec = (...query) => cursors[cursors.push(exec(...query)) - 1];
  });
  async function rowsRead(name, query) {
    cursors.length = 0;
    const page = await as(worker, name).send(`history?${query}`);
    return [page, cursors.reduce((sum, cursor) => sum + cursor.rowsRead, 0)];
  }
  expect((await rowsRead("bea", "limit=10"))[1]).toBeLessThan(8 * 20);
  expect((await rowsRead(undefined, "limit=10"))[1]).toBeLessThan(8 * 100);
  const [short, read] = await rowsRead("audra", "tool=s.rare");
  expect(read).toBeLessThan(2500);
  expect(short.nextCursor).toBeDefined();

  const all = async (query) =>
    idsOf(
      await Array.fromAsync(
        paginate("calls", (page) => worker.client.history({ ...page, ...query })),
      ),
    );
  expect(await all({ tool: "s.rare", limit: 2 })).toHaveLength(6 + 3);
  const ids = await all({ limit: 500 });
  expect([ids.length, new Set(ids).size]).toEqual(Array(2).fill(3750 + 120 + 2400));
});

test("an owner's delete erases inputs, but for those that someone else decided on", async () => {
  const worker = await testWorker(shop());
  const [ann, boss, audra] = ["ann", "boss", "audra"].map((name) => as(worker, name));
  await ann.call("pay", { note: "private" }, "s");
  const { callId } = await ann.call("refund", { note: "approved" }, "s");
  await boss.send(`calls/${callId}/approve`, {});
  await ann.run("s", "A private question.");
  await ann.send("sessions/s/reset", {});
  await listed(audra, 3, "status=ok");
  expect((await audra.history()).every(({ input }) => input)).toBe(true);

  expect((await ann.api("sessions/s", undefined, { method: "DELETE" })).status).toBe(204);
  const entries = await audra.history();
  expect(entries.map(({ input }) => input).sort()).toEqual([
    '{"note":"approved"}',
    undefined,
    undefined,
  ]);
  expect(await dumpDirectory()).not.toContain("private");
  expect((await audra.usage("by=owner")).ann).toMatchObject({ runs: 1, outputTokens: 20 });
});

test("a delete leaves the record even if the directory had not yet heard of it", async () => {
  const worker = await testWorker(shop({ limits: { retryDelayMs: 600_000 } }));
  const { invoke } = DirectoryObject.prototype;
  const spy = vi.spyOn(DirectoryObject.prototype, "invoke").mockImplementation(function (...asked) {
    return asked[1] === "update"
      ? { refusal: { code: "deploying", message: "" } }
      : invoke.apply(this, asked);
  });
  onTestFinished(() => spy.mockRestore());
  const admin = as(worker);
  await admin.run("s");
  expect(await admin.history()).toEqual([]);
  await worker.client.session("s").delete();
  expect(await admin.history()).toMatchObject([{ tool: "s.pay", status: "ok" }]);
  expect((await admin.usage("by=owner")).admin.inputTokens).toBe(200);
});

test("retention erases entries, those of sessions deleted before it was set too, and keeps the totals", async () => {
  const worker = await testWorker(shop());
  const [ann, audra] = [as(worker, "ann"), as(worker, "audra")];
  await ann.call("pay");
  await ann.call("decline");
  for (const session of ["kept", "deleted"]) await ann.run(session);
  await ann.api("sessions/deleted", undefined, { method: "DELETE" });
  const { callId } = await ann.call("refund");
  await listed(audra, 5);
  const usage = () =>
    Promise.all(["owner", "agent", "model", "tool"].map((by) => audra.usage(`by=${by}`)));
  await expect.poll(async () => (await usage())[0].ann?.outputTokens).toBe(40);
  const before = await usage();

  await worker.redeploy({ retention: { days: 0.1 / 86_400 } });
  expect(idsOf(await listed(audra, 1))).toEqual([callId]);
  await ann.run("later");
  await ann.api("sessions/later", undefined, { method: "DELETE" });
  const kept = ({ sql }) =>
    sql.exec("SELECT 1 FROM usage WHERE id != 'total' UNION ALL SELECT 1 FROM deleted").toArray();
  await expect.poll(async () => (await inShards(kept)).flat()).toEqual([]);
  const after = await usage();
  expect(after[0].ann).toMatchObject({ runs: 3, inputTokens: 600, outputTokens: 60 });
  expect(after[2]["test/model"].runs).toBe(3);
  expect(after[3]["s.decline"]).toEqual(before[3]["s.decline"]);
  expect(after[3]["s.pay"].calls).toBe(4);
});

test("an erased owner leaves no entry, and what it spent stays in its tenant's total", async () => {
  const worker = await testWorker(shop());
  const [ann, audra] = [as(worker, "ann"), as(worker, "audra")];
  await Promise.all([ann.run("s"), as(worker, "amy").run()]);
  await ann.api("sessions/s", undefined, { method: "DELETE" });
  await expect.poll(async () => (await audra.usage("by=tenant")).acme?.outputTokens).toBe(40);
  for (const shard of SHARDS)
    expect(await askDirectory(env, shard, "eraseOwner", "ann")).toBe(true);
  expect(await dumpDirectory()).not.toContain("ann");
  expect(await audra.history()).toMatchObject([{ owner: "amy" }]);
  expect(Object.keys(await audra.usage("by=owner"))).toEqual(["(erased)", "amy"]);
  expect((await audra.usage("by=tenant")).acme).toMatchObject({ runs: 2, outputTokens: 40 });
});

test("after a crash at any write, each call is listed once and each stored token is counted once", async () => {
  let events = new Map();
  const options = shop({
    hooks: { onEvent: (event) => events.set(event.id, event.type) },
    budgets: { owner: { tokens: 1000, per: "month" } },
  });
  const crashes = await forEachCrash(options, async (worker) => {
    events = new Map();
    const admin = as(worker);
    const run = () => admin.send("sessions/s/runs", { agent: "a", input: "Go.", runId: "r" });
    const rested = async () => {
      const { status, waitingOn } = await run();
      if (status === "waiting") await admin.send(`calls/${waitingOn[0]}/resolve`, { status: "ok" });
      return status;
    };
    await expect.poll(rested).toBe("completed");
    await expect
      .poll(() => admin.usage("by=agent"))
      .toMatchObject({ a: { runs: 1, inputTokens: 200 } });
    await expect.poll(() => admin.history()).toMatchObject([{ tool: "s.pay", status: "ok" }]);
    expect(await admin.usage("by=tool")).toMatchObject({
      "s.pay": { calls: 1 },
      "s.look": { calls: 1 },
    });
    await expect
      .poll(() => [...events.values()].filter((type) => type.endsWith("ended")))
      .toEqual(["call.ended", "call.ended", "run.ended"]);
    const counted = () =>
      inLog(ownerLog("admin"), ({ kv }) => Object.values(kv.get("budget").days));
    await expect.poll(counted).toEqual([{ tokens: 220, usd: 0 }]);
  });
  expect(crashes).toBeGreaterThan(20);
});
