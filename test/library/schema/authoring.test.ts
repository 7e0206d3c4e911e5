import { Validator } from "@cfworker/json-schema";
import { content, prompt, resource, service } from "toolpost";
import { testWorker } from "toolpost/testing";
import { describe, expect, test } from "vitest";
import * as z from "zod";
import { CLIENTS, connect } from "../serve/mcp/support.ts";
import { withTools } from "../support.ts";

const serve = (fields) => testWorker(withTools({ t: { run: (input) => input, ...fields } }));
const object = (properties, more) => ({ type: "object", properties, ...more });

async function outcome(schema, input) {
  const { body } = await (await serve({ input: schema })).api("tools/s.t", input);
  return body.output ?? `${body.error.code}: ${body.error.message}`;
}

describe("zod", () => {
  test("an unknown field is refused under lazy, and through a pipe", async () => {
    const tree = z.lazy(() => z.object({ kids: z.array(tree) }));
    const input = z.object({ tree, piped: z.unknown().pipe(z.object({})) });
    expect(await outcome(input, { tree: { kids: [{ kids: [], x: 1 }] }, piped: { y: 1 } })).toMatch(
      "tree.kids[0].x: unknown field; piped.y: unknown field",
    );
  });

  test("an unknown field does not set off a catch", async () => {
    const input = z.object({ page: z.object({ size: z.int() }).catch({ size: 10 }) });
    expect(await outcome(input, { page: { size: 5, x: 1 } })).toEqual({ page: { size: 5 } });
  });

  test.each(CLIENTS)("a root with an id shows its fields to %s", async (kind) => {
    const place = z.object({ city: z.string() }).meta({ id: "Place" });
    const { tools, call } = await connect(await serve({ input: place, output: place }), kind);
    expect(tools[0].inputSchema.properties).toEqual({ city: { type: "string" } });
    expect((await call("s_t", { city: "Oslo" })).structuredContent).toEqual({ city: "Oslo" });
  });

  test("JSON text does not get around the limit on depth", async () => {
    const deep = `${"[".repeat(50_000)}${"]".repeat(50_000)}`;
    const input = z.object({ list: z.array(z.unknown()) });
    expect(await outcome(input, { list: deep })).toMatch(/^invalid_input: .*list/);
  });
});

describe("JSON Schema", () => {
  test("a nullable field keeps its null", async () => {
    const input = object(
      {
        text: { type: "string", nullable: true },
        choice: { type: "string", enum: ["a"], nullable: true },
        linked: { allOf: [{ $ref: "#/definitions/n" }], nullable: true },
      },
      { required: ["choice"], definitions: { n: { type: "number" } } },
    );
    const nulls = { text: null, choice: null, linked: null };
    expect(await outcome(input, nulls)).toEqual(nulls);
  });

  test("$recursiveRef is followed, and so is a reference by the schema's own $id", async () => {
    const input = object(
      { next: { $recursiveRef: "#" }, n: { $ref: "https://example.com/s#/$defs/n" } },
      { $id: "https://example.com/s", $recursiveAnchor: true, $defs: { n: { type: "integer" } } },
    );
    expect(await outcome(input, { next: { n: "x" } })).toMatch("next.n: ");
    expect(await outcome(input, { next: { n: null } })).toEqual({ next: {} });
  });

  test("a root without a type takes only an object", async () => {
    expect(await outcome({ properties: {} }, [1])).toMatch("expected an object");
  });

  test.each(CLIENTS)("%s can list a field whose schema is a boolean", async (kind) => {
    const { call } = await connect(await serve({ input: object({ a: true }) }), kind);
    expect((await call("s_t", { a: 1 })).structuredContent).toEqual({ a: 1 });
  });
});

test.each([
  [{ needsApproval: true }, '"needsApproval" (did you mean "approval"?)'],
  [{ input: { id: { type: "string" } } }, "plain object of fields"],
  [{ input: object({ id: "string" }) }, '"id" needs a schema'],
  [{ input: object({ id: { enum: "a" } }) }, '"enum" must be a list'],
  [{ input: object({ id: { type: "string", required: true } }) }, '"required" must be a list'],
  [{ input: z.string().meta({ id: "Text" }) }, "must be an object"],
])("a definition that would check nothing stops the Worker: %#", async (fields, problem) => {
  await expect(serve(fields)).rejects.toThrow(problem);
});

test("the OpenAPI document allows an answer made of content", async () => {
  const { api } = await serve({
    output: z.object({ words: z.int() }),
    run: () => content([{ type: "text", text: "Two words" }], { words: 2 }),
  });
  const { paths, components } = (await api("openapi.json")).body;
  const { schema } = paths["/tools/s.t"].post.responses[200].content["application/json"];
  const validator = new Validator({ ...schema, components }, "2020-12");
  const { body } = await api("tools/s.t", {});
  expect(validator.validate(body).errors).toEqual([]);
  expect(validator.validate({ ...body, output: { words: "2" } }).valid).toBe(false);
});

describe("prompts and resources", () => {
  const input = z
    .object({ count: z.int().nullable(), tone: z.enum(["warm", "dry"]).meta({ id: "Tone" }) })
    .meta({ id: "Arguments" });
  const at = (uri, read) => resource({ description: "d", uri, read });
  const help = service("help", {
    prompts: { p: prompt({ description: "d", input, get: (given) => JSON.stringify(given) }) },
    resources: {
      file: at("help://files/{+path}", () => "file"),
      size: at("help://files/{name}/size", () => "size"),
      fetched: at("help://fetched", () => new Response("text")),
    },
  });
  const get = async (path) => (await (await testWorker({ services: [help] })).api(path)).body;

  test("arguments are read through unions and references", async () => {
    const { messages } = await get("prompts?name=help.p&count=5&tone=dry");
    expect(messages[0].content.text).toBe('{"count":5,"tone":"dry"}');
    const { completion } = await get("complete?name=help.p&argument=tone&value=w");
    expect(completion.values).toEqual(["warm"]);
  });

  test("a wide template does not hide a narrow one", async () => {
    expect((await get("resources?uri=help://files/a/size")).contents[0].text).toBe("size");
  });

  test("a Response is not served as an empty object", async () => {
    expect((await get("resources?uri=help://fetched")).error.code).toBe("internal");
  });
});
