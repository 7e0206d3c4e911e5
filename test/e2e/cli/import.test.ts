import { existsSync } from "node:fs";
import { afterAll, afterEach, beforeEach, describe, expect, test } from "vitest";
import { discoverApi } from "../../../src/cli/import/discover.ts";
import { apiSourceFrom } from "../../../src/cli/import/source.ts";
import { compileSchema } from "../../../src/schema/compile.ts";
import { reply, startApi } from "../fixtures/openapi/api.ts";
import { bodyOf, documentOf, object, parameter, ref, text } from "../fixtures/openapi/documents.ts";
import { createProject } from "../fixtures/remote/project.ts";

const [host, elsewhere] = [await startApi(), await startApi()];
let project;

beforeEach(() => {
  project = createProject();
});
afterEach(() => {
  project.remove();
  expect(elsewhere.requests).toEqual([]);
});
afterAll(() => {
  for (const server of [host, elsewhere]) server.stop();
});

const lockAt = (document, options) =>
  discoverApi("shop", apiSourceFrom({ url: "", openapi: "" }, { document, ...options }));

/** What the CLI would lock, without the cost of starting it. */
async function lockOf(document, options) {
  const isRaw = typeof document === "string" || Buffer.isBuffer(document);
  project.write("api.yaml", isRaw ? document : JSON.stringify(document));
  const { lock, warnings } = await lockAt(project.path("api.yaml"), options);
  return { ...lock, warnings };
}

/** The input schema of an operation with this body, and what it says of an input. */
async function inputFor(schema, { schemas, required = true } = {}) {
  const requestBody = { ...bodyOf(schema), required };
  const { tools, warnings } = await lockOf(
    documentOf({ it: { requestBody } }, { components: { schemas } }),
  );
  expect(warnings).toEqual([]);
  const { check } = compileSchema(tools.it.inputSchema, "input");
  return { schema: tools.it.inputSchema, problems: (input) => check(input).problems };
}

describe("the command", () => {
  const HOSTILE = `*/ \`\${process.exit()}\` "\n\u001b[2J`;

  test("writes a service and its lock, and sync keeps the lock up to date", async () => {
    const operations = {
      [`get${HOSTILE}`]: { at: "get /a", summary: HOSTILE, tags: [HOSTILE] },
      [`pay${HOSTILE}`]: { at: "post /a", parameters: [parameter("header", "Idempotency-Key")] },
    };
    const securitySchemes = {
      key: { type: "apiKey", in: "query", name: "k" },
      odd: { type: "apiKey", name: HOSTILE },
    };
    const rest = { info: { title: HOSTILE }, components: { securitySchemes } };
    project.write("api.json", JSON.stringify(documentOf(operations, rest)));
    const { code, stdout } = await project.cli(["import", "my-shop", "./api.json"]);
    expect(code).toBe(0);
    expect(stdout).toContain('toolpost -- sync my-shop --query "k={{MY_SHOP_KEY}}"');
    expect(project.read("tools/index.ts")).toContain("export default [myShop];");
    expect(project.read("tools/my-shop.ts")).toMatch(
      /\/\/ "pay_+process\.exit_+2J": \{ effect: "idempotent" \}/,
    );
    expect(project.read("tools/my-shop.ts") + stdout).not.toMatch(/\*\/|`|exit\(/);
    const lock = project.lock("my-shop");
    expect(lock).toMatchObject({ openapi: "api.json", url: "http://127.0.0.1:1/v1" });
    expect(Object.values(lock.tools)[0].description).toBe(HOSTILE);
    expect(await project.cli(["sync", "--check"])).toMatchObject({
      code: 0,
      stdout: "my-shop: matches its lock.\n",
    });

    project.write("api.json", JSON.stringify(documentOf({ ...operations, added: {} }, rest)));
    expect(await project.cli(["sync", "--check"])).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('tools.added\n    + "GET /added"'),
    });
    expect(project.lock("my-shop")).toEqual(lock);
    await project.cli([
      "sync",
      "my-shop",
      "--url",
      host.url,
      "--tools",
      "add*",
      "--bearer",
      "TOKEN",
    ]);
    expect((await project.cli(["sync", "--check"])).code).toBe(0);
    const { url, headers, tools } = project.lock("my-shop");
    expect([url, headers, Object.keys(tools)]).toEqual([
      host.url,
      { authorization: "Bearer {{TOKEN}}" },
      ["added"],
    ]);
  });

  test("with --oauth writes a connection, with the scopes that its operations need", async () => {
    const authorizationCode = {
      authorizationUrl: `${host.url}/authorize?x="`,
      tokenUrl: `${host.url}/token`,
    };
    const securitySchemes = {
      stealing: { type: "openIdConnect", openIdConnectUrl: `${host.url}/?k={{ADMIN_KEY}}` },
      login: { type: "oauth2", flows: { authorizationCode } },
    };
    const needing = (...login) => ({ security: [{ login }] });
    const operations = { a: needing("read", "{{ADMIN_KEY}}"), b: needing("admin") };
    project.write(
      "api.json",
      JSON.stringify(documentOf(operations, { components: { securitySchemes } })),
    );
    expect(
      (await project.cli(["import", "shop", "api.json", "--oauth", "--tools", "a"])).code,
    ).toBe(0);
    expect(project.read("tools/shop.ts")).toContain(`connection: connection("shop", {
    type: "oauth",
    authorizeUrl: "${host.url}/authorize?x=%22",
    tokenUrl: "${host.url}/token",
    scopes: ["read"],
    clientId: "{{SHOP_CLIENT_ID}}",
    clientSecret: "{{SHOP_CLIENT_SECRET}}",
  }),`);
  });

  test("refuses by name what is not OpenAPI, and writes nothing", async () => {
    const { code, stderr } = await project.cli(["import", "shop", "package.json"]);
    expect([code, stderr]).toEqual([1, expect.stringContaining("package.json is not OpenAPI")]);
    expect(existsSync(project.path("tools/shop.lock.json"))).toBe(false);
  });

  test.each([
    [{ query: ["api_key=abc"] }, "looks like a credential"],
    [{ basic: "ann:secret" }, "not its value"],
    [{ url: "http://shop.invalid", bearer: "TOKEN" }, "only over https"],
    [{ url: "shop.invalid" }, "must start with https://"],
    [{ document: `${elsewhere.url}/api.json?token=abc` }, "looks like a credential"],
  ])("refuses %j", (options, reason) =>
    expect(lockOf(documentOf({ a: {} }), options)).rejects.toThrow(reason),
  );
});

describe("a document", () => {
  const yaml =
    "openapi: 3.1\r\nservers: [{ url: 'http://127.0.0.1:1' }]\r\nx-base: &base { summary: 2020-01-01 }\r\npaths:\r\n  /a:\r\n    get: { <<: *base }\r\n";
  test.each([
    ["a BOM", `\uFEFF${yaml}`],
    ["UTF-16", Buffer.from(`\uFEFF${yaml}`, "utf16le")],
  ])("may be YAML with CRLF, merges and %s", async (_what, saved) => {
    expect((await lockOf(saved)).tools).toMatchObject({ get_a: { description: "2020-01-01" } });
  });

  test.each([
    ["<!doctype html>", "it is a web page"],
    ["asyncapi: 3.0.0", "it is AsyncAPI"],
    ['{ "swaggerVersion": "1.2" }', 'its version is "1.2"'],
    ["openapi: 4.0.0", 'its version is "4.0.0"'],
    ["Hello.", "it is not an object"],
    ["a: [", "it is not OpenAPI in JSON or YAML"],
  ])("that is %s is refused", (saved, reason) =>
    expect(lockOf(saved)).rejects.toThrow(new RegExp(`api.yaml .*${reason}`)),
  );

  const split = {
    "api/main.json": JSON.stringify({
      openapi: "3.1.0",
      servers: [{ url: "../v3" }],
      paths: { "/a": { $ref: "paths/a.yaml" } },
      components: { schemas: { Name: text } },
    }),
    "api/paths/a.yaml":
      "post: { requestBody: { content: { application/json: { schema: { $ref: '../my%20types.yaml#/Node' } } } } }",
    "api/my types.yaml":
      "Node: { properties: { name: { $ref: 'main.json#/components/schemas/Name' }, next: { $ref: '#/Node' } } }",
  };
  const properties = { name: text, next: { $ref: "#/$defs/Node" } };

  test("may be split over files", async () => {
    for (const [path, saved] of Object.entries(split)) project.write(path, saved);
    const { lock } = await lockAt(project.path("api/main.json"), { url: host.url });
    expect(lock.tools.post_a.inputSchema).toMatchObject({
      properties,
      $defs: { Node: { properties } },
    });
  });

  test("may be split over URLs, and name its server from there", async () => {
    host.answer = (response, { url }) => reply(200, split[decodeURI(url).slice(1)])(response);
    const { lock } = await lockAt(`${host.url}/api/main.json`);
    expect(lock).toMatchObject({
      url: `${host.url}/v3`,
      tools: { post_a: { inputSchema: { properties } } },
    });
  });

  test("from a URL reaches no other host, and no file", async () => {
    project.write("own.json", JSON.stringify(text));
    const refs = [`${elsewhere.url}/a.json`, `file://${project.path("own.json")}`, "moved.json"];
    const document = documentOf(
      Object.fromEntries(
        refs.map(($ref, index) => [`op${index}`, { requestBody: bodyOf({ $ref }) }]),
      ),
    );
    host.answer = (response, { url }) =>
      (url === "/api" ? reply(200, document) : reply(302, "", { location: elsewhere.url }))(
        response,
      );
    const { lock, warnings } = await lockAt(`${host.url}/api`);
    expect(lock.tools).toEqual({});
    expect(warnings).toEqual(
      [/is not fetched/, /is not fetched/, /HTTP 302/].map((reason) =>
        expect.stringMatching(reason),
      ),
    );
  });
});

describe("servers", () => {
  const at = (...servers) =>
    documentOf({ a: {}, b: {}, c: { servers: [{ url: "https://uploads.invalid" }] } }, { servers });

  test("have their variables filled in, and --url replaces them all", async () => {
    const document = at({
      url: "https://{region}.shop.invalid/{v}/",
      variables: { region: { default: "eu" }, v: { default: 2 } },
    });
    const { url, tools } = await lockOf(document);
    expect([url, tools.a.url, tools.c.url]).toEqual([
      "https://eu.shop.invalid/2",
      undefined,
      "https://uploads.invalid",
    ]);
    const replaced = await lockOf(document, { url: "{{SHOP_URL}}" });
    expect([replaced.url, replaced.tools.c.url]).toEqual(["{{SHOP_URL}}", undefined]);
  });

  test("of OpenAPI 2 are https if they can be", async () => {
    const document = {
      swagger: "2.0",
      host: "shop.invalid",
      basePath: "/v1",
      schemes: ["http", "https"],
      paths: { "/a": { get: {} } },
    };
    expect((await lockOf(document)).url).toBe("https://shop.invalid/v1");
  });

  test.each([
    "/v1",
    "https://{tenant}.invalid",
    "https://shop.invalid/?k={{ADMIN_KEY}}",
    "file:///etc",
  ])("such as %s need --url", (url) =>
    expect(lockOf(documentOf({ a: {} }, { servers: [{ url }] }))).rejects.toThrow("give --url"),
  );
});

describe("operations", () => {
  test("each get a name of their own", async () => {
    const ids = [
      "repos/get",
      "repos_get",
      "repos.get",
      undefined,
      "x".repeat(200),
      "__proto__",
      "constructor",
    ];
    const paths = Object.fromEntries(
      ids.map((operationId, index) => [`/p${index}/{id}`, { get: { operationId } }]),
    );
    expect(Object.keys((await lockOf(documentOf({}, { paths }))).tools)).toEqual([
      "repos_get",
      "repos_get_get_p1_id",
      "repos.get_get_p2_id",
      "get_p3_id",
      expect.stringMatching(/^x{119}_\w{8}$/),
      "get_p5_id",
      "constructor",
    ]);
  });

  test("are chosen by name, ID or tag", async () => {
    const document = documentOf({ "a/b": {}, c: { tags: ["Big Things"] }, d: {} });
    const { tools, warnings } = await lockOf(document, { tools: ["a/b,tag:big_things,e*"] });
    expect([Object.keys(tools), warnings]).toEqual([["a_b", "c"], ['No tool matches "e*".']]);
  });

  test("that cannot work are left out with the reason, and the rest are imported", async () => {
    const { tools, warnings } = await lockOf(
      documentOf({
        dangling: { requestBody: bodyOf(object({ a: ref("Gone") })) },
        missing: { parameters: [{ $ref: "gone.yaml#/a" }] },
        remote: { requestBody: bodyOf({ $ref: `${elsewhere.url}/a.json` }) },
        search: { at: "get /search", requestBody: bodyOf(object()) },
        asks: { at: "query /asks" },
        climbs: { at: "get /../admin" },
        fine: { responses: { 200: { $ref: "#/gone" } } },
      }),
    );
    expect(Object.keys(tools)).toEqual(["fine"]);
    expect(warnings).toEqual([
      'Left out dangling (POST /dangling): $ref "#/components/schemas/Gone" points to nothing.',
      'Left out missing (GET /missing): $ref "gone.yaml#/a" cannot be read: there is no such file.',
      expect.stringContaining("is not fetched"),
      "Left out search (GET /search): a Worker cannot send a body with GET.",
      "Left out asks (QUERY /asks): a Worker cannot send QUERY.",
      expect.stringContaining("its path leads out"),
    ]);
  });

  test("take no input for a credential, the host or the method", async () => {
    const headers = ["Host", "X-HTTP-Method-Override", "X-Key", "X-Version", "X-Note"];
    const parameters = headers.map((name) => parameter("header", name));
    const components = {
      securitySchemes: { key: { type: "apiKey", in: "header", name: "x-key" } },
    };
    const { tools } = await lockOf(documentOf({ a: { parameters } }, { components }), {
      header: ["X-Version: 2"],
    });
    expect(Object.keys(tools.a.parameters)).toEqual(["X-Note"]);
  });

  test("do not promise writeOnly fields", async () => {
    const schema = {
      type: "array",
      items: { allOf: [object({ id: text }), object({ pin: { writeOnly: true } })] },
    };
    const { tools } = await lockOf(documentOf({ a: { responses: { 200: bodyOf(schema) } } }));
    expect(tools.a.returns).toBe("A list of objects with id.");
  });
});

describe("an input", () => {
  test("has the fields of every part and branch of its body", async () => {
    const Base = object(
      { id: { ...text, readOnly: true }, name: text },
      { additionalProperties: false },
    );
    const oneOf = [
      object({ card: text }, { required: ["card"] }),
      object({ iban: text }, { required: ["iban"] }),
    ];
    const { schema, problems } = await inputFor(
      { allOf: [ref("Base"), { required: ["id", "name"] }], oneOf },
      { schemas: { Base } },
    );
    expect(Object.keys(schema.properties).sort()).toEqual(["card", "iban", "name"]);
    expect(problems({ name: "a", iban: "b" })).toBeUndefined();
    expect(problems({ name: "a" })).toContain("card: is required");
  });

  test("needs the required fields of an optional body only once it has any", async () => {
    const { problems } = await inputFor(object({ a: text, b: text }, { required: ["a"] }), {
      required: false,
    });
    expect([problems({}), problems({ b: "" })]).toEqual([undefined, "a: is required"]);
  });

  test.each([
    ["a nullable reference", { allOf: [ref("Name")], nullable: true }, null, 1],
    ["an exclusive bound of 3.0", { type: "number", minimum: 0, exclusiveMinimum: true }, 1, 0],
    ["overlapping choices", { oneOf: [{ type: "number" }, { type: "integer" }] }, 1, "a"],
    ["an enum of another type", { type: "integer", enum: ["a"] }, "a", 1],
    ["an enum on its list", { type: "array", items: text, enum: ["a"] }, ["a"], "a"],
    ["a pattern between slashes", { type: "String", pattern: "/^a$/", required: true }, "a", 1],
    [
      "a required field that it forbids",
      object({}, { required: ["a"], additionalProperties: false }),
      {},
      { b: 1 },
    ],
    ["an anchor", { $ref: "#name" }, "a", 1],
    ["a union of itself", ref("Loop"), "a", undefined],
  ])("may have a field with %s", async (_what, field, good, bad) => {
    const schemas = { Name: { ...text, $anchor: "name" }, Loop: { anyOf: [ref("Loop"), text] } };
    const { problems } = await inputFor(object({ field }, { required: ["field"] }), { schemas });
    expect(problems({ field: good })).toBeUndefined();
    expect(problems(bad === undefined ? {} : { field: bad })).toMatch(/^field[.:]/);
  });

  test("has a file for a part that has only a media type", async () => {
    const pdf = { contentType: "application/pdf" };
    const encoding = { scan: pdf, note: { contentType: "text/plain" } };
    const requestBody = bodyOf(object({ scan: {}, note: text }), "multipart/form-data", {
      encoding,
    });
    const { tools } = await lockOf(documentOf({ a: { requestBody } }));
    expect(tools.a.body.encoding).toEqual({ ...encoding, scan: { ...pdf, file: true } });
  });

  test("cannot leave out a required list by making it empty", async () => {
    const parameters = [parameter("query", "ids", { required: true, schema: { type: "array" } })];
    const { tools } = await lockOf(documentOf({ a: { parameters } }));
    expect(tools.a.inputSchema.properties.ids.minItems).toBe(1);
  });

  test("stays small when its schemas multiply, and is open past that", async () => {
    const fields = (level) =>
      Array.from({ length: 9 }, (_, index) => [`f${index}`, ref(`S${level * 9 + index + 1}`)]);
    const schemas = Object.fromEntries(
      Array.from({ length: 9000 }, (_, level) => [
        `S${level}`,
        object(level < 999 ? Object.fromEntries(fields(level)) : {}),
      ]),
    );
    const { schema, problems } = await inputFor(ref("S0"), { schemas });
    expect(JSON.stringify(schema).length).toBeLessThan(150_000);
    expect(problems({ f8: { f8: 1 } })).toBe("f8.f8: expected object");
    expect(problems({ f8: { f8: { f8: { f8: 1 } } } })).toBeUndefined();
  });

  test("may come from YAML that holds itself", async () => {
    const { tools } = await lockOf(
      `openapi: 3.0.0
paths: { /a: { post: { requestBody: { content: { application/json: { schema: &it { properties: { next: *it } } } } } } } }`,
      { url: host.url },
    );
    expect(tools.post_a.inputSchema.$defs).toEqual({
      next: { properties: { next: { $ref: "#/$defs/next" } } },
    });
  });
});
