// What a release has stored, every later release must open. Each file in stored/ was written by
// the release of its format, and is never changed afterwards. When there is a new format, the
// first test writes its file. docs/architecture.md has the command for one that is not released.
import { runInDurableObject } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { hash } from "node:crypto";
import { scriptedModel, testWorker } from "toolpost/testing";
import { expect, test } from "vitest";
import { callerLogs, directoryShard, sessionLog } from "../../../src/objects/addresses.ts";
import { LOG_FORMAT } from "../../../src/sessions/storage/store.ts";
import {
  agentOf,
  bank,
  dumpTables,
  expectPaired,
  inboxOf,
  outside,
  read,
  statusOf,
} from "../support.ts";

const files = import.meta.glob("./stored/format-*.json", { eager: true, import: "default" });
const log = sessionLog("admin", "s");
const objects = (session = log) => ({
  session: env.SESSIONS.getByName(session),
  directory: env.DIRECTORY.getByName(String(directoryShard(session))),
  // The owner's own logs, which hold its claims.
  ...Object.fromEntries(callerLogs("admin").map((name) => [name, env.SESSIONS.getByName(name)])),
});
const keyed = { headers: { "idempotency-key": "k", "x-session-id": "s" } };

function options(world) {
  const apply = (id) => (id === "lost" ? Promise.reject(new Error("No answer.")) : world.apply(id));
  const service = bank(() => ({ apply }));
  const model = scriptedModel(({ messages }) => {
    const last = messages.at(-1);
    if (last.content === "Look.") return [["bank.look", { id: "seen" }]];
    if (last.content === "Pay.")
      return [
        ["bank.wire", { id: "held" }],
        ["bank.pay", { id: "lost" }],
        ["bank.pay", { id: "paid" }],
      ];
    return `That makes ${messages.length} messages.`;
  });
  return {
    services: [service],
    agents: [agentOf(service)],
    model,
    limits: { approvalMs: 100 * 365 * 86_400_000, recoveryMs: 100 },
  };
}

async function restore(dump, session) {
  for (const [name, { schema, rows }] of Object.entries(dump)) {
    await runInDurableObject(objects(session)[name], (_, { storage: { sql } }) => {
      for (const statement of schema) sql.exec(statement);
      for (const [table, list] of Object.entries(rows)) {
        for (const row of list)
          sql.exec(`INSERT INTO ${table} VALUES (${row.map(() => "?")})`, ...row);
      }
    });
  }
}

test("the current format has a stored session", async () => {
  const path = `./stored/format-${LOG_FORMAT.length}.json`;
  const worker = await testWorker(options(outside()));
  await worker.api("tools/bank.pay", { id: "direct" }, keyed);
  await worker.api("sessions/s/runs", { agent: "a", input: "Look.", runId: "finished" });
  await worker.api("sessions/s/runs", { agent: "a", input: "Pay.", runId: "waiting" });
  await expect
    .poll(async () => (await read(worker, "sessions")).sessions[0]?.status)
    .toBe("waiting");

  const dump = {};
  for (const [name, stub] of Object.entries(objects())) {
    dump[name] = await runInDurableObject(stub, (_, { storage }) => ({
      schema: [
        ...storage.sql.exec("SELECT sql FROM sqlite_master WHERE sql NOT GLOB '* _cf_*'").raw(),
      ].flat(),
      rows: dumpTables(storage),
    }));
  }
  if (!files[path]) await expect(JSON.stringify(dump)).toMatchFileSnapshot(path);
  // A change to the tables needs a migration, and so a new format.
  for (const name of Object.keys(dump))
    expect(dump[name].schema).toEqual((files[path] ?? dump)[name].schema);
});

test.each(Object.keys(files))("%s opens whole, and its work goes on", async (path) => {
  const world = outside();
  const worker = await testWorker(options(world));
  await restore(files[path]);

  // Before anything has opened the session, and from outside it.
  const repeat = await worker.api("tools/bank.pay", { id: "lost" });
  expect([repeat.status, repeat.body.runId]).toEqual([424, "waiting"]);

  expect((await read(worker, "sessions")).sessions).toMatchObject([
    { sessionId: "s", status: "waiting" },
  ]);
  expect(await read(worker, "sessions/s/runs/finished")).toMatchObject({
    status: "completed",
    text: "That makes 3 messages.",
  });
  expect((await worker.api("tools/bank.pay", { id: "direct" }, keyed)).body.output).toEqual({
    done: "direct",
  });
  const [[pending], [unknown]] = [
    await inboxOf(worker, "?status=pending"),
    await inboxOf(worker, "?status=unknown"),
  ];
  expect((await worker.api(`calls/${pending.callId}/approve`, {})).body.output).toEqual({
    done: "held",
  });
  await worker.api(`calls/${unknown.callId}/resolve`, { status: "error" });

  await statusOf(worker, "sessions/s/runs/waiting").toBe("completed");
  expect((await read(worker, "sessions/s/runs/waiting")).text).toBe("That makes 9 messages.");
  expectPaired((await read(worker, "sessions/s/messages")).messages);
  expect(await world.counts()).toEqual({ held: 1 });
});

test.each(Object.keys(files))("%s is erased with its owner", async (path) => {
  const worker = await testWorker(options(outside()));
  await restore(files[path]);
  const [{ callId }] = (await worker.client.eraseOwner("admin")).left;
  await worker.client.resolve(callId, { status: "ok" });
  expect((await worker.client.eraseOwner("admin")).status).toBe("erased");
  expect((await worker.rawStorage()).filter((row) => /admin|lost|Pay/.test(row))).toEqual([]);
});

test("a caller of format 1 whose name has a slash keeps its work from the tenant of that name", async () => {
  const auth = (request) => ({ grants: ["*"], ...JSON.parse(request.headers.get("x-who")) });
  const worker = await testWorker({ ...options(outside()), auth });
  const name = hash("sha256", '["session","custom:acme/1","s"]').slice(0, 32);
  const dump = JSON.stringify(files["./stored/format-1.json"])
    .replaceAll(log, name)
    .replaceAll("admin", "custom:acme/1")
    .replaceAll('\\"source\\":\\"key', '\\"source\\":\\"custom');
  await restore(JSON.parse(dump), name);

  async function seenBy(who) {
    const as = { key: "none", headers: { "x-who": JSON.stringify(who) } };
    const get = async (path) => (await worker.api(path, undefined, as)).body;
    const all = [
      await get("sessions/s"),
      (await get("sessions")).sessions[0],
      (await get("calls")).calls[0],
    ];
    return all.map((one) => one?.owner);
  }
  expect(await seenBy({ id: "acme/1" })).toEqual(Array(3).fill("custom-:acme/1"));
  expect(await seenBy({ id: "1", tenant: "acme" })).toEqual(Array(3).fill(undefined));
});

test("a write of format 1 that the directory does not list yet still stops its repeat", async () => {
  const worker = await testWorker(options(outside()));
  const dump = structuredClone(files["./stored/format-1.json"]);
  dump.directory.rows.calls = [];
  await restore(dump);
  const repeat = await worker.api("tools/bank.pay", { id: "lost" });
  expect([repeat.status, repeat.body.runId]).toEqual([424, "waiting"]);
});
