import { agent, createWorker, ModelError } from "toolpost";
import { scriptedModel, testWorker } from "toolpost/testing";
import { expect, test } from "vitest";
import { paginate } from "../../../src/client/index.ts";
import { ownerLog, tenantLog } from "../../../src/objects/addresses.ts";
import { dayOf } from "../../../src/util/time.ts";
import { gateOfTest, inLog, never } from "../support.ts";
import { as, clerk, clock, inShards, shop, USED } from "./support.ts";

const prices = { "test/model": { input: 10, cachedInput: 1, output: 100 } };

/** Of one answer of `USED`. */
const USD = (60 * 10 + 40 * 1 + 10 * 100) / 1e6;

const outputOf = (person, key) =>
  expect.poll(async () => (await person.usage("by=tenant"))[key]?.outputTokens);

test("usage adds up by each grouping, within the caller's reach", async () => {
  const worker = await testWorker(shop({ prices }));
  const [ann, audra, admin] = [as(worker, "ann"), as(worker, "audra"), as(worker)];
  for (const name of ["ann", "ann", "amy", "bob", "nina"]) await as(worker, name).run("s");
  await ann.call("decline");
  await ann.call("look", {}, "s");
  await ann.call("look");
  const of = (runs) => ({
    runs,
    inputTokens: 200 * runs,
    cachedTokens: 80 * runs,
    outputTokens: 20 * runs,
    usd: expect.closeTo(2 * USD * runs, 9),
  });
  await expect
    .poll(() => admin.usage("by=tenant"))
    .toMatchObject({ acme: of(3), bolt: of(1), "": of(1) });
  expect((await audra.send("usage?by=Owner")).rows).toEqual([
    { key: "amy", ...of(1) },
    { key: "ann", ...of(2) },
  ]);
  expect(await audra.usage("by=agent")).toEqual({ a: { key: "a", ...of(3) } });
  expect(await audra.usage("by=model")).toMatchObject({ "test/model": of(3) });
  await expect
    .poll(() => audra.usage("by=tool"))
    .toMatchObject({
      "s.decline": { calls: 1, errors: 1 },
      "s.look": { calls: 4, errors: 0, latencyMs: expect.any(Number) },
      "s.pay": { calls: 3, errors: 0 },
    });
  expect(Object.keys(await ann.usage("by=owner"))).toEqual(["ann"]);
  expect((await ann.usage("by=tool"))["s.pay"].calls).toBe(2);
  expect((await ann.api("usage?owner=amy")).status).toBe(403);
  expect(await audra.usage("by=owner&owner=bob")).toEqual({});
  expect((await worker.client.usage({ by: "owner", tenant: "bolt" })).rows).toMatchObject([
    { key: "bob" },
  ]);
  expect((await worker.client.usage({ by: "tenant", owner: "amy" })).rows).toMatchObject([of(1)]);
});

test("usage is narrowed to an agent or a model", async () => {
  const answer = () => ({ text: "Done.", usage: USED });
  const worker = await testWorker({
    ...shop({ model: undefined }),
    providers: { test: scriptedModel(answer) },
    agents: Object.entries({ a: "test/one", b: "test/one", c: "test/two" }).map(([name, model]) =>
      agent(name, { instructions: "Help.", model }),
    ),
  });
  const admin = as(worker);
  for (const name of "abcc") await worker.client.session().run({ agent: name, input: "Hello" });
  await outputOf(admin, "").toBe(40);
  const rows = async (query) => (await worker.client.usage(query)).rows;
  const of = (key, runs) => ({ key, runs, outputTokens: 10 * runs });
  expect(await rows({ by: "owner", agent: "c" })).toMatchObject([of("admin", 2)]);
  expect(await rows({ by: "agent", model: "Test/one" })).toMatchObject([of("a", 1), of("b", 1)]);
  expect(await rows({ by: "model", agent: "a" })).toMatchObject([of("test/one", 1)]);
  expect(await rows({ agent: "a", model: "test/two" })).toEqual([]);
  expect((await admin.api("usage?by=tool&agent=a")).status).toBe(400);
});

test("tokens count on the day that they were used, at the price of that day", async () => {
  const goTo = clock();
  const model = scriptedModel([
    { text: "", usage: USED, calls: [{ name: "s_refund", input: {} }] },
    { text: "Done.", usage: USED },
  ]);
  const worker = await testWorker(shop({ model }));
  const admin = as(worker);
  goTo("2091-03-01T10:00Z");
  const { waitingOn } = await admin.run();
  await expect
    .poll(() => admin.usage("by=day"))
    .toMatchObject({ "2091-03-01": { usd: 0, unpricedTokens: 110 } });

  await worker.redeploy({ prices });
  goTo("2091-03-03T10:00Z");
  await admin.send(`calls/${waitingOn[0]}/approve`, {});
  await outputOf(admin, "").toBe(20);
  await worker.redeploy({ prices: { "test/model": { input: 0, output: 1000 } } });
  expect((await admin.send("usage")).rows).toEqual([
    { key: "2091-03-01", runs: 1, ...USED, usd: 0.01 },
    { key: "2091-03-03", runs: 0, ...USED, usd: USD },
  ]);
  expect(Object.keys(await admin.usage("until=2091-03-01"))).toEqual(["2091-03-01"]);
  expect(Object.keys(await admin.usage("since=2091-03-01T11:00Z&owner=admin&tenant="))).toEqual([
    "2091-03-03",
  ]);
});

test("failed attempts, summaries and cancelled requests are counted", async () => {
  const gate = gateOfTest();
  const asked = { turn: 0, summary: 0 };
  async function play({ purpose, onUsage, messages }) {
    onUsage({ inputTokens: 1, outputTokens: 1 });
    if (++asked[purpose] === 1) throw new ModelError("transient", "Busy.");
    if (messages.at(-1).content === "Hang.") await gate.pass().then(never);
    return "Noted.";
  }
  const model = scriptedModel(play, { contextTokens: 2000, outputTokens: 100 });
  const worker = await testWorker(shop({ model }));
  const admin = as(worker);
  for (let run = 0; run < 4; run++) await admin.run("s", "word ".repeat(500));
  const { runId } = await worker.client.session("s").start({ agent: "a", input: "Hang." });
  await gate.reached();
  await worker.client.session("s").cancel(runId);
  expect(asked.summary).toBeGreaterThan(1);
  await outputOf(admin, "").toBe(asked.turn + asked.summary);
});

test("an answer has 10,000 rows at most, and says where it goes on", async () => {
  const worker = await testWorker(shop());
  await as(worker).history();
  await inShards(({ sql }, shard) =>
    sql
      .exec(
        `WITH RECURSIVE n (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM n WHERE n < ?)
       INSERT INTO usage SELECT '', 0, 'u' || n, 'r', 0, 0, '[{"runs":1}]' FROM n`,
        [25_000, 9][shard] ?? 1,
      )
      .toArray(),
  );
  expect((await worker.client.usage({ by: "owner" })).rows).toHaveLength(10_000);
  const rows = await Array.fromAsync(
    paginate("rows", (page) => worker.client.usage({ by: "owner", ...page })),
  );
  expect([rows.length, rows.reduce((sum, { runs }) => sum + runs, 0)]).toEqual([25_000, 25_015]);
});

test("a shard adds up 250,000 rows at most, and a shorter time gets an answer", async () => {
  const worker = await testWorker(shop());
  await as(worker).history();
  await inShards(({ sql }, shard) =>
    sql
      .exec(
        `WITH RECURSIVE n (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM n WHERE n < ?)
       INSERT INTO history SELECT '', n, '', 'u', 't', 'ok', 1, 0, '' FROM n`,
        shard === 0 ? 250_000 : 0,
      )
      .toArray(),
  );
  await expect(worker.client.usage({ by: "tool" })).rejects.toThrow("Narrow since, until");
  const { rows } = await worker.client.usage({ by: "tool", until: new Date(10) });
  expect(rows).toMatchObject([{ key: "t", calls: 10 + 7 }]);
});

test("past a budget, a run fails before its next request and a new one is refused until it renews", async () => {
  const goTo = clock();
  const model = clerk();
  const worker = await testWorker(shop({ model, budgets: { owner: { tokens: 300, per: "day" } } }));
  const ann = as(worker, "ann");
  goTo("2091-03-01T10:00Z");
  const first = { agent: "a", input: "Go.", runId: "first" };
  expect((await ann.send("runs", first)).status).toBe("completed");
  const message =
    "The owner's budget of 300 tokens a day is spent. It renews at 2091-03-02T00:00:00.000Z.";
  expect(await ann.run()).toMatchObject({
    status: "failed",
    error: { code: "budget_exceeded", message },
  });
  expect(model.requests).toHaveLength(3);

  for (const mode of ["wait", "stream", "background"]) {
    const { status, headers, body } = await ann.api("runs", { agent: "a", input: "Go.", mode });
    expect([status, body.error]).toMatchObject([
      429,
      { code: "budget_exceeded", message, renewsAt: "2091-03-02T00:00:00.000Z" },
    ]);
    expect(Number(headers.get("retry-after"))).toBeCloseTo(14 * 3600, -3);
  }
  const chat = await ann.api("chat/completions", {
    model: "a",
    messages: [{ role: "user", content: "Go." }],
  });
  expect([chat.status, chat.headers.get("x-should-retry")]).toEqual([429, "false"]);
  expect((await ann.send("runs", first)).status).toBe("completed");
  expect((await ann.call("pay")).status).toBe("ok");
  expect((await as(worker, "amy").run()).status).toBe("completed");
  goTo("2091-03-02T00:00Z");
  expect((await ann.run()).status).toBe("completed");
});

test("a tenant's budget in dollars is shared, counts what was spent before it was set, and renews each month", async () => {
  const goTo = clock();
  const worker = await testWorker(shop({ prices }));
  const [ann, amy, bob] = ["ann", "amy", "bob"].map((name) => as(worker, name));
  goTo("2091-02-28T10:00Z");
  await ann.run();
  goTo("2091-03-01T10:00Z");
  await Promise.all([ann.run(), bob.run()]);
  await outputOf(as(worker), "acme").toBe(40);
  expect(await inLog(tenantLog("acme"), ({ kv }) => [...kv.list()])).toEqual([]);

  const tenant = async (caller) =>
    caller.tenant === "acme" ? { usd: 4 * USD, per: "month" } : undefined;
  await worker.redeploy({ budgets: { tenant } });
  goTo("2091-03-20T10:00Z");
  expect((await amy.run()).status).toBe("completed");
  expect((await ann.run()).error).toMatchObject({
    code: "budget_exceeded",
    renewsAt: "2091-04-01T00:00:00.000Z",
  });
  expect((await bob.run()).status).toBe("completed");
  const spent = { tokens: 440, usd: 4 * USD };
  expect(await as(worker, "audra").send("budgets")).toEqual({
    budgets: [
      { of: "tenant", usd: 4 * USD, per: "month", spent, renewsAt: "2091-04-01T00:00:00.000Z" },
    ],
  });
  expect(await ann.send("budgets")).toEqual({ budgets: [] });
  for (const log of [tenantLog("bolt"), ownerLog("amy")]) {
    expect(await inLog(log, ({ kv }) => [...kv.list()])).toEqual([]);
  }
  goTo("2091-04-01T00:00Z");
  expect((await ann.run()).status).toBe("completed");
  expect(await inLog(tenantLog("acme"), ({ kv }) => [...kv.list()])).toHaveLength(2);
});

test("a new budget starts from all earlier spending, whether it is recent, older or a total", async () => {
  clock()("2091-03-01T10:00Z");
  const worker = await testWorker(shop({ budgets: { tenant: { tokens: 1e6, per: "month" } } }));
  await as(worker).history();
  await inShards(({ sql }) =>
    sql
      .exec(
        `WITH RECURSIVE n (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM n WHERE n < 150)
         INSERT INTO usage SELECT 'acme', ?, 'u' || n, iif(n % 3, hex(randomblob(8)), 'total'), ?, 0, '[{"model":"m","outputTokens":2}]' FROM n`,
        ...[dayOf(Date.now()), Date.now()],
      )
      .toArray(),
  );
  const { budgets } = await as(worker, "audra").send("budgets");
  expect(budgets[0].spent.tokens).toBe(8 * 150 * 2);
});

test("a run that waited while a budget was set counts once, and so does one made while it was lifted", async () => {
  const goTo = clock();
  const refund = { text: "", usage: USED, calls: [{ name: "s_refund", input: {} }] };
  const model = scriptedModel(({ messages }) =>
    messages.at(-1).content === "Refund." ? refund : { text: "Done.", usage: USED },
  );
  let budget;
  const worker = await testWorker(shop({ model, budgets: { tenant: () => budget } }));
  const [ann, audra] = [as(worker, "ann"), as(worker, "audra")];
  const spent = async () => (await audra.send("budgets")).budgets[0].spent.tokens;
  goTo("2091-03-01T10:00Z");
  const { waitingOn } = await ann.run("s", "Refund.");
  await outputOf(audra, "acme").toBe(10);
  await inShards(({ sql }) =>
    sql
      .exec(
        `WITH RECURSIVE n (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM n WHERE n < 150)
         INSERT INTO usage SELECT tenant, day, 'amy', n, at + n, changed, '[]' FROM n, usage`,
      )
      .toArray(),
  );

  goTo("2091-03-01T11:00Z");
  budget = { tokens: 1e6, per: "month" };
  await worker.client.approve(waitingOn[0]);
  await outputOf(audra, "acme").toBe(20);
  expect(await spent()).toBe(220);

  budget = undefined;
  await ann.run();
  await outputOf(audra, "acme").toBe(30);
  goTo("2091-03-01T13:00Z");
  budget = { tokens: 1e6, per: "month" };
  await ann.run();
  expect(await spent()).toBe(440);
});

test("a child run counts once, as its own agent's, and against the same budget", async () => {
  const options = shop({ budgets: { owner: { tokens: 3 * 110, per: "month" } } });
  const child = agent("child", {
    description: "Helps.",
    instructions: "Child.",
    model: "test/model",
  });
  options.agents[0].tools.push(child);
  const model = scriptedModel(({ instructions, messages }) => {
    const delegates = instructions !== "Child." && messages.length === 1;
    return {
      text: "Done.",
      usage: USED,
      calls: delegates ? [{ name: "agent_child", input: { input: "Go." } }] : [],
    };
  });
  const worker = await testWorker({ ...options, model });
  const ann = as(worker, "ann");
  const { runId } = await ann.run("s");
  await expect
    .poll(() => ann.send(`sessions/s/runs/${runId}`))
    .toMatchObject({ status: "completed", usage: { outputTokens: 30 } });
  await expect
    .poll(() => ann.usage("by=agent"))
    .toMatchObject({
      a: { runs: 1, outputTokens: 20 },
      child: { runs: 1, outputTokens: 10 },
    });
  expect((await ann.run()).error.code).toBe("budget_exceeded");
  await worker.redeploy({ budgets: { owner: { tokens: 3 * 110 + 1, per: "month" } } });
  expect((await ann.run()).usage.outputTokens).toBe(10);
});

test("runs at once overspend by no more than the answers in flight", async () => {
  const model = scriptedModel(() => ({
    text: "",
    usage: USED,
    calls: [{ name: "s_look", input: {} }],
  }));
  const budgets = { tenant: { tokens: 110 * 12, per: "month" } };
  const worker = await testWorker(shop({ model, budgets }));
  const runs = await Promise.all(
    ["ann", "amy", "ann", "amy"].map((name) => as(worker, name).run()),
  );
  expect(runs.map(({ error }) => error.code)).toContain("budget_exceeded");
  expect(model.requests.length).toBeGreaterThanOrEqual(12);
  expect(model.requests.length).toBeLessThanOrEqual(12 + 3);
});

test("no model is asked that a budget in dollars cannot price, or while a budget cannot be had", async () => {
  const model = clerk();
  const worker = await testWorker(shop({ model, budgets: { owner: { usd: 5, per: "day" } } }));
  const message =
    "test/model: It has no price, and the owner's budget is in dollars. Add it to prices.";
  expect((await as(worker).run()).error.message).toBe(message);
  for (const [owner, named] of [
    [() => ({ tokens: "9", per: "day" }), "budgets.owner().tokens must be a number"],
    [() => Promise.reject(new Error("down")), "budgets.owner threw"],
  ]) {
    await worker.redeploy({ budgets: { owner } });
    expect((await as(worker).run()).error).toEqual({
      code: "misconfigured",
      message: expect.stringContaining(named),
    });
  }
  expect(model.requests).toEqual([]);
});

test.each([
  [{ prices: [] }, "prices must be an object"],
  [{ prices: { m: 3 } }, 'prices["m"] must be an object'],
  [{ prices: { m: { input: 1 } } }, 'prices["m"].output must be a number'],
  [{ prices: { m: { input: -1, output: 1 } } }, 'prices["m"].input must be'],
  [{ prices: { m: { input: 1, cached: 1, output: 1 } } }, 'did you mean "cachedInput"'],
  [{ prices: { m: prices["test/model"], "OpenAI/m": prices["test/model"] } }, "that has a price"],
  [{ budgets: null }, "budgets must be an object"],
  [{ budgets: { user: {} } }, 'no option "budgets.user"'],
  [{ budgets: { owner: 5 } }, "budgets.owner must be an object"],
  [{ budgets: { owner: { tokens: 5 } } }, 'budgets.owner.per must be "day" or "month"'],
  [{ budgets: { tenant: { per: "day" } } }, "budgets.tenant needs tokens or usd"],
  [{ budgets: { tenant: { usd: Number.NaN, per: "day" } } }, "budgets.tenant.usd must be a number"],
  [{ budgets: { tenant: { token: 5, per: "day" } } }, 'did you mean "tokens"'],
])("%j is refused, by name", (options, named) => {
  expect(() => createWorker({ services: [], ...options })).toThrow(named);
});
