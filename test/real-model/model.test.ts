// What Toolpost sends, stores and reports, against what the server saw and said. Nothing here
// depends on an answer being a good one.
import { createClient } from "toolpost/client";
import { afterAll, beforeEach, describe, expect, test } from "vitest";
import { ADMIN_KEY, startWorker } from "../support/worker.ts";
import { startLlama } from "./server.ts";

const llama = await startLlama();
const { exchanges } = llama;
const worker = await startWorker("test/real-model/worker.ts", {
  vars: {
    COMPATIBLE_BASE_URL: `${llama.url}/v1`,
    OPENAI_BASE_URL: `${llama.url}/v1`,
    OPENAI_API_KEY: "unused",
    ANTHROPIC_BASE_URL: llama.url,
    ANTHROPIC_API_KEY: "unused",
  },
});
const client = createClient({ url: worker.url, key: ADMIN_KEY });

beforeEach(() => void exchanges.splice(0));
afterAll(() => Promise.all([worker.close(), llama.close()]));

const statuses = () => exchanges.map(({ status }) => status);
const lastSent = () => JSON.stringify(exchanges.at(-1).request);
const quoted = (text) => JSON.stringify(text).slice(1, -1);

/** The values of a field in the events that the server sent, read without any of Toolpost's code. */
const said = ({ answer }, field) =>
  Array.from(
    answer.matchAll(new RegExp(`"${field}":("(?:[^"\\\\]|\\\\.)*"|\\d+)`, "g")),
    ([, json]) => JSON.parse(json),
  );

const APIS = [
  {
    provider: "compatible",
    path: "/v1/chat/completions",
    text: "content",
    args: "arguments",
    tokens: "completion_tokens",
  },
  {
    provider: "openai",
    path: "/v1/responses",
    text: "delta",
    args: "delta",
    tokens: "output_tokens",
  },
  {
    provider: "anthropic",
    path: "/v1/messages",
    text: "text",
    args: "partial_json",
    tokens: "output_tokens",
  },
];

describe.each(APIS)("$path", ({ provider, path, text, args, tokens }) => {
  const run = async (session, agent, input) =>
    (
      await worker.api(`sessions/${provider}-${session}/runs`, {
        agent: `${provider}-${agent}`,
        input,
      })
    ).body;
  const tokensWritten = () =>
    exchanges.reduce((sum, it) => sum + (said(it, tokens).at(-1) ?? 0), 0);

  test("a call waits for approval and is made once, and the next run knows of it", async () => {
    const waiting = await run("refund", "refunds", "Refund 1200 cents of order A-1");
    expect(waiting).toMatchObject({ status: "waiting", waitingOn: [expect.any(String)] });
    const call = `calls/${waiting.waitingOn[0]}`;
    const input = JSON.parse(said(exchanges[0], args).join(""));
    expect((await worker.api(call)).body).toMatchObject({
      status: "pending",
      tool: "orders.refund",
      input,
    });

    await worker.api(`${call}/approve`, {});
    const read = async () =>
      (await worker.api(`sessions/${waiting.sessionId}/runs/${waiting.runId}`)).body;
    await expect.poll(async () => (await read()).status).not.toBe("running");
    const first = await read();
    expect(first).toMatchObject({ status: "completed", text: said(exchanges[1], text).join("") });
    expect(first.usage.outputTokens).toBe(tokensWritten());
    expect((await worker.api(call)).body).toMatchObject({ status: "ok", output: "refunded" });

    const second = await run("refund", "refunds", "Refund 300 cents of order D-4");
    expect(second.error).toBeUndefined();
    for (const earlier of ["order A-1", "refunded", first.text])
      expect(lastSent()).toContain(quoted(earlier));
    expect(exchanges.map((it) => [it.path, it.status])).toEqual(Array(3).fill([path, 200]));
  });

  test("an answer streams while the model writes it", async () => {
    const deltas = [];
    let last;
    let sentAtFirst;
    for await (const event of client
      .session()
      .stream({ agent: `${provider}-talk`, input: "What is the capital of France?" })) {
      if (event.type === "text") {
        sentAtFirst ??= exchanges[0].answer.length;
        deltas.push(event.delta);
      }
      last = event;
    }
    const whole = said(exchanges[0], text).join("");
    expect(last.run).toMatchObject({ status: "completed", text: whole });
    expect(deltas.join("")).toBe(whole);
    expect(sentAtFirst).toBeLessThan(exchanges[0].answer.length);
  });

  test("an answer that the limit cut is not a completed run", async () => {
    const { error, usage } = await run("cut", "terse", "Write a long story about a dragon.");
    expect([error?.code, usage.outputTokens]).toEqual(["max_output_tokens", 16]);
  });

  test("an image that the model cannot see is left out, and the run says so", async () => {
    const image = { type: "image", mimeType: "image/png", data: "aGk=" };
    const { warnings } = await run("image", "terse", [
      { type: "text", text: "What is this?" },
      image,
    ]);
    expect(warnings).toMatchObject([{ code: "attachments_dropped" }]);
    expect(statuses()).toEqual([500, 200]);
  });

  test("a conversation that overflows the context is summarised, and goes on", async () => {
    const runs = [];
    const notes = (n) =>
      Array.from({ length: 24 }, (_, k) => `Parcel ${n}${k} went to depot ${k * 7}.`).join(" ");
    for (let n = 1; n <= 4; n++)
      runs.push(await run("long", "talk", `${notes(n)}\nWhat is the capital of France?`));
    expect(runs.map(({ error, status }) => error ?? status)).toEqual(Array(4).fill("completed"));
    expect(exchanges.filter(({ answer }) => answer.includes("exceed_context_size"))).not.toEqual(
      [],
    );
    expect(lastSent()).toContain("A summary of the conversation so far");
    expect(runs.reduce((sum, { usage }) => sum + usage.outputTokens, 0)).toBe(tokensWritten());
  });
});
