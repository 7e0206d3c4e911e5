// From a document, through `toolpost import` and a real bundle, to the bytes that an API receives.
import { afterAll, afterEach, describe, expect, test } from "vitest";
import { openapi } from "../../../src/upstream/openapi/openapi.ts";
import { ADMIN_KEY } from "../../support/worker.ts";
import { reply, startApi } from "../fixtures/openapi/api.ts";
import {
  bodyOf,
  documentOf,
  list,
  object,
  parameter,
  ref,
  text,
} from "../fixtures/openapi/documents.ts";
import { startDevWorker } from "../fixtures/remote/dev-worker.ts";
import { connectTo, createProject } from "../fixtures/remote/project.ts";

const SECRETS = {
  SHOP_TOKEN: "token-of-the-shop",
  SHOP_KEY: "key/of the+shop",
  CHAT_TOKEN: "the-token-of-the-chat",
  CONNECTIONS_KEY: "ab".repeat(32),
  OLD_LOGIN: "ann:pass-of-ann",
};
const FORM = "application/x-www-form-urlencoded";
const binary = { type: "string", format: "binary" };
const COLORS = ["blue", "black"];
const RGB = { R: 100, G: 200 };

/** The table of styles in the OpenAPI specification: place, style, explode, then a list and an object. */
const STYLES = [
  ["path", "simple", false, "blue,black", "R,100,G,200"],
  ["path", "simple", true, "blue,black", "R=100,G=200"],
  ["path", "label", false, ".blue,black", ".R,100,G,200"],
  ["path", "label", true, ".blue.black", ".R=100.G=200"],
  ["path", "matrix", false, ";color=blue,black", ";color=R,100,G,200"],
  ["path", "matrix", true, ";color=blue;color=black", ";R=100;G=200"],
  ["query", undefined, undefined, "color=blue&color=black", "R=100&G=200"],
  ["query", "form", false, "color=blue,black", "color=R,100,G,200"],
  ["query", "spaceDelimited", false, "color=blue%20black", "color=R%20100%20G%20200"],
  ["query", "pipeDelimited", false, "color=blue%7Cblack", "color=R%7C100%7CG%7C200"],
  [
    "query",
    "deepObject",
    true,
    "color%5B0%5D=blue&color%5B1%5D=black",
    "color%5BR%5D=100&color%5BG%5D=200",
  ],
  ["header", "simple", false, "blue,black", "R,100,G,200"],
  ["header", "simple", true, "blue,black", "R=100,G=200"],
  ["cookie", "form", false, "color=blue,black", "color=R,100,G,200"],
].map(([place, style, explode, ofList, ofObject], index) => ({
  place,
  style,
  explode,
  ofList,
  ofObject,
  id: `style${index}`,
}));

const styled = STYLES.map(({ id, place, style, explode }) => [
  id,
  {
    at: place === "path" ? `get /${id}/{color}` : undefined,
    parameters: [parameter(place, "color", { style, explode, schema: {} })],
  },
]);

const shop = documentOf(
  {
    ...Object.fromEntries(styled),
    "orders/get": {
      at: "get /orders/{id}",
      parameters: [
        parameter("path", "id"),
        parameter("header", "Authorization"),
        parameter("header", "X-Note"),
      ],
      responses: {
        200: {
          content: { "application/json": { schema: object({ id: text }, { required: ["id"] }) } },
        },
      },
    },
    list: {
      parameters: [
        parameter("query", "page", { schema: { type: "integer" } }),
        parameter("query", "filter", { schema: { type: "object" } }),
        parameter("query", "where", {
          content: { "application/json": { schema: object() } },
          schema: undefined,
        }),
        parameter("query", "path", { allowReserved: true }),
      ],
    },
    remove: { at: "delete /orders/{id}" },
    optional: { requestBody: { ...bodyOf(object({ note: text })), required: false } },
    create: { requestBody: bodyOf(object({ note: text })) },
    guarded: { requestBody: bodyOf(object({ note: text })) },
    slow: { requestBody: bodyOf(object({ note: text })) },
    lost: { requestBody: bodyOf(object({ note: text })) },
    trimmed: { requestBody: bodyOf(object({ note: text })) },
    pay: {
      parameters: [parameter("header", "Idempotency-Key")],
      requestBody: bodyOf(object({ note: text })),
    },
    rename: {
      at: "put /users/{name}",
      parameters: ["path", "query", "header"].map((place) => parameter(place, "name")),
      requestBody: bodyOf(object({ name: text })),
    },
    tag: { requestBody: bodyOf(list) },
    plant: { requestBody: bodyOf(ref("Tree")) },
    adopt: { requestBody: bodyOf(object({ pet: ref("Pet") })) },
    form: {
      requestBody: bodyOf(
        object({ note: text, tags: list, meta: object(), card: object() }),
        FORM,
        {
          encoding: { card: { style: "deepObject", explode: true } },
        },
      ),
    },
    upload: {
      requestBody: bodyOf(
        object({ files: { type: "array", items: binary }, note: text, meta: object() }),
        "multipart/form-data",
      ),
    },
    put: { requestBody: bodyOf(binary, "image/png") },
    download: { responses: { 302: {} } },
    mine: {
      at: "post /teams/{team}/notes",
      parameters: [parameter("path", "team"), parameter("query", "region")],
      requestBody: bodyOf(
        object({ team: text }, { additionalProperties: true, required: ["team"] }),
      ),
    },
    nobodys: { parameters: [parameter("query", "tenant")] },
    chat: { parameters: [parameter("query", "token")] },
    sized: { parameters: [parameter("query", "limit"), parameter("query", "after")] },
    spread: {
      requestBody: bodyOf(object({ team: text, meta: object() }), FORM, {
        encoding: { meta: { explode: true } },
      }),
    },
  },
  {
    components: {
      schemas: {
        Tree: object(
          {
            id: { ...text, readOnly: true },
            secret: { ...text, writeOnly: true },
            children: { type: "array", items: ref("Tree") },
          },
          { required: ["id", "secret"] },
        ),
        Pet: object({ kind: text }, { oneOf: [ref("Cat"), ref("Dog")], required: ["kind"] }),
        Cat: {
          allOf: [ref("Pet"), object({ lives: { type: "integer" } }, { required: ["lives"] })],
        },
        Dog: { allOf: [ref("Pet"), object({ bark: text }, { required: ["bark"] })] },
      },
    },
  },
);

const old = `swagger: "2.0"
info: { title: Old, version: 1 }
basePath: /ignored
paths:
  /find:
    get:
      operationId: find
      parameters:
        - { in: query, name: csv, type: array, items: { type: string } }
        - { in: query, name: tsv, type: array, items: { type: string }, collectionFormat: tsv }
        - { in: query, name: multi, type: array, items: { type: string }, collectionFormat: multi }
  /files:
    post:
      operationId: upload
      parameters: [{ in: formData, name: file, type: file, required: true }]
    put:
      operationId: save
      parameters: [{ in: body, name: it, schema: { properties: { note: { type: string } } } }]
`;

const [api, elsewhere] = [await startApi(), await startApi()];
const project = createProject();
project.write("shop.json", JSON.stringify(shop));
project.write("old.yaml", old);
for (const args of [
  ["shop", "shop.json", "--url", `${api.url}/v2/`],
  [
    "keyed",
    "shop.json",
    "--url",
    api.url,
    "--bearer",
    "SHOP_TOKEN",
    "--query",
    "api_key={{SHOP_KEY}}",
  ],
  ["old", "old.yaml", "--url", api.url, "--basic", "OLD_LOGIN"],
]) {
  expect(await project.cli(["import", ...args])).toMatchObject({ code: 0, stderr: "" });
}
const settings = `fixed: { Team: ({ caller }) => caller.id },
  tools: {
    orders_get: { name: "order", description: "An order." },
    guarded: { approval: true },
    slow: { timeout: 200 },
    pay: { effect: "idempotent" },
    trimmed: { output: (body) => ({ id: body.order.id }) },
    mine: { fixed: { region: "eu" } },
    nobodys: { fixed: { tenant: ({ caller }) => caller.tenant } },
    chat: { fixed: { token: ({ env }) => env.CHAT_TOKEN } },
    lost: {
      reconcile: async ({ note }, ctx, read) => ({ status: "done", output: await read("orders_get", { id: note }) }),
    },
  },
});`;
project.write("tools/shop.ts", project.read("tools/shop.ts").replace(/tools: \{.*/s, settings));
project.write(
  "worker.ts",
  `import { agent, connection, createWorker, openapi } from "toolpost";
import lock from "./tools/shop.lock.json";
import services from "./tools/index.ts";
import { shop } from "./tools/shop.ts";
const { fetch, Session, Directory } = createWorker({
  services: [...services, openapi("own", { lock, connection: connection("own", { type: "token" }) })],
  agents: [agent("pager", { instructions: "Page.", model: "lister/it", tools: [shop.tools.list] })],
  providers: {
    lister: {
      limits: { contextTokens: 100_000, outputTokens: 1000 },
      generate: async ({ messages }) =>
        messages.at(-1).role === "tool"
          ? { text: messages.at(-1).content }
          : { text: "", calls: [{ name: "shop_list", input: {} }] },
    },
  },
  limits: { retryDelayMs: 5, reconcileDelayMs: 5 },
});
export { Session, Directory };
export default { fetch };`,
);
const worker = await startDevWorker(project.path("worker.ts"), SECRETS);

afterEach(() => {
  api.reset();
  expect(elsewhere.requests).toEqual([]);
});

afterAll(async () => {
  await worker.close();
  for (const server of [api, elsewhere]) server.stop();
  project.remove();
});

/** Unless it is given, each input differs, so that no call is taken for a repeat of another. */
async function call(tool, input = { note: crypto.randomUUID() }) {
  return (await worker.api(`tools/${tool.includes(".") ? tool : `shop.${tool}`}`, input)).body;
}

async function sent(tool, input) {
  expect(await call(tool, input)).toMatchObject({ status: "ok" });
  return api.requests.at(-1);
}

async function expectRefused(tool, input, reason) {
  const { error } = await call(tool, input);
  expect(error).toEqual({ code: "invalid_input", message: expect.stringContaining(reason) });
  expect(api.requests).toEqual([]);
}

const formOf = ({ bytes, headers }) => new Response(bytes, { headers }).formData();
const { tools } = (await worker.api("tools")).body;

describe("parameters", () => {
  test.each(STYLES)(
    "in the $place, in the style $style, with explode $explode",
    async ({ id, place, ofList, ofObject }) => {
      const written = [];
      for (const color of [COLORS, RGB]) {
        const { url, headers } = await sent(id, { color });
        written.push(
          { header: headers.color, cookie: headers.cookie }[place] ??
            url.slice(`/v2/${id}/`.length),
        );
      }
      expect(written).toEqual([ofList, ofObject]);
    },
  );

  test("as JSON, with reserved characters, or left out", async () => {
    const { url } = await sent("list", { where: { a: "b&c" }, path: "a/b:c&d#e", page: null });
    expect(url).toBe("/v2/list?path=a/b:c%26d%23e&where=%7B%22a%22%3A%22b%26c%22%7D");
  });

  test("of OpenAPI 2", async () => {
    const { url } = await sent("old.find", { csv: ["a,b", "c"], tsv: COLORS, multi: COLORS });
    expect(url).toBe("/find?csv=a%2Cb,c&multi=blue&multi=black&tsv=blue%09black");
  });

  test("that clash each go to their own place", async () => {
    const input = { name: "body", name_path: "p", name_query: "q", name_header: "h" };
    expect(await sent("rename", input)).toMatchObject({
      method: "PUT",
      url: "/v2/users/p?name=q",
      headers: { name: "h" },
      body: '{"name":"body"}',
    });
  });

  test.each([
    ["a/b?c#d", "a%2Fb%3Fc%23d"],
    ["%2e%2e", "%252e%252e"],
    [`//${elsewhere.url.slice(7)}`, encodeURIComponent(`//${elsewhere.url.slice(7)}`)],
    ["{id} é...", "%7Bid%7D%20%C3%A9..."],
  ])("the path value %s stays in its segment", async (id, segment) => {
    expect((await sent("order", { id })).url).toBe(`/v2/orders/${segment}`);
  });

  test.each(["", ".", "..", "../admin", "a\\..\\b", "..;", "/"])(
    "the path value %j is refused",
    (id) => expectRefused("order", { id }, "{id} in the path"),
  );

  test("a header is one line", () =>
    expectRefused("order", { id: "1", "X-Note": "a\r\nHost: b" }, "X-Note must be one line"));

  test("an exploded object cannot pose as a credential or another parameter", async () => {
    await expectRefused("keyed.list", { filter: { API_KEY: "mine" } }, "filter cannot set API_KEY");
    await expectRefused("list", { filter: { page: 2 } }, "filter cannot set page");
    await expectRefused("list", { filter: { "page[]": 2 } }, "filter cannot set page[]");
    await expectRefused("list", { filter: { _method: "DELETE" } }, "filter cannot set _method");
    await expectRefused("spread", { meta: { team: "theirs" } }, "meta cannot set team");
  });

  test("a misspelt one does not join the body", () =>
    expectRefused("create", { nte: "a" }, "nte: unknown field"));
});

describe("a body", () => {
  test("of JSON is the input's other fields, or `body` if it is no object", async () => {
    const headers = { "content-type": "application/json" };
    expect(await sent("create", {})).toMatchObject({ method: "POST", headers, body: "{}" });
    expect(await sent("tag", { body: COLORS })).toMatchObject({
      headers,
      body: '["blue","black"]',
    });
    expect(await sent("old.save", { note: "a" })).toMatchObject({ headers, body: '{"note":"a"}' });
    expect((await sent("optional", {})).body).toBe("");
    expect((await sent("old.save", {})).body).toBe("{}");
  });

  test("of a form is not sent as JSON", async () => {
    const input = { note: "a b&c", tags: COLORS, meta: { a: 1 }, card: { exp: { year: 2030 } } };
    const request = await sent("form", input);
    expect(request.headers["content-type"]).toBe(FORM);
    expect([...(await formOf(request))]).toEqual([
      ["note", "a b&c"],
      ["tags", "blue"],
      ["tags", "black"],
      ["meta", '{"a":1}'],
      ["card[exp][year]", "2030"],
    ]);
  });

  test("of several parts has its files last", async () => {
    const files = ["/wA=", { text: "é", filename: "a.txt", contentType: "text/plain" }];
    const form = await formOf(await sent("upload", { files, note: "a", meta: { a: 1 } }));
    expect([...form].slice(0, 2)).toEqual([
      ["note", "a"],
      ["meta", '{"a":1}'],
    ]);
    const [first, second] = form.getAll("files");
    expect([...(await first.bytes())]).toEqual([255, 0]);
    expect([second.name, second.type, await second.text()]).toEqual(["a.txt", "text/plain", "é"]);
    expect(
      await (await formOf(await sent("old.upload", { file: btoa("hi") }))).get("file").text(),
    ).toBe("hi");
  });

  test("of several parts gives JSON its type, and keeps names and line ends as they are", async () => {
    const files = [{ text: "", filename: 'a"\r\nb' }];
    const request = await sent("upload", { files, note: "a\nb", meta: { a: 1 } });
    expect(request.body).toContain('name="meta"\r\nContent-Type: application/json\r\n\r\n{"a":1}');
    const form = await formOf(request);
    expect([form.get("note"), form.get("files").name]).toEqual(["a\nb", files[0].filename]);
  });

  test("of bytes is given as base64", async () => {
    await expectRefused("put", { body: "not base64!" }, "body is not base64");
    const { headers, bytes } = await sent("put", { body: "/wA=" });
    expect([headers["content-type"], ...bytes]).toEqual(["image/png", 255, 0]);
  });

  test("may be recursive, and has writeOnly fields but no readOnly ones", async () => {
    const deep = (leaf) => ({ secret: "a", children: [{ secret: "b", children: [leaf] }] });
    await expectRefused("plant", deep({}), "children[0].children[0].secret: is required");
    await expectRefused("plant", { secret: "a", id: "1" }, "id: unknown field");
    expect(JSON.parse((await sent("plant", deep({ secret: "c" }))).body)).toEqual(
      deep({ secret: "c" }),
    );
  });

  test("may be a union whose branches inherit from it", async () => {
    await expectRefused("adopt", { pet: { kind: "cat" } }, "lives: is required");
    await sent("adopt", { pet: { kind: "cat", lives: 9 } });
  });
});

describe("a response", () => {
  const json = { "content-type": "application/json" };
  test.each([
    ["breaks its schema", reply(200, { id: 7, extra: null }), { id: 7, extra: null }],
    ["is not the JSON that it claims", reply(200, "{oops", json), "{oops"],
    [
      "is JSON with a BOM and another type",
      reply(200, "\uFEFF[1]", { "content-type": "text/plain" }),
      [1],
    ],
    [
      "has a long number",
      reply(200, '{"id":12345678901234567890}', json),
      { id: "12345678901234567890" },
    ],
    [
      "is Latin-1",
      reply(200, Buffer.from([0xe9]), { "content-type": "text/csv; charset=ISO-8859-1" }),
      "é",
    ],
    ["is a form", reply(200, "a=1", { "content-type": FORM }), "a=1"],
    ["is empty", reply(204), null],
    [
      "is only a location",
      reply(201, "", { location: "/orders/8" }),
      { location: `${api.url}/orders/8` },
    ],
    [
      "is an image",
      reply(200, Buffer.from([255, 0]), { "content-type": "image/png" }),
      { content: [{ type: "image", mimeType: "image/png", data: "/wA=" }] },
    ],
  ])("that %s is delivered", async (_what, answer, expected) => {
    api.answer = answer;
    const { status, output } = await call("order", { id: "1" });
    expect({ status, output }).toEqual({ status: "ok", output: expected });
  });

  test("that is too large leaves a write ok", async () => {
    api.answer = reply(200, Buffer.alloc(9 * 1024 * 1024));
    expect(await call("create")).toMatchObject({
      status: "ok",
      outputError: { code: "output_too_large" },
    });
  });

  test("that has a next page says so over HTTP, over MCP and to a model", async () => {
    const link = `</v2/list?page=9>; rel="last", <${api.url}/v2/list?page=2>; rel="next"`;
    api.answer = reply(200, [1], { link });
    const { output, nextPage } = await call("list", { path: "a" });
    expect(output).toEqual([1]);
    expect(nextPage).toEqual({ url: `${api.url}/v2/list?page=2`, input: { path: "a", page: 2 } });
    const rpc = await worker.api("execute", { jsonrpc: "2.0", id: 1, method: "shop.list" });
    expect(rpc.body).toMatchObject({ result: [1], nextPage: { input: { page: 2 } } });

    const advice = 'call this tool with {"page":2}';
    const client = await connectTo(`${worker.url}/mcp`);
    const { content, structuredContent } = await client.callTool({
      name: "shop_list",
      arguments: {},
    });
    await client.close();
    expect(content).toMatchObject([{ text: "[1]" }, { text: expect.stringContaining(advice) }]);
    expect(Object.values(structuredContent)).toEqual([[1], expect.stringContaining(advice)]);
    const run = await worker.api("runs", { agent: "pager", input: "Go." });
    expect(run.body).toMatchObject({ status: "completed", text: expect.stringContaining(advice) });
  });
});

test.each([
  ["sized?limit=30", { limit: "30" }],
  ["other?limit=30&after=b&seen=1", { limit: "30", after: "b" }],
  ["sized?limit=30&from=b", undefined],
  ["sized/2?limit=30", undefined],
])("the link %s has an input only if that gives another page", async (link, input) => {
  api.answer = reply(200, [], { link: `<${link}>; rel=next` });
  expect((await call("sized", {})).nextPage).toEqual({ url: `${api.url}/v2/${link}`, input });
});

describe("outcomes", () => {
  const cut = (response) => response.destroy();
  const cutLate = (response) =>
    response.writeHead(200, { "content-length": 9 }).write("{", () => cut(response));

  test("GET is a read, and the rest are writes", () => {
    expect(["list", "create", "rename"].map((name) => tools[`shop.${name}`].effect)).toEqual([
      "read",
      "write",
      "write",
    ]);
  });

  test.each([400, 404, 409, 429])("a %d is an error with the API's message", async (status) => {
    api.answer = reply(status, { message: "No stock." });
    const error = { code: "tool_error", message: `HTTP ${status} {"message":"No stock."}` };
    expect(await call("create")).toMatchObject({ status: "error", error });
    expect(api.requests).toHaveLength(1);
  });

  test.each([
    ["a 500", reply(500)],
    ["a 503", reply(503)],
    ["a cut", cut],
    ["a cut in the body", cutLate],
    ["a 303", reply(303, "", { location: "/orders/1" })],
  ])("after %s a write is unknown, and is not sent again", async (what, answer) => {
    api.answer = answer;
    const first = await call("create", { note: what });
    expect(first.status).toBe("unknown");
    expect((await call("create", { note: what })).callId).toBe(first.callId);
    expect(api.requests).toHaveLength(1);
  });

  test.each([
    ["DELETE", "remove", { id: "cut" }],
    ["POST", "optional", {}],
  ])(
    "a bare %s is not sent again when a reused connection is cut",
    async (_method, tool, input) => {
      await sent("list", {});
      api.reset().answer = cut;
      expect((await call(tool, input)).status).toBe("unknown");
      expect(api.requests).toHaveLength(1);
    },
  );

  test("a DELETE reaches a server that insists on a length", async () => {
    api.answer = (response, { headers }) => reply(headers["content-length"] ? 204 : 411)(response);
    await sent("remove", { id: "1" });
  });

  test("after a timeout a write is unknown", async () => {
    api.answer = () => {};
    expect(await call("slow")).toMatchObject({ status: "unknown", error: { code: "timeout" } });
    await expect.poll(() => api.requests).toHaveLength(1);
  });

  test.each([
    ["a 502", reply(502, "Down."), 3, "upstream_error"],
    ["a cut in the body", cutLate, 3, "upstream_error"],
    ["a 429", reply(429), 3, "tool_error"],
    ["a 429 for an hour", reply(429, "", { "retry-after": "3600" }), 1, "tool_error"],
    ["a 404", reply(404), 1, "tool_error"],
  ])(
    "a read that gets %s is sent again only if that may help",
    async (_what, answer, times, code) => {
      api.answer = answer;
      expect(await call("list", {})).toMatchObject({ status: "error", error: { code } });
      expect(api.requests).toHaveLength(times);
    },
  );

  test("an idempotent change is sent again with its callId as the key", async () => {
    api.answer = (response) => reply(api.requests.length === 1 ? 500 : 200)(response);
    const { status, callId } = await call("pay");
    expect(status).toBe("ok");
    expect(api.requests.map(({ headers }) => headers["idempotency-key"])).toEqual([callId, callId]);
    expect(Object.keys(tools["shop.pay"].parameters.properties)).toEqual(["note"]);
  });

  test("a refusal of the second attempt does not settle the first", async () => {
    api.answer = (response) => reply(api.requests.length === 1 ? 500 : 409)(response);
    expect((await call("pay")).status).toBe("unknown");
  });

  test("reconcile settles a write through a read", async () => {
    api.answer = (response, { method }) =>
      (method === "POST" ? cut : reply(200, { id: "n1" }))(response);
    const { callId } = await call("lost", { note: "n1" });
    await expect
      .poll(async () => (await worker.api(`calls/${callId}`)).body)
      .toMatchObject({ status: "ok", output: { id: "n1" } });
    expect(api.requests.map(({ url }) => url)).toEqual(["/v2/lost", "/v2/orders/n1"]);
  });
});

describe("credentials", () => {
  test("none is sent unless it is named, and never the caller's", async () => {
    expect((await sent("order", { id: "1" })).headers).not.toHaveProperty("authorization");
    expect(Object.keys(tools["shop.order"].parameters.properties)).toEqual(["X-Note", "id"]);
  });

  test("a bearer token, a key in the query and a basic login are sent", async () => {
    expect(await sent("keyed.list", { page: 1 })).toMatchObject({
      url: `/list?api_key=${encodeURIComponent(SECRETS.SHOP_KEY)}&page=1`,
      headers: { authorization: `Bearer ${SECRETS.SHOP_TOKEN}` },
    });
    expect((await sent("old.find", {})).headers.authorization).toBe(
      `Basic ${btoa(SECRETS.OLD_LOGIN)}`,
    );
  });

  test("a connection sends each caller's own token, and asks for another after a 401", async () => {
    const connect = (token) =>
      fetch(`${worker.url}/agents/api/v1/connections/own`, {
        method: "PUT",
        headers: { authorization: `Bearer ${ADMIN_KEY}` },
        body: JSON.stringify({ token }),
      });
    await connect("expired-token");
    api.answer = (response, { headers }) =>
      reply(
        headers.authorization === "Bearer fresh-token" ? 200 : 401,
        headers.authorization,
      )(response);
    const { status, callId } = await call("own.create");
    expect(status).toBe("input_required");
    await connect("fresh-token");
    await expect
      .poll(async () => (await worker.api(`calls/${callId}`)).body)
      .toMatchObject({ status: "ok", output: "Bearer [secret]" });
    expect(api.requests).toHaveLength(2);
  });

  test.each([200, 401, 500])("one that a %d quotes does not reach the caller", async (status) => {
    api.answer = (response, { url, headers }) =>
      reply(status, [url, headers.authorization], { link: `<${url}>; rel=next` })(response);
    for (const tool of ["keyed.list", "old.find"]) {
      const answer = JSON.stringify(await call(tool, {}));
      expect(answer).toContain("[secret]");
      expect(answer).not.toMatch(new RegExp(`of.the.shop|of%20the|${btoa(SECRETS.OLD_LOGIN)}`));
    }
  });

  test.each([
    ["PHP", "key\\/of the+shop"],
    [".NET", "key/of the\\u002Bshop"],
    ["a form", "key%2fof+the%2bshop"],
  ])("one that is escaped as by %s does not either", async (_how, escaped) => {
    api.answer = reply(200, `["${escaped}"]`, { "content-type": "application/json" });
    expect((await call("keyed.list", {})).output).toEqual(["[secret]"]);
  });

  test("nor does one that is a fixed value", async () => {
    api.answer = (response, { url }) => reply(200, [url], { link: `<${url}>; rel=next` })(response);
    expect(await call("chat", {})).toMatchObject({
      output: ["/v2/chat?token=[secret]"],
      nextPage: { url: `${api.url}/v2/chat?token=[secret]` },
    });
  });

  test.each([elsewhere.url, ""])("they follow no redirect, as to %j", async (origin) => {
    api.answer = reply(307, "", { location: `${origin}/moved` });
    const error = {
      code: "upstream_error",
      message: expect.stringContaining("/moved is not followed"),
    };
    expect(await call("keyed.list", {})).toMatchObject({ status: "error", error });
    expect(await call("keyed.create")).toMatchObject({ status: "error", error });
    expect(api.requests).toHaveLength(2);
  });

  test("a read without any follows one, within its origin", async () => {
    api.answer = (response, { url }) =>
      reply(301, "", { location: url === "/moved" ? elsewhere.url : "/moved" })(response);
    expect((await call("list", {})).error.message).toContain(elsewhere.url);
    expect(api.requests.map(({ url }) => url)).toEqual(["/v2/list", "/moved"]);
  });

  test("a redirect that the document declares is the output", async () => {
    api.answer = reply(302, "Found", { location: `${elsewhere.url}/a.zip` });
    expect((await call("keyed.download", {})).output).toEqual({
      location: `${elsewhere.url}/a.zip`,
    });
  });
});

describe("the user's file", () => {
  test("renames and describes a tool", () => {
    expect(tools["shop.order"]).toMatchObject({
      description: "An order.",
      returns: { description: "An object with id." },
    });
    expect(tools).not.toHaveProperty(["shop.orders_get"]);
  });

  test("makes a write wait for approval", async () => {
    const { status, callId } = await call("guarded");
    expect([status, api.requests]).toEqual(["pending", []]);
    expect((await worker.api(`calls/${callId}/approve`, {})).body.status).toBe("ok");
    expect(api.requests).toHaveLength(1);
  });

  test("fixes fields, which a caller then neither sees nor sets", async () => {
    expect(tools["shop.mine"].parameters).toMatchObject({ properties: {}, required: [] });
    for (const field of ["team", "Team", "team[]", "team_path", "region"]) {
      await expectRefused("mine", { [field]: "theirs" }, `${field} cannot be set`);
    }
    expect(await sent("mine", { note: "a" })).toMatchObject({
      url: "/v2/teams/admin/notes?region=eu",
      body: '{"note":"a","team":"admin"}',
    });
  });

  test("a fixed field without a value stops the call", async () => {
    expect((await call("nobodys", {})).error.code).toBe("blocked");
    expect(api.requests).toEqual([]);
  });

  test("trims an output, and a fault in that leaves the write ok", async () => {
    expect(await call("trimmed")).toMatchObject({
      status: "ok",
      outputError: { code: "invalid_output" },
    });
    api.answer = reply(200, { order: { id: 1, lines: [] } });
    expect((await call("trimmed")).output).toEqual({ id: 1 });
  });

  const lock = project.lock("shop");
  lock.tools.list.tags = ["Order Lists"];

  test("chooses operations by name or tag, and sets approval for every change", () => {
    const only = ["orders/get", "tri*", "tag:order lists", "pay"];
    const chosen = openapi("shop", {
      lock,
      only,
      approval: true,
      tools: { pay: { approval: false } },
    });
    const approvals = Object.values(chosen.tools).map(({ name, approval }) => [name, approval]);
    expect(approvals).toEqual([
      ["list", undefined],
      ["orders_get", undefined],
      ["pay", false],
      ["trimmed", true],
    ]);
  });

  test.each([
    [{ tools: { craete: {} } }, 'no tool "craete"'],
    [{ tools: { create: { aproval: true } } }, 'did you mean "approval"?'],
    [{ tools: { create: { name: "list" } } }, 'two of its tools are named "list"'],
    [{ tools: { mine: { fixed: { regoin: "eu" } } } }, 'mine has no "regoin" to fix'],
    [{ fixed: { tem: "a" } }, 'no operation has a "tem" to fix'],
    [{ only: ["tag:none"] }, 'no operation matches "tag:none"'],
    [{ url: api.url }, "it is in the lock"],
    [{ lock: {} }, '"toolpost import" wrote'],
  ])("with %j stops the Worker", (options, reason) => {
    expect(() => openapi("shop", { lock, ...options })).toThrow(reason);
  });
});
