import { createCatalog, prompt, resource, service, ToolError } from "toolpost";
import { testWorker } from "toolpost/testing";
import { beforeAll, describe, expect, test } from "vitest";
import * as z from "zod";
import { CLIENTS, connect, keyOf, read, withKeys } from "./support.ts";

const aPrompt = (get, more = {}) => prompt({ description: "A prompt.", get, ...more });
const at = (uri, read = (variables) => variables, more = {}) =>
  resource({ uri, description: "A resource.", read, ...more });

const docs = service("docs", {
  tools: { search: read(() => []) },
  prompts: {
    greet: aPrompt((input) => JSON.stringify(input), {
      input: z.object({
        name: z.string().describe("Whom."),
        tone: z.enum(["warm", "wry", "cold"]).default("warm"),
        times: z.int().optional(),
      }),
      complete: {
        name: (typed, ctx) =>
          Array.from({ length: 150 }, (_, n) => `${ctx.arguments.tone}${typed}${n}`),
      },
    }),
    refuse: aPrompt(() => Promise.reject(new ToolError("Not today."))),
    crash: aPrompt(() => Promise.reject(new Error("password=hunter2"))),
    hang: aPrompt(() => new Promise(() => {}), { timeout: 20 }),
    malformed: aPrompt(() => [{ role: "system", content: "x" }]),
  },
  resources: {
    policy: at("docs://policy", () => "# Policy", { mimeType: "text/markdown" }),
    logo: at("docs://logo", () => new Uint8Array([1, 2, 3])),
    huge: at("docs://huge", () => "x".repeat(20_000)),
    page: at("docs://pages/{id}.json", ({ id }) => (id === "gone" ? null : { id }), {
      complete: { id: ["intro", "faq"] },
    }),
    day: at("docs://days/{year}-{month}{?zone,format}"),
    file: at("docs://files/{+path}"),
  },
});

let worker;
beforeAll(async () => {
  worker = await testWorker({
    services: [
      docs,
      service("bare", { tools: { x: read(() => 1) }, prompts: { hi: aPrompt(() => "Hi.") } }),
    ],
    env: withKeys({ partial: ["call:docs.search", "call:bare.*"] }),
    limits: { outputBytes: 10_000 },
  });
});

describe.each(CLIENTS)("over MCP, a %s client", (kind) => {
  test("lists, gets and completes prompts", async () => {
    const { client } = await connect(worker, kind);
    expect((await client.listPrompts()).prompts[0]).toEqual({
      name: "docs_greet",
      description: "A prompt.",
      arguments: [
        { name: "name", description: "Whom.", required: true },
        { name: "tone", required: false },
        { name: "times", required: false },
      ],
    });
    const { messages } = await client.getPrompt({
      name: "docs_greet",
      arguments: { name: "7", tone: "", times: "2" },
    });
    expect(messages).toEqual([
      { role: "user", content: { type: "text", text: '{"name":"7","tone":"warm","times":2}' } },
    ]);
    await expect(client.getPrompt({ name: "docs_greet" })).rejects.toThrow(/invalid_input: .*name/);
    await expect(client.getPrompt({ name: "docs_crash" })).rejects.toThrow(
      /internal: (?!.*hunter2)/,
    );

    const ref = { type: "ref/prompt", name: "docs_greet" };
    const tones = await client.complete({ ref, argument: { name: "tone", value: "W" } });
    expect(tones.completion.values).toEqual(["warm", "wry"]);
    const { completion } = await client.complete({
      ref,
      argument: { name: "name", value: "A" },
      context: { arguments: { tone: "wry" } },
    });
    expect([
      completion.values[0],
      completion.values.length,
      completion.total,
      completion.hasMore,
    ]).toEqual(["wryA0", 100, 150, true]);
  });

  test("lists, reads and completes resources", async () => {
    const { client } = await connect(worker, kind);
    expect((await client.listResources()).resources.map(({ uri }) => uri)).toEqual([
      "docs://policy",
      "docs://logo",
      "docs://huge",
    ]);
    expect((await client.listResourceTemplates()).resourceTemplates).toHaveLength(3);
    expect((await client.readResource({ uri: "docs://logo" })).contents).toEqual([
      { uri: "docs://logo", mimeType: "application/octet-stream", blob: "AQID" },
    ]);
    const uri = "docs://pages/gone.json";
    await expect(client.readResource({ uri })).rejects.toMatchObject({
      code: -32602,
      data: { uri },
    });
    const ref = { type: "ref/resource", uri: "docs://pages/{id}.json" };
    expect(
      (await client.complete({ ref, argument: { name: "id", value: "f" } })).completion.values,
    ).toEqual(["faq"]);
  });

  test("needs the whole service's grant, and sees one service at its own URL", async () => {
    for (const [options, refusal] of [
      [{ key: keyOf("partial") }, /forbidden/],
      [{ path: "/mcp/bare" }, /not_found/],
    ]) {
      const { client } = await connect(worker, kind, options);
      expect((await client.listPrompts()).prompts.map(({ name }) => name)).toEqual(["bare_hi"]);
      await expect(
        client.getPrompt({ name: "docs_greet", arguments: { name: "A" } }),
      ).rejects.toThrow(refusal);
      const ref = { type: "ref/resource", uri: "docs://pages/{id}.json" };
      await expect(client.complete({ ref, argument: { name: "id", value: "" } })).rejects.toThrow(
        refusal,
      );
    }
  });
});

describe("over HTTP", () => {
  const readUri = (uri, options) =>
    worker.api(`resources?${new URLSearchParams({ uri })}`, undefined, options);

  test("a prompt takes its arguments from the query, even one called name", async () => {
    expect((await worker.api("prompts")).body.prompts[0]).toMatchObject({
      name: "docs.greet",
      alias: "docs_greet",
    });
    const { body } = await worker.api("prompts?name=docs.greet&name=Ada&tone=wry");
    expect(body.messages[0].content.text).toBe('{"name":"Ada","tone":"wry"}');
    expect(
      (await worker.api("complete?name=docs.greet&argument=tone&value=c")).body.completion.values,
    ).toEqual(["cold"]);
  });

  test.each([
    ["prompts?name=docs.none", 404, /no prompt/],
    ["prompts?name=docs.greet&name=A&mood=x", 400, /mood: unknown field/],
    ["prompts?name=docs.refuse", 422, /^Not today\.$/],
    ["prompts?name=docs.crash", 500, /^docs.crash failed unexpectedly(?!.*hunter2)/],
    ["prompts?name=docs.hang", 504, /20 ms/],
    ["prompts?name=docs.malformed", 500, /role/],
    ["resources?uri=docs://huge", 500, /10000 bytes/],
    ["resources?uri=docs://pages/a/b.json", 404, /no resource/],
    ["complete?name=docs.greet", 400, /argument/],
  ])("%s answers %i", async (path, status, message) => {
    expect(await worker.api(path)).toMatchObject({
      status,
      body: { error: { message: expect.stringMatching(message) } },
    });
  });

  test.each([
    ["docs://pages/a.b%20c.json", { id: "a.b c" }],
    ["docs://pages/100%.json", { id: "100%" }],
    ["docs://days/2027-01", { year: "2027", month: "01" }],
    ["docs://days/2027-01?format=long&stray=1", { year: "2027", month: "01", format: "long" }],
    ["docs://files/a/b.txt", { path: "a/b.txt" }],
  ])("%s fits its template", async (uri, variables) => {
    expect((await readUri(uri)).body.contents).toEqual([
      { uri, mimeType: "application/json", text: JSON.stringify(variables) },
    ]);
  });

  test("a resource needs the whole service's grant, and a URI of sensible length", async () => {
    const key = keyOf("partial");
    expect((await readUri("docs://policy")).body.contents[0]).toMatchObject({
      mimeType: "text/markdown",
      text: "# Policy",
    });
    expect((await readUri("docs://policy", { key })).status).toBe(403);
    expect((await worker.api("resources", undefined, { key })).body).toEqual({
      resources: [],
      resourceTemplates: [],
    });
    expect((await readUri(`docs://files/${"a".repeat(5000)}`)).status).toBe(400);
  });
});

test.each([
  [{ prompts: { p: { description: "x" } } }, /prompt "s.p".*get function/],
  [{ prompts: { p: aPrompt(() => "", { description: "" }) } }, /prompt "s.p".*description/],
  [{ prompts: { p: aPrompt(() => "", { input: z.string() }) } }, /prompt "s.p".*one object/],
  [{ prompts: { p: aPrompt(() => "", { complete: { who: [] } }) } }, /prompt "s.p".*no "who"/],
  [
    { prompts: { "a.b": aPrompt(() => ""), a_b: aPrompt(() => "") } },
    /prompt "s.a_b".*s.a.b is "s_a_b"/,
  ],
  [{ resources: { r: at("policy") } }, /resource "s.r".*scheme/],
  [{ resources: { r: at("a://{x*}") } }, /resource "s.r".*may hold only/],
  [{ resources: { r: at("a://{x}{y}") } }, /resource "s.r".*ambiguous/],
  [{ resources: { r: at("a://{x}/{x}") } }, /resource "s.r".*repeats/],
  [{ resources: { q: at("a://b"), r: at("a://b") } }, /resource "s.r".*s.q is "a:\/\/b"/],
])("a definition that cannot work is named at start-up: %#", (definition, message) => {
  expect(() => createCatalog({ services: [service("s", definition)] })).toThrow(message);
});
