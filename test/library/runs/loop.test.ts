import { content, ModelError, ToolError } from "toolpost";
import { scriptedModel, testWorker } from "toolpost/testing";
import { describe, expect, test, vi } from "vitest";
import * as z from "zod";
import {
  dumpSession,
  expectPaired,
  inSession,
  latch,
  never,
  parseEvents,
  read,
  statusOf,
  watchSlices,
  withTools,
} from "../support.ts";

const RUN = "sessions/s/runs/r";
const echo = { run: (input) => input };
const start = (model, tools = { echo }, options = {}) =>
  testWorker(withTools(tools, { model, ...options }));
const run = async (worker, extra) =>
  (await worker.api("sessions/s/runs", { agent: "a", input: "Go.", ...extra })).body;
const events = async (worker, after = 0) =>
  parseEvents(
    (await worker.api(`${RUN}/events`, undefined, { headers: { "last-event-id": String(after) } }))
      .body,
  );
const textOf = (list) =>
  list.reduce((text, event) => (event.type === "reset" ? "" : text + (event.delta ?? "")), "");

describe("sessions", () => {
  test("a transcript survives a restart, and a reset starts afresh without erasing it", async () => {
    const model = scriptedModel(({ messages }) => messages.map(({ content }) => content).join("|"));
    const worker = await start(model);
    await run(worker, { input: "one", runId: "r" });
    await worker.redeploy();
    expect((await run(worker, { input: "two" })).text).toBe("one|one|two");

    await worker.api("sessions/s/reset", {});
    expect((await read(worker, "sessions/s/messages")).messages).toEqual([]);
    expect((await run(worker, { input: "three" })).text).toBe("three");
    expect((await read(worker, RUN)).text).toBe("one");
  });

  test("tools see the IDs, context and meta that the run was given", async () => {
    const whoami = {
      run: (_, { callId, sessionId, runId, traceId, context, meta, caller, tool }) => ({
        callId,
        sessionId,
        runId,
        traceId,
        context,
        meta,
        tool,
        caller: caller.id,
      }),
    };
    const worker = await start(scriptedModel([[["s.whoami"]], "Done."]), { whoami });
    const traceId = "ab".repeat(16);
    const request = { agent: "a", input: "Go.", runId: "r", context: [1], meta: { tenant: "t" } };
    const { body } = await worker.api("sessions/s/runs", request, {
      headers: { traceparent: `00-${traceId}-${"cd".repeat(8)}-01` },
    });
    expect(body).toMatchObject({
      sessionId: "s",
      runId: "r",
      traceId,
      status: "completed",
      waitingOn: [],
    });
    const { callId, content } = (await read(worker, "sessions/s/messages")).messages[2];
    expect(JSON.parse(content)).toEqual({
      callId,
      sessionId: "s",
      runId: "r",
      traceId,
      context: [1],
      meta: { tenant: "t" },
      tool: "s.whoami",
      caller: "admin",
    });
  });

  test("a repeated runId is the same run, and another run on a busy session is 409", async () => {
    const gate = latch();
    const model = scriptedModel(() => gate.pass().then(() => "Done."));
    const worker = await start(model);
    const both = Promise.all([run(worker, { runId: "r" }), run(worker, { runId: "r" })]);
    await gate.reached();
    const second = await worker.api("sessions/s/runs", { agent: "a", input: "Me too." });
    expect([second.status, second.body.error.runId]).toEqual([409, "r"]);
    gate.open();
    const [first, repeat] = await both;
    expect(repeat).toEqual(first);
    const fresh = () => worker.api("runs", { agent: "a", input: "Go.", runId: "once" });
    expect((await fresh()).body).toEqual((await fresh()).body);
    expect(model.requests).toHaveLength(2);
  });

  test("sessions, runs and messages come in pages, and a deleted session is gone", async () => {
    const worker = await start(scriptedModel([[["s.echo"]], "Done."]));
    const all = async (path, name) => {
      const page = await read(worker, path);
      return page.nextCursor
        ? [...page[name], ...(await all(`${path.split("&")[0]}&cursor=${page.nextCursor}`, name))]
        : page[name];
    };
    for (let n = 0; n < 7; n++) {
      await worker.api(`sessions/n${n}/runs`, { agent: "a", input: `Number ${n}` });
    }
    for (const runId of ["r1", "r2", "r3"]) await run(worker, { runId });

    const listed = async () =>
      (await all("sessions?limit=3", "sessions")).map(({ sessionId }) => sessionId);
    await expect.poll(listed).toEqual(["s", "n6", "n5", "n4", "n3", "n2", "n1", "n0"]);
    expect((await all("sessions/s/runs?limit=2", "runs")).map(({ runId }) => runId)).toEqual([
      "r3",
      "r2",
      "r1",
    ]);
    expect(await all("sessions/s/messages?limit=5", "messages")).toEqual(
      (await read(worker, "sessions/s/messages")).messages,
    );
    expect(await read(worker, "sessions/n3")).toMatchObject({
      agent: "a",
      status: "completed",
      preview: "Number 3",
    });
    expect((await worker.api("sessions?cursor=junk")).status).toBe(400);

    expect((await worker.api("sessions/s", undefined, { method: "DELETE" })).status).toBe(204);
    expect((await worker.api("sessions/s/messages")).status).toBe(404);
    expect(await listed()).not.toContain("s");
    expect((await run(worker, { runId: "r1" })).status).toBe("completed");
    expect((await read(worker, "sessions/s/messages")).messages).toHaveLength(4);
  });
});

describe("turns", () => {
  test("calls run together, and every kind of failure is a result in call order", async () => {
    const gate = latch();
    const tools = {
      slow: { run: () => gate.pass().then(() => "slow") },
      fast: { run: () => gate.open() ?? "fast" },
      strict: { input: z.object({ n: z.int() }), ...echo },
      refuse: { run: () => Promise.reject(new ToolError("Not now.")) },
    };
    const calls = [["s.slow"], ["s.nope"], ["s.strict", { n: "x" }], ["s.refuse"], ["s.fast"]];
    const model = scriptedModel([calls, "Done."]);
    expect((await run(await start(model, tools))).status).toBe("completed");
    const results = model.requests[1].messages.slice(2);
    expect(results.map(({ content }) => content)).toEqual([
      "slow",
      expect.stringContaining('no tool named "s_nope"'),
      expect.stringContaining("n: Invalid input"),
      "Not now.",
      "fast",
    ]);
    expect(results.map(({ isError }) => isError)).toEqual([false, true, true, true, false]);
  });

  test("maxTurns and the token budget end a run with a valid transcript", async () => {
    const model = scriptedModel(() => ({
      text: "",
      calls: [{ name: "s_echo", input: {} }],
      usage: { inputTokens: 30, outputTokens: 5, cachedTokens: 10 },
    }));
    const worker = await start(model, { echo }, { agent: { tokenBudget: 100 } });
    expect(await run(worker, { maxTurns: 2 })).toMatchObject({
      status: "failed",
      error: { code: "max_turns" },
      usage: { inputTokens: 60, outputTokens: 10, cachedTokens: 20 },
    });
    expect(await run(worker)).toMatchObject({
      error: { code: "token_budget" },
      usage: { inputTokens: 90 },
    });
    expectPaired((await read(worker, "sessions/s/messages")).messages);
  });

  test("a long run goes on in slices", async () => {
    const wide = Array.from({ length: 100 }, (_, n) => ["s.echo", { n }]);
    const model = scriptedModel([wide, ...Array(30).fill([["s.echo"]]), "Done."]);
    const slices = watchSlices();
    const counted = { run: slices.count };
    const worker = await start(model, { echo: counted }, { limits: { recoveryMs: 60_000 } });
    expect((await run(worker, { maxTurns: 50 })).status).toBe("completed");
    expect(slices.most).toBeLessThanOrEqual(24);
    expectPaired(model.requests.at(-1).messages);
  });

  test("an output schema is enforced, and a miss is fed back a bounded number of times", async () => {
    const answers = ["Sure!", '{"n":"1"}', '```json\n{"n":1}\n```'];
    const model = scriptedModel(() => answers.shift() ?? "Never.");
    const worker = await start(model, {}, { agent: { output: z.object({ n: z.int() }) } });
    expect(await run(worker)).toMatchObject({ status: "completed", output: { n: 1 } });
    expect(model.requests[2].messages.at(-1).content).toContain("n: Invalid input");
    expect((await run(worker)).error.code).toBe("invalid_output");
    expect(model.requests).toHaveLength(6);
  });

  test("an answer that was cut is not a completed run", async () => {
    const worker = await start(scriptedModel([{ text: "The total is 1", stopped: "length" }]));
    expect(await run(worker)).toMatchObject({
      status: "failed",
      text: "The total is 1",
      error: { code: "max_output_tokens" },
    });
  });

  test("images reach the model from the input and from tools", async () => {
    const image = { type: "image", mimeType: "image/png", data: "aGk=" };
    const model = scriptedModel([[["s.draw"]], "Nice."]);
    await run(
      await start(model, {
        draw: { run: () => content([{ type: "text", text: "A plot." }, image]) },
      }),
      { input: [image] },
    );
    const [user, , result] = model.requests[1].messages;
    expect([user.content, result.content]).toEqual([
      [image],
      [{ type: "text", text: "A plot." }, image],
    ]);
  });

  test("instructions come from the run, or from a function that is asked once", async () => {
    const instructions = vi.fn(({ context }) =>
      context ? `Tier ${context}.` : Promise.reject(new Error("private")),
    );
    const model = scriptedModel([[["s.echo"]], "Done."]);
    const worker = await start(model, { echo }, { agent: { instructions } });
    await run(worker, { context: "gold" });
    await run(worker, { instructions: "Mine." });
    expect(model.requests.map((request) => request.instructions)).toEqual([
      "Tier gold.",
      "Tier gold.",
      "Mine.",
      "Mine.",
    ]);
    expect(instructions).toHaveBeenCalledOnce();
    const { error } = await run(worker);
    expect([error.code, error.message.includes("private")]).toEqual(["instructions_failed", false]);
  });
});

describe("events", () => {
  const speaking =
    (words, pause = async () => {}) =>
    async ({ onText }) => {
      for (const [index, word] of words.entries()) {
        await pause(index);
        onText(word);
      }
      return words.join("");
    };

  test("are numbered without a gap, and resume from any of them, live or after a restart", async () => {
    const worker = await start(scriptedModel([[["s.echo"]], speaking(["a", "b", "c"])]));
    const live = parseEvents(await run(worker, { runId: "r", mode: "stream" }));
    expect(live.map(({ type }) => type).join()).toBe("run,message,call,text,text,text,message,run");
    expect(live.map(({ id }) => id)).toEqual([1, 2, 3, 4, 5, 6, 7, 8]);
    await worker.redeploy();
    for (let after = 0; after <= live.length; after++) {
      expect(await events(worker, after)).toEqual(live.slice(after));
    }
  });

  test("an answer's text is stored once, and comes back in the pieces that it came in", async () => {
    const words = ["Marmalade", " is 🍊", "🍊 and 糖", "."];
    const worker = await start(scriptedModel([speaking(words)]));
    await run(worker, { runId: "r" });
    expect(JSON.stringify(await dumpSession("s")).match(/Marmalade/g)).toHaveLength(1);
    await worker.redeploy();
    expect((await events(worker)).flatMap(({ delta }) => delta ?? [])).toEqual(words);
  });

  test("listeners that join late, never read or vanish do not disturb the run or each other", async () => {
    const gate = latch();
    const words = Array.from({ length: 2500 }, (_, n) => `${n} `.padEnd(200));
    const worker = await start(
      scriptedModel([speaking(words, (index) => index === 1200 && gate.pass())]),
    );
    await run(worker, { runId: "r", mode: "background" });
    await gate.reached();
    const listen = () =>
      worker.fetch(`/agents/api/v1/${RUN}/events`, {
        headers: { authorization: `Bearer ${worker.key}` },
      });
    const [idle, gone, ...readers] = await Promise.all([listen(), listen(), listen(), listen()]);
    await gone.body.cancel();
    gate.open();
    await statusOf(worker, RUN).toBe("completed");
    for (const response of [...readers, idle]) {
      expect(textOf(parseEvents(await response.text()))).toBe(words.join(""));
    }
  });

  test.each([
    [["Hel", "lo there"], 0],
    [["Good", " day"], 1],
  ])("a retry that says %j never doubles the text", async (words, resets) => {
    const cut = ({ onText }) => {
      onText("Hello");
      throw new ModelError("transient", "Cut.");
    };
    const model = scriptedModel((request) =>
      (model.requests.length === 1 ? cut : speaking(words))(request),
    );
    const seen = parseEvents(await run(await start(model), { mode: "stream" }));
    expect(textOf(seen)).toBe(words.join(""));
    expect(seen.filter(({ type }) => type === "reset")).toHaveLength(resets);
  });

  test("a listener that saw text which a crash lost is told to drop it", async () => {
    const model = scriptedModel((request) =>
      speaking(
        ["a", "b", "c"],
        (index) => index === 2 && model.requests.length === 1 && never(),
      )(request),
    );
    const worker = await start(model);
    await run(worker, { runId: "r", mode: "background" });
    await expect.poll(async () => (await read(worker, RUN)).text).toBe("ab");
    await worker.redeploy();
    const resumed = await events(worker, 3);
    expect(resumed[0].type).toBe("reset");
    expect(textOf([{ delta: "ab" }, ...resumed])).toBe("abc");
  });

  test("cancel stops the model, keeps what it had written and frees the session", async () => {
    const stuck = ({ onText }) => {
      onText("Half a");
      return never();
    };
    const model = scriptedModel((request) =>
      model.requests.length === 1 ? stuck(request) : "Next.",
    );
    const worker = await start(model);
    const waiting = run(worker, { runId: "r" });
    await expect.poll(() => model.requests).toHaveLength(1);
    await worker.api(`${RUN}/cancel`, {});
    expect(await waiting).toMatchObject({ status: "cancelled", text: "Half a" });
    expect((await run(worker)).text).toBe("Next.");
    expect(model.requests[1].messages.map(({ content }) => content)).toEqual([
      "Go.",
      "Half a",
      "Go.",
    ]);
  });
});

describe("long sessions", () => {
  const sizeOf = ({ messages }) => JSON.stringify(messages.map(({ content }) => content)).length;
  const padded = { run: () => "x".repeat(700) };

  test("old turns are summarised for the model, and the transcript stays whole", async () => {
    const model = scriptedModel([[["s.padded"], ["s.padded"]], "Done."], {
      contextTokens: 3000,
      outputTokens: 200,
    });
    const worker = await start(model, { padded });
    for (let n = 0; n < 30; n++) {
      if (n % 10 === 9) await worker.redeploy();
      expect((await run(worker, { input: `Question ${n}` })).status).toBe("completed");
    }
    const [summaries, turns] = ["summary", "turn"].map((purpose) =>
      model.requests.filter((request) => request.purpose === purpose),
    );
    expect(summaries.length).toBeGreaterThan(3);
    expect(summaries[1].messages[0].content).toContain("A scripted summary.");
    expect(turns.at(-1).messages[0].content).toContain("A scripted summary.");
    for (const request of turns) expectPaired(request.messages);
    expect(Math.max(...model.requests.map(sizeOf))).toBeLessThan(3000 * 3.5);
    expect((await read(worker, "sessions/s/messages?limit=500")).messages).toHaveLength(150);
  });

  test("an overflow is summarised and tried once more", async () => {
    let limit = Infinity;
    const model = scriptedModel((request) => {
      if (sizeOf(request) > limit) throw new ModelError("overflow", "Too long.");
      return request.purpose === "summary" ? "Notes." : "Done.";
    });
    const worker = await start(model);
    for (let n = 0; n < 6; n++) await run(worker, { input: "y".repeat(1000) });
    limit = 2500;
    expect((await run(worker)).status).toBe("completed");
    expect((await run(worker, { input: "z".repeat(9000) })).error.code).toBe("context_overflow");
    expect((await run(worker)).status).toBe("completed");
  });

  test("a run reads no more rows in an old session than in a young one", async () => {
    const model = scriptedModel([[["s.padded"]], "Done."], {
      contextTokens: 3000,
      outputTokens: 200,
    });
    const worker = await start(model, { padded });
    const rowsReadByTenRuns = async () => {
      const cursors = [];
      await inSession("s", ({ sql }) => {
        const exec = Object.getPrototypeOf(sql).exec.bind(sql);
        sql.exec = (...args) => cursors[cursors.push(exec(...args)) - 1];
      });
      for (let n = 0; n < 10; n++) await run(worker);
      return inSession("s", () => cursors.reduce((sum, cursor) => sum + cursor.rowsRead, 0));
    };
    for (let n = 0; n < 10; n++) await run(worker);
    const young = await rowsReadByTenRuns();
    for (let n = 0; n < 100; n++) await run(worker);
    expect(young).toBeGreaterThan(50);
    expect(await rowsReadByTenRuns()).toBeLessThan(young * 1.5);
  });
});
