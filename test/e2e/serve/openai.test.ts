import OpenAI from "openai";
import { describe, expect, test, vi } from "vitest";
import { ADMIN_KEY } from "../../support/worker.ts";
import { GUEST_KEY, pay, useBank } from "../fixtures/client-backend.ts";

const bank = useBank();
const connect = (apiKey = ADMIN_KEY) =>
  new OpenAI({ apiKey, baseURL: `${bank.worker.url}/agents/api/v1` });
const user = (content) => ({ role: "user", content });
const hello = { model: "teller", messages: [user("Hello")] };
const file = (file) => ({ type: "file", file });
const image = (url) => ({ type: "image_url", image_url: { url } });
const balance = { calls: [{ name: "bank_balance", input: { account: "a" } }] };
const textOf = ({ choices }) => choices[0].message.content;
const poll = (read) => expect.poll(read, { timeout: 30_000 });

test("lists as models the agents that the key may run", async () => {
  const ids = async (key) => (await connect(key).models.list()).data.map(({ id }) => id);
  expect(await ids()).toEqual(["teller", "scorer"]);
  expect(await ids(GUEST_KEY)).toEqual(["teller"]);
  expect((await connect().models.retrieve("scorer")).id).toBe("scorer");
});

describe.each([false, true])("with stream: %s", (stream) => {
  function chat(body, options, key) {
    const { completions } = connect(key).chat;
    if (!stream) return completions.create({ ...hello, ...body }, options);
    const request = { ...hello, stream_options: { include_usage: true }, ...body };
    return completions.stream(request, options).finalChatCompletion();
  }

  test("runs the agent's tools, and sums the usage", async () => {
    bank.steps = [balance, { say: ["One ", "euro."] }];
    const answer = await chat({ temperature: 0.2, tools: [], user: "u" });
    expect(answer.choices).toMatchObject([
      { finish_reason: "stop", message: { content: "One euro." } },
    ]);
    expect(answer.usage).toEqual({
      prompt_tokens: 20,
      completion_tokens: 6,
      total_tokens: 26,
      prompt_tokens_details: { cached_tokens: 8 },
    });
  });

  test("a failure before any change is an error that names its cause", async () => {
    bank.steps = [balance, { fail: "fatal" }];
    await expect(chat()).rejects.toMatchObject({
      status: 502,
      message: expect.stringMatching(/is down/),
    });
    expect(bank.seen).toHaveLength(2);
  });

  test("a failure after a change is text that names the run", async () => {
    bank.steps = [pay({ cents: 5 }), { fail: "fatal" }];
    const answer = await chat();
    const [, runId, sessionId] = textOf(answer).match(/Run (\S+) in session (\S+) failed: .*down/);
    expect(runId).toBe(answer.id);
    expect((await bank.worker.api(`sessions/${sessionId}/runs/${runId}`)).body.status).toBe(
      "failed",
    );
    expect(bank.payments).toEqual([5]);
  });

  test("a waiting run says so, and its Idempotency-Key later gives the answer", async () => {
    bank.steps = [pay({ cents: 5000 })];
    const options = { headers: { "Idempotency-Key": `waits-${stream}` } };
    const [, callId] = textOf(await chat({}, options)).match(
      /Run waits-.* is waiting .* (call_\w+)/,
    );
    await bank.worker.api(`calls/${callId}/approve`, {});
    expect(textOf(await chat({}, options))).toBe("Done.");
    expect(bank.payments).toEqual([5000]);
  });

  test("an answer that was cut ends with length", async () => {
    bank.steps = [{ say: ["Once upon"], stopped: "length" }];
    expect((await chat()).choices).toMatchObject([
      { finish_reason: "length", message: { content: "Once upon" } },
    ]);
  });

  test("a refusal ends with content_filter", async () => {
    bank.steps = [{ say: ["I will not."], stopped: "refusal" }];
    expect((await chat()).choices).toMatchObject([
      { finish_reason: "content_filter", message: { content: "I will not." } },
    ]);
    bank.steps = [pay({ cents: 5 }), { stopped: "refusal" }];
    expect(textOf(await chat())).toMatch(/failed: The model refused.* may have made changes/);
  });

  test.each([
    ["a read", balance, /was cancelled\.\]$/],
    ["a change", pay({ cents: 5 }), /was cancelled\. It may have made changes/],
  ])("a run that is cancelled after %s says so", async (what, first, ending) => {
    bank.steps = [first, { say: [null] }];
    const runId = `cancelled-${what.slice(2)}-${stream}`;
    const headers = { "Idempotency-Key": runId };
    const answer = chat({}, { headers });
    await poll(() => bank.seen).toHaveLength(2);
    const listed = async () =>
      (await bank.worker.api("sessions")).body.sessions.find((one) => one.runId === runId);
    await poll(listed).toBeDefined();
    const { sessionId } = await listed();
    await bank.worker.api(`sessions/${sessionId}/runs/${runId}/cancel`, {});
    expect(textOf(await answer)).toMatch(ending);
    expect(textOf(await answer)).toContain(`Run ${runId} in session ${sessionId}`);
  });

  test.each([
    ["before any text", [{ crash: "for good" }], 424],
    [
      "after a change",
      [pay({ cents: 5 }), { say: [null], crash: "for good" }],
      stream ? undefined : 424,
    ],
  ])("storage that fails %s is an error that is not retried", async (_when, steps, status) => {
    bank.steps = [...steps];
    const sent = vi.fn(async (url, init) => {
      if (!stream) bank.gate.resolve();
      return fetch(url, init).finally(bank.gate.resolve);
    });
    const { completions } = connect().withOptions({ fetch: sent }).chat;
    const answer = await completions
      .create({ ...hello, stream })
      .then((chunks) => Array.fromAsync(chunks))
      .catch((error) => error);
    expect(answer.message).toMatch(/Run \S+ in session \S+ cannot be reached/);
    expect(answer.status).toBe(status);
    expect(sent).toHaveBeenCalledOnce();
  });

  test("structured output is only the JSON that fitted", async () => {
    bank.steps = [{ say: ["Seven"] }, { say: ['```json\n{"score": 7}\n```'] }];
    const answer = await chat({ model: "scorer", response_format: { type: "json_object" } });
    expect(textOf(answer)).toBe('{"score":7}');
  });
});

describe("the conversation", () => {
  const chat = (messages, key) => connect(key).chat.completions.create({ ...hello, messages });

  test("calls and results in the history are only text", async () => {
    const call = { id: "c1", type: "function", function: { name: "bank_pay", arguments: "{}" } };
    await chat([
      { role: "assistant", content: "Welcome." },
      user("[1]"),
      { role: "assistant", content: null, tool_calls: [call] },
      { role: "tool", tool_call_id: "c1", content: "Approved." },
    ]);
    expect(bank.seen[0].messages).toEqual([
      user(expect.any(String)),
      { role: "assistant", content: "Welcome." },
      user("[1]"),
      { role: "assistant", content: expect.stringContaining("bank_pay") },
      user(expect.stringMatching(/c1.*Approved/s)),
    ]);
    expect(bank.payments).toEqual([]);
  });

  test("images reach the model, earlier ones too", async () => {
    const url = `${bank.worker.url}/cat.png`;
    await chat([user([image("data:image/png;base64,AAAA\r\nAAAA")]), user([image(url)])]);
    expect(bank.seen[0].messages).toEqual([
      user([{ type: "image", mimeType: "image/png", data: "AAAAAAAA" }]),
      user([{ type: "image", url }]),
    ]);
  });

  test("a PDF reaches the model, in whichever part and form a client puts it", async () => {
    const data = btoa("%PDF-1.7");
    const url = `data:application/pdf;base64,${data}`;
    await chat([
      user([file({ filename: "a.pdf", file_data: url }), file({ file_data: data }), image(url)]),
    ]);
    const pdf = { type: "file", mimeType: "application/pdf", data };
    expect(bank.seen[0].messages).toEqual([user([{ ...pdf, filename: "a.pdf" }, pdf, pdf])]);
  });

  test("system messages are added to the instructions, for any key that may run the agent", async () => {
    const system = (content) => ({ role: "system", content });
    const developer = { role: "developer", content: [{ type: "text", text: "Rhyme." }] };
    await chat([system("Be brief."), developer, user("Hi")], GUEST_KEY);
    await chat([system(""), user("Hi")], GUEST_KEY);
    expect(bank.seen.map(({ instructions }) => instructions)).toEqual([
      expect.stringMatching(/^Be a teller\.\n\n.+\n> Be brief\.\n> \n> Rhyme\.$/),
      "Be a teller.",
    ]);
  });

  test.each([
    [
      { tools: [{ type: "function", function: { name: "f" } }], tool_choice: "required" },
      /400 .*its own tools/,
    ],
    [{ n: 2 }, /400 .*one choice/],
    [{ model: "gpt-4o" }, /404 .*name an agent/],
    [{ response_format: { type: "json_object" } }, /400 .*output schema/],
    [{ messages: [] }, /400 .*end with a user message/],
    [{ messages: [user("Hi"), { role: "assistant", content: "I" }] }, /400 .*end with a user/],
    [{ messages: [user([{ type: "input_audio" }])] }, /400 .*only text, image_url and file/],
    [{ messages: [user([file({ file_id: "file-1" })])] }, /400 .*must be a PDF/],
    [
      { messages: [user([file({ file_data: "data:text/csv;base64,YSxi" })])] },
      /400 .*must be a PDF/,
    ],
    [{ messages: [user([image("cat.png")])] }, /400 .*image_url must be/],
    [{ messages: [user([image("data:image/png;base64,?")])] }, /400 .*image_url must be/],
  ])("refuses %j", async (body, reason) => {
    await expect(connect().chat.completions.create({ ...hello, ...body })).rejects.toThrow(reason);
    expect(bank.seen).toEqual([]);
  });

  test("a wrong key is an error that the client shows", async () => {
    await expect(chat(hello.messages, "wrong")).rejects.toBeInstanceOf(OpenAI.AuthenticationError);
  });
});

describe("streamed text", () => {
  async function read(onText = bank.gate.resolve) {
    let text = "";
    for await (const chunk of await connect().chat.completions.create({ ...hello, stream: true })) {
      const { content = "" } = chunk.choices[0].delta;
      if (content && !text) await onText();
      text += content;
    }
    return text;
  }

  test("arrives while the model writes, with a break between messages", async () => {
    bank.steps = [{ say: ["Let me ", null, "look."], ...balance }];
    expect(await read()).toBe("Let me look.\n\nDone.");
  });

  test("is not doubled by a retry", async () => {
    bank.steps = [{ say: ["One ", null], fail: "transient" }, { say: ["One ", "two"] }];
    expect(await read()).toBe("One two");
  });

  test("says so when the model takes it back", async () => {
    bank.steps = [{ say: ["Yes", null], fail: "transient" }, { say: ["No"] }];
    expect(await read()).toMatch(/^Yes\n\n\[The model started .*\]\n\nNo$/);
  });

  test("outlives a crash of the session's object", async () => {
    bank.steps = [{ say: ["One ", null], crash: true }, { say: ["One ", "two"] }];
    expect(await read()).toMatch(/^(One \n\n\[The model started .*\]\n\n)?One two$/);
    expect(bank.seen).toHaveLength(2);
  });

  test("ends in an error if the run then fails", async () => {
    bank.steps = [{ say: ["One ", null], fail: "fatal" }];
    await expect(read()).rejects.toThrow(/failed: .*is down/);
  });
});

describe("an SDK that retries after a lost connection", () => {
  function chat(headers) {
    bank.steps = [pay({ cents: 5 }), { say: ["Paid."] }, pay({ cents: 5 })];
    let lost = false;
    const lossy = async (url, init) => {
      const answer = fetch(url, init);
      if (lost) return answer;
      lost = true;
      await poll(() => bank.payments).toEqual([5]);
      await (await answer).text();
      throw new TypeError("fetch failed");
    };
    return connect().withOptions({ fetch: lossy }).chat.completions.create(hello, { headers });
  }

  test("gets the first run with an Idempotency-Key", async () => {
    expect(textOf(await chat({ "Idempotency-Key": "once" }))).toBe("Paid.");
    expect(bank.payments).toEqual([5]);
  });

  test("is refused without one", async () => {
    await expect(chat()).rejects.toThrow(/424 .*Idempotency-Key/);
    expect(bank.payments).toEqual([5]);
  });
});
