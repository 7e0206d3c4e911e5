import { runDurableObjectAlarm } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { scriptedModel, testWorker } from "toolpost/testing";
import { describe, expect, onTestFinished, test } from "vitest";
import { sessionLog } from "../../../src/objects/addresses.ts";
import { LOG_FORMAT } from "../../../src/sessions/storage/store.ts";
import {
  dumpSession,
  dumpTables,
  inboxOf,
  inLogOf,
  inSession,
  read,
  statusOf,
  withTools,
} from "../support.ts";

const run = async (worker, extra) =>
  (await worker.api("sessions/s/runs", { agent: "a", input: "Go.", ...extra })).body;

describe("large values", () => {
  // The emoji are two code units each, so one of them lies across every other chunk boundary.
  const large = `${"€".repeat(700_001)}${"😀".repeat(700_000)}`;

  test("are stored whole, in rows under 2 MB, and a model sees only their start", async () => {
    const model = scriptedModel([[["s.big"]], "Done."]);
    const worker = await testWorker(
      withTools({ big: { effect: "write", run: () => large } }, { model }),
    );
    const direct = await worker.api(
      "tools/s.big",
      { text: "€".repeat(1_000_000) },
      { headers: { "x-session-id": "s" } },
    );
    await run(worker);
    await worker.redeploy();

    const { callId, content } = model.requests[1].messages.at(-1);
    expect(content).toMatch(/^€{100000}\n\[Cut: /);
    expect((await read(worker, `calls/${callId}`)).output === large).toBe(true);
    const stored = await read(worker, `calls/${direct.body.callId}`);
    expect([stored.output === large, stored.input.text.length]).toEqual([true, 1_000_000]);
    const widest = await inSession(
      "s",
      ({ sql }) => sql.exec("SELECT max(length(CAST(json AS BLOB))) AS n FROM events").one().n,
    );
    expect(widest).toBeLessThan(2_000_000);
  });

  test("a reply of 250 chunks is one row", async () => {
    const talk = ({ onText }) => {
      for (let chunk = 0; chunk < 250; chunk++) onText("word ");
      return "word ".repeat(250);
    };
    await run(await testWorker(withTools({}, { model: scriptedModel([talk]) })));
    const rows = await inSession("s", ({ sql }) =>
      sql.exec("SELECT 1 FROM events WHERE instr(json, 'word')").toArray(),
    );
    expect(rows).toHaveLength(1);
  });
});

describe("the stored format", () => {
  const options = withTools({}, { model: scriptedModel(["Done."]) });

  test("an object from a newer release is refused and left untouched", async () => {
    const worker = await testWorker(options);
    await run(worker);
    await expect.poll(() => inSession("s", (storage) => storage.getAlarm())).toBeNull();
    await inSession(
      "s",
      ({ sql }) => void sql.exec("UPDATE keys SET value = 99 WHERE key = 'format'"),
    );
    const before = await dumpSession("s");
    await worker.redeploy();

    expect((await run(worker)).error).toMatchObject({
      code: "newer_format",
      message: expect.stringContaining("format 99"),
    });
    expect((await worker.api("sessions/s", undefined, { method: "DELETE" })).body.error.code).toBe(
      "newer_format",
    );
    await inSession("s", (storage) => storage.setAlarm(Date.now() + 60_000));
    await runDurableObjectAlarm(env.SESSIONS.getByName(sessionLog("admin", "s")));
    expect(await dumpSession("s")).toEqual(before);
    expect(await inSession("s", (storage) => storage.getAlarm())).toBeGreaterThan(Date.now());
  });

  test("a migration runs once, when an older object is opened", async () => {
    const worker = await testWorker(options);
    await run(worker, { runId: "r" });
    LOG_FORMAT.push((sql) => sql.exec("CREATE TABLE added (n)"));
    onTestFinished(() => void LOG_FORMAT.pop());
    for (let deploy = 0; deploy < 2; deploy++) {
      await worker.redeploy();
      expect((await read(worker, "sessions/s/runs/r")).text).toBe("Done.");
    }
    expect((await dumpSession("s")).added).toEqual([]);
  });

  test("reading what does not exist writes nothing", async () => {
    const worker = await testWorker(options);
    expect((await worker.api("sessions/s/runs/r")).status).toBe(404);
    expect(await dumpSession("s")).toEqual({});
  });
});

describe("retention", () => {
  const tools = {
    pay: { effect: "write", run: () => 1 },
    ask: { effect: "write", approval: true, run: () => 1 },
  };
  const retention = { days: 400 / (24 * 60 * 60 * 1000) };

  test("erases idle sessions and settled calls, and never what waits", async () => {
    const worker = await testWorker(
      withTools(tools, { model: scriptedModel(["Done."]), retention }),
    );
    const call = async (name, session) =>
      (await worker.api(`tools/s.${name}`, {}, { headers: session && { "x-session-id": session } }))
        .body.callId;
    const waiting = [await call("ask"), await call("ask", "kept")];
    const settled = await call("pay");
    await run(worker);

    await expect.poll(async () => (await worker.api(`calls/${settled}`)).status).toBe(404);
    await expect.poll(() => dumpSession("s")).toEqual({});
    expect(await inSession("s", (storage) => storage.getAlarm())).toBeNull();
    expect((await read(worker, "sessions")).sessions).toMatchObject([{ sessionId: "kept" }]);
    expect(await inboxOf(worker)).toHaveLength(2);

    for (const callId of waiting) {
      await statusOf(worker, `calls/${callId}`).toBe("pending");
      await worker.api(`calls/${callId}/reject`, {});
      await expect.poll(async () => (await worker.api(`calls/${callId}`)).status).toBe(404);
    }
  });

  test("a deploy that switches it off stops what was due", async () => {
    const worker = await testWorker(
      withTools(tools, { model: scriptedModel(["Done."]), retention: { days: 1 } }),
    );
    await run(worker);
    await expect
      .poll(() => inSession("s", (storage) => storage.getAlarm()))
      .toBeGreaterThan(Date.now() + 60_000);
    await worker.redeploy({ retention: undefined });
    await inSession("s", ({ sql }) => void sql.exec("UPDATE agenda SET due = 1"));
    await runDurableObjectAlarm(env.SESSIONS.getByName(sessionLog("admin", "s")));
    expect((await worker.api("sessions/s")).status).toBe(200);
    expect(await inSession("s", (storage) => storage.getAlarm())).toBeNull();
  });
});

test("a write says at once that the directory's binding is missing", async () => {
  const pay = { effect: "write", run: () => 1 };
  const worker = await testWorker(withTools({ pay }, { env: { DIRECTORY: undefined } }));
  const { error } = await worker.client.tryCall("s.pay", {}, { idempotencyKey: null });
  expect(error).toMatchObject({
    code: "misconfigured",
    message: expect.stringMatching(/DIRECTORY/),
  });
});

test("under steady traffic jobs share an entry of the agenda, which the alarm at last removes", async () => {
  const pay = { effect: "write", run: () => 1 };
  const worker = await testWorker(withTools({ pay }, { limits: { recoveryMs: 300 } }));
  let callId;
  for (let count = 0; count < 4; count++) {
    ({ callId } = await worker.client.call("s.pay", {}, { idempotencyKey: null }));
  }
  const left = async (storage) => [dumpTables(storage).agenda, await storage.getAlarm()];
  await expect.poll(() => inLogOf(callId, left)).toEqual([[], null]);
});
