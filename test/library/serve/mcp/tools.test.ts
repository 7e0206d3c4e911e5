import { content, service, ToolError } from "toolpost";
import { testWorker } from "toolpost/testing";
import { describe, expect, test } from "vitest";
import * as z from "zod";
import { CLIENTS, connect, keyOf, read, textOf, withKeys, write } from "./support.ts";

const image = { type: "image", mimeType: "image/png", data: "AAAA" };
const receipt = z.object({ id: z.string() });
const serve = (tools, options = {}) =>
  testWorker({ services: [service("shop", { tools })], ...options });

describe.each(CLIENTS)("a %s client", (kind) => {
  const isModern = kind === "2026-07-28";

  test("lists what its key may call, with annotations, and calls_get only if a call can wait", async () => {
    const worker = await testWorker({
      services: [
        service("shop", {
          tools: {
            get: read(() => 1),
            set: write(() => 1, { effect: "idempotent" }),
            pay: write(() => 1),
          },
        }),
        service("clock", { tools: { now: read(() => 1) } }),
      ],
      env: withKeys({ reader: ["call:shop.get"] }),
    });
    const { tools } = await connect(worker, kind);
    expect(
      tools.map(({ name, annotations: a }) => [
        name,
        a.readOnlyHint,
        a.idempotentHint,
        a.destructiveHint,
      ]),
    ).toEqual([
      ["shop_get", true, true, false],
      ["shop_set", false, true, true],
      ["shop_pay", false, false, true],
      ["clock_now", true, true, false],
      ["calls_get", true, true, false],
    ]);

    const reader = await connect(worker, kind, { key: keyOf("reader") });
    expect(reader.tools.map(({ name }) => name)).toEqual(["shop_get"]);
    const refused = await reader.call("shop_pay");
    expect([refused.isError, textOf(refused)]).toEqual([
      true,
      'forbidden: This needs the grant "call:shop.pay".',
    ]);

    const clock = await connect(worker, kind, { path: "/mcp/clock/" });
    expect(clock.tools.map(({ name }) => name)).toEqual(["clock_now"]);
    await expect(clock.call("shop_get")).rejects.toMatchObject({ code: -32602 });
  });

  test("gets text, structured output and content blocks", async () => {
    const tree = z.array(z.union([z.number(), z.lazy(() => tree)]));
    const { call } = await connect(
      await serve({
        object: read(() => ({ id: "AB-1" }), {
          output: z.object({ id: z.string().regex(/^[a-z\d-]+$/i) }),
        }),
        words: read(() => "plain"),
        tree: read(() => [1, [2]], { output: tree }),
        grow: write(() => [1, [2]], { output: tree }),
        chart: read(() => content([image], { id: "c" }), { output: receipt }),
      }),
      kind,
    );
    const object = await call("shop_object");
    expect(object).toMatchObject({
      content: [{ text: '{"id":"AB-1"}' }],
      structuredContent: { id: "AB-1" },
    });
    expect(object._meta).toMatchObject({
      "toolpost/callId": expect.stringMatching(/^call_/),
      "toolpost/status": "ok",
    });
    expect(textOf(await call("shop_words"))).toBe("plain");
    for (const name of ["shop_tree", "shop_grow"]) {
      expect((await call(name)).structuredContent).toEqual(
        isModern ? [1, [2]] : { result: [1, [2]] },
      );
    }
    expect(await call("shop_chart")).toMatchObject({
      content: [image],
      structuredContent: { id: "c" },
    });
  });

  test("finds a document's text in the structured content too, whatever the schema", async () => {
    const blocks = [
      { type: "text", text: "Title" },
      image,
      { type: "resource", resource: { uri: "doc://1", text: "Body" } },
    ];
    const cases = {
      bare: [{ bytes: 9 }],
      bareNumber: [9],
      closed: [{ bytes: 9 }, z.object({ bytes: z.int() })],
      open: [{ bytes: 9 }, { type: "object", required: ["bytes"] }],
      record: [{ bytes: 9 }, z.record(z.string(), z.int())],
      list: [[9], z.array(z.int())],
      nothing: [undefined, z.null()],
    };
    for (const define of [read, write]) {
      const tools = Object.entries(cases).map(([name, [data, output]]) => [
        name,
        define(() => content(blocks, data), { output }),
      ]);
      const { call } = await connect(await serve(Object.fromEntries(tools)), kind);
      for (const [name, [data = null]] of Object.entries(cases)) {
        const result = await call(`shop_${name}`);
        expect(result.content, name).toEqual(blocks);
        expect(result.structuredContent, name).toEqual({
          ...(data?.bytes ? data : { result: data }),
          "toolpost/text": "Title\nBody",
        });
        if (define === read) continue;
        const later = await call("calls_get", { callId: result._meta["toolpost/callId"] });
        expect(later.structuredContent["toolpost/text"], name).toMatch(/^ok: .*\nTitle\nBody$/);
      }
    }
  });

  test("gets no second copy of text that only repeats the data", async () => {
    const say = (texts, data) =>
      read(() =>
        content(
          texts.map((text) => ({ type: "text", text })),
          data,
        ),
      );
    const { call } = await connect(
      await serve({
        whole: say(['{ "b": 2, "a": 1 }'], { a: 1, b: 2 }),
        items: say(["one", '{"n": 2}'], { result: ["one", { n: 2 }] }),
      }),
      kind,
    );
    expect((await call("shop_whole")).structuredContent).toEqual({ a: 1, b: 2 });
    expect((await call("shop_items")).structuredContent).toEqual({ result: ["one", { n: 2 }] });
  });

  test("is told an error's code, and never an exception's text", async () => {
    const { call } = await connect(
      await serve({
        find: read(() => Promise.reject(new ToolError("No such order.", { code: "no_order" })), {
          input: receipt,
          output: receipt,
        }),
        crash: read(() => Promise.reject(new Error("password=hunter2")), {
          retry: { attempts: 1 },
        }),
        broken: read(() => content([{ ...image, data: "data:image/png;base64,AAAA" }])),
      }),
      kind,
    );
    const results = [
      await call("shop_find", { id: "1" }),
      await call("shop_find", { id: 1 }),
      await call("shop_crash"),
      await call("shop_broken"),
    ];
    expect(results.map(({ isError }) => isError)).toEqual([true, true, true, true]);
    expect(results.map(textOf)).toEqual([
      "no_order: No such order.",
      expect.stringMatching(/^invalid_input: .*id/),
      expect.stringMatching(/^internal: (?!.*hunter2)/),
      expect.stringMatching(/^invalid_output: .*base64/),
    ]);
  });

  test("hears of progress from a read and from a change", async () => {
    const run = async (_input, ctx) => {
      for (const progress of [1, 1, 2]) ctx.progress({ progress, total: 2 });
      await expect.poll(() => heard.length).toBe(2);
      return "done";
    };
    let heard = [];
    const { call } = await connect(await serve({ scan: read(run), move: write(run) }), kind);
    for (const name of ["shop_scan", "shop_move"]) {
      heard = [];
      expect(
        textOf(await call(name, {}, { onprogress: ({ progress }) => heard.push(progress) })),
      ).toBe("done");
      expect(heard).toEqual([1, 2]);
    }
  });

  test("passes its idempotency key, session, trace and other _meta", async () => {
    let runs = 0;
    const worker = await serve({
      pay: write((_input, { meta, sessionId, traceId }) => ({
        runs: ++runs,
        meta,
        sessionId,
        traceId,
      })),
    });
    const traceId = "ab".repeat(16);
    const _meta = {
      "toolpost/idempotencyKey": "k",
      "toolpost/sessionId": "s",
      traceparent: `00-${traceId}-${"cd".repeat(8)}-01`,
      tenant: "acme",
    };
    const first = await (await connect(worker, kind)).call("shop_pay", {}, { _meta });
    expect(first.structuredContent).toEqual({
      runs: 1,
      meta: { tenant: "acme" },
      sessionId: "s",
      traceId,
    });

    const { call } = await connect(worker, kind, {
      headers: { "idempotency-key": "k", "x-session-id": "s" },
    });
    for (const options of [{}, { onprogress() {} }]) {
      expect((await call("shop_pay", {}, options))._meta["toolpost/callId"]).toBe(
        first._meta["toolpost/callId"],
      );
    }
    expect((await call("shop_pay", { other: 1 })).isError).toBe(true);
    expect(runs).toBe(1);
  });

  test("follows a pending call to its outcome, which no other caller can read", async () => {
    const worker = await serve(
      { pay: write(({ id }) => ({ id }), { input: receipt, output: receipt, approval: true }) },
      { env: withKeys({ ann: ["call:*"], bob: ["call:*"] }) },
    );
    const { call } = await connect(worker, kind, { key: keyOf("ann") });
    const pending = await call("shop_pay", { id: "1" });
    const callId = pending._meta["toolpost/callId"];
    expect(pending).toMatchObject({ isError: true, _meta: { "toolpost/status": "pending" } });
    expect(textOf(pending)).toMatch(
      new RegExp(`^pending: .*approve.*Do not repeat.*calls_get.*${callId}`),
    );
    expect((await call("shop_pay", { id: "1" }))._meta["toolpost/callId"]).toBe(callId);
    expect((await call("calls_get", { callId })).structuredContent.status).toBe("pending");

    await worker.api(`calls/${callId}/approve`, { input: { id: "2" } });
    const outcome = await call("calls_get", { callId });
    expect(outcome.structuredContent).toMatchObject({ callId, status: "ok", output: { id: "2" } });
    expect(textOf(outcome)).toContain('changed its input to {"id":"2"}');
    expect(outcome.structuredContent["toolpost/text"]).toMatch(
      /changed its input to {"id":"2"}\.$/,
    );

    const bob = await connect(worker, kind, { key: keyOf("bob") });
    expect(textOf(await bob.call("calls_get", { callId }))).toMatch(/^not_found: /);
    expect(textOf(await call("calls_get", {}))).toMatch(/^invalid_input: callId/);
  });

  test("is told not to repeat an unknown call, and can replay it once it is resolved", async () => {
    let runs = 0;
    const worker = await serve({
      pay: write(() => Promise.reject(new Error(`lost ${++runs}`)), { output: receipt }),
    });
    const { call } = await connect(worker, kind);
    const keyed = { _meta: { "toolpost/idempotencyKey": "k" } };
    const unknown = await call("shop_pay", {}, keyed);
    expect(unknown).toMatchObject({ isError: true, _meta: { "toolpost/status": "unknown" } });
    expect(textOf(unknown)).toMatch(/^unknown: .*may or may not.*Do not repeat.*calls_get/);

    await worker.api(`calls/${unknown._meta["toolpost/callId"]}/resolve`, { status: "ok" });
    expect(textOf(await call("shop_pay", {}, keyed))).toContain("the change was made");
    expect(runs).toBe(1);
  });

  test("is told which call a repeat collides with", async () => {
    let state = "idle";
    const { call } = await connect(
      await serve({
        pay: write(async () => {
          state = "running";
          await expect.poll(() => state).toBe("released");
        }),
      }),
      kind,
    );
    const first = call("shop_pay");
    await expect.poll(() => state).toBe("running");
    const repeat = await call("shop_pay");
    state = "released";
    expect(textOf(repeat)).toMatch(/^in_progress: .*calls_get/);
    expect(repeat._meta["toolpost/callId"]).toBe((await first)._meta["toolpost/callId"]);
  });

  test("never sees a completed change as a failure, whatever became of its output", async () => {
    const hooks = {
      afterToolCall: ({ tool }) => (tool.includes("masked") ? { output: "[masked]" } : undefined),
    };
    const { call, tools } = await connect(
      await serve(
        {
          object: write(() => ({ id: 1 }), { output: receipt }),
          list: write(() => "no list", { output: z.array(z.string()) }),
          record: write(() => 1, { output: z.record(z.enum(["a"]), z.number()) }),
          blocks: write(() => content([{ ...image, data: "not base64!" }])),
          masked: write(() => ({ id: "1" }), { output: receipt }),
          maskedRead: read(() => ({ id: "1" }), { output: receipt }),
          fine: write(() => ({ id: "1" }), { output: receipt }),
        },
        { hooks },
      ),
      kind,
    );
    for (const name of ["object", "list", "record", "blocks", "masked"]) {
      const result = await call(`shop_${name}`);
      expect(result.isError, name).toBeFalsy();
      expect(textOf(result), name).toMatch(/the change was made\. Do not repeat it/);
      expect(result.structuredContent["toolpost/text"], name).toBe(textOf(result));
    }
    expect(textOf(await call("shop_masked"))).toContain("[masked]");
    expect(textOf(await call("shop_maskedRead"))).toBe("[masked]");
    expect((await call("shop_fine")).structuredContent).toEqual({ id: "1" });
    expect(tools[0].outputSchema.properties.id).toEqual({ type: "string" });
  });
});
