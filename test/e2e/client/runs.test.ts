import { createClient, paginate } from "toolpost/client";
import { expect, test, vi } from "vitest";
import { ADMIN_KEY } from "../../support/worker.ts";
import { GUEST_KEY, pay, useBank } from "../fixtures/client-backend.ts";

const bank = useBank();
const connect = (options) => createClient({ url: bank.worker.url, key: ADMIN_KEY, ...options });
const hello = { agent: "teller", input: "Hello" };
const deltas = (updates) => updates.map(({ delta }) => delta).join("");
const poll = (read) => expect.poll(read, { timeout: 30_000 });

test("a session keeps its conversation until it is reset or deleted", async () => {
  const client = connect();
  const session = client.session("user:1@example.com");
  const first = await session.run(hello);
  await session.run({ ...hello, input: "Again" });
  await client.call("bank.balance", { account: "a" }, { sessionId: session.id });

  const all = paginate("messages", (page) => session.messages({ ...page, limit: 3 }));
  const said = (await Array.fromAsync(all)).map(({ content }) => content);
  expect(said).toEqual(["Hello", "Done.", "Again", "Done."]);
  expect((await session.runs()).runs).toHaveLength(2);
  expect((await session.calls()).calls).toMatchObject([{ tool: "bank.balance" }]);
  expect((await session.trace(first.runId)).traceId).toBe(first.traceId);
  await poll(async () => (await client.sessions()).sessions[0]?.sessionId).toBe(session.id);

  await session.reset();
  expect((await session.messages()).messages).toEqual([]);
  await session.delete();
  await expect(session.read()).rejects.toMatchObject({ code: "not_found", status: 404 });
});

test("an auditor reads another caller's session", async () => {
  const { sessionId, runId } = await connect({ key: GUEST_KEY }).session().run(hello);
  const audited = connect().session(sessionId, { owner: "guest" });
  expect((await audited.read()).owner).toBe("guest");
  expect(deltas(await Array.fromAsync(audited.attach(runId)))).toBe("Done.");
});

test("a run whose answer is lost is not run twice", async () => {
  bank.steps = [pay({ cents: 5 })];
  const flaky = vi.fn(fetch).mockImplementationOnce(async (url, init) => {
    await (await fetch(url, init)).text();
    throw new TypeError("fetch failed");
  });
  expect((await connect({ fetch: flaky }).session().run(hello)).text).toBe("Done.");
  expect(bank.seen).toHaveLength(2);
});

test("a failed run throws, streamed or not", async () => {
  bank.steps = [{ fail: "fatal" }, { fail: "fatal" }];
  const session = connect().session();
  const failed = { message: expect.stringContaining("is down"), run: { status: "failed" } };
  await expect(session.run(hello)).rejects.toMatchObject(failed);
  await expect(Array.fromAsync(session.stream(hello))).rejects.toMatchObject(failed);
});

test("a waiting run throws, and is followed on after its approval", async () => {
  bank.steps = [{ say: ["Paying."], ...pay({ cents: 5000 }) }];
  const client = connect();
  const session = client.session();
  const { code, run } = await session.run(hello).catch((error) => error);
  expect(code).toBe("waiting");
  const before = await Array.fromAsync(session.attach(run.runId));
  const after = before.at(-1).id;
  expect(await Array.fromAsync(session.attach(run.runId, { after }))).toEqual([]);

  await client.approve(run.waitingOn[0]);
  const rest = await Array.fromAsync(session.attach(run.runId, { after }));
  expect(deltas([...before, ...rest])).toBe("Paying.Done.");
  expect(rest.at(-1)).toMatchObject({ text: "Done.", run: { status: "completed" } });
});

test("a busy session names its run, which can be cancelled", async () => {
  bank.steps = [{ say: [null] }];
  const session = connect().session();
  const { runId } = await session.start(hello);
  await expect(session.run(hello)).rejects.toMatchObject({ code: "session_busy", runId });
  expect((await session.cancel(runId)).status).toBe("cancelled");
});

test("the text so far starts again when the model does", async () => {
  bank.steps = [{ say: ["Wrong", null], fail: "transient" }, { say: ["Ri", "ght"] }];
  const texts = [];
  for await (const { text } of connect().session().stream(hello)) {
    if (text === "Wrong") bank.gate.resolve();
    texts.push(text);
  }
  expect(texts[texts.lastIndexOf("Wrong") + 1]).toBe("");
  expect(texts.at(-1)).toBe("Right");
});

test("text that a provider did not stream still arrives as a delta", async () => {
  bank.steps = [{ text: "All at once." }];
  expect(deltas(await Array.fromAsync(connect().session().stream(hello)))).toBe("All at once.");
});

test.each(["error", "terminate"])("streams that %s mid-event lose nothing", async (ending) => {
  bank.steps = [{ say: ["Un ", null, "café ☕"], ...pay({ cents: 5 }) }];
  // Each connection delivers one event and the start of another.
  const cutting = vi.fn(async (url, init) => {
    const response = await fetch(url, init);
    if (!response.headers.get("content-type").includes("event-stream")) return response;
    let text = "";
    const cut = new TransformStream({
      async transform(chunk, controller) {
        text += chunk;
        const [event] = text.match(/^.*?data:.*?\n\n/s) ?? [];
        if (!event) return;
        controller.enqueue(new TextEncoder().encode(`${event}id: 999\ndata: {"ty`));
        // An error drops what the reader has not taken yet. It needs no more than one turn.
        await new Promise(setImmediate);
        controller[ending]();
      },
    });
    return new Response(
      response.body.pipeThrough(new TextDecoderStream()).pipeThrough(cut),
      response,
    );
  });
  const session = connect({ fetch: cutting }).session();
  const updates = [];
  for await (const update of session.stream(hello)) {
    if (update.delta) bank.gate.resolve();
    updates.push(update);
  }
  expect(deltas(updates)).toBe("Un café ☕Done.");
  expect(updates.map(({ id }) => id)).toEqual(updates.map((_update, index) => index + 1));
  expect(cutting.mock.calls.length).toBeGreaterThanOrEqual(updates.length);
  expect(bank.payments).toEqual([5]);
});

test("leaving a stream leaves the run going, and attaching gives all of its text once", async () => {
  bank.steps = [{ say: ["One ", null, "two"] }];
  const session = connect().session();
  for await (const { delta } of session.stream({ ...hello, runId: "r1" })) if (delta) break;
  const updates = [];
  for await (const update of session.attach("r1")) {
    if (update.delta) bank.gate.resolve();
    updates.push(update);
  }
  expect(deltas(updates)).toBe("One two");
  expect((await session.readRun("r1")).status).toBe("completed");
});

test("an abort ends a quiet stream", async () => {
  bank.steps = [{ say: [null] }];
  const controller = new AbortController();
  const stream = connect()
    .session()
    .stream({ ...hello, signal: controller.signal });
  await stream.next();
  const rest = Array.fromAsync(stream);
  await poll(() => bank.seen).toHaveLength(1);
  const reason = new Error("Enough.");
  controller.abort(reason);
  await expect(rest).rejects.toBe(reason);
});

test("a stream outlives a crash of the session's object", async () => {
  bank.steps = [{ say: ["One ", null], crash: true }, { say: ["One ", "two"] }];
  const updates = [];
  for await (const update of connect().session().stream(hello)) {
    if (update.delta) bank.gate.resolve();
    updates.push(update);
  }
  expect(updates.at(-1)).toMatchObject({ text: "One two", run: { status: "completed" } });
  expect(bank.seen).toHaveLength(2);
});

test("works inside a Worker", async () => {
  expect(await (await fetch(`${bank.worker.url}/use-client`)).text()).toBe("Done.");
});

test("a stream that cannot be reopened says how to take up the same run", async () => {
  bank.steps = [pay({ cents: 5 }), { say: ["Paid."] }];
  const dying = vi.fn().mockRejectedValue(new TypeError("fetch failed"));
  dying.mockImplementationOnce(async (url, init) => {
    const answer = await fetch(url, init);
    return new Response((await answer.text()).split("event: text")[0], answer);
  });
  const session = connect({ fetch: dying, retries: 0 }).session();
  const error = await Array.fromAsync(session.stream(hello)).catch((error) => error);
  expect(error).toMatchObject({ code: "network", retryWith: { runId: expect.any(String) } });
  const run = await connect()
    .session(session.id)
    .run({ ...hello, ...error.retryWith });
  expect([run.text, bank.payments]).toEqual(["Paid.", [5]]);
});
