import { Validator as SchemaValidator } from "@cfworker/json-schema";
import { Validator } from "@seriousme/openapi-schema-validator";
import { afterAll, beforeAll, expect, test } from "vitest";
import { startWorker } from "../../support/worker.ts";

let worker;
let document;
beforeAll(async () => {
  worker = await startWorker("test/e2e/fixtures/openapi.ts");
  document = (await worker.api("openapi.json")).body;
});
afterAll(() => worker.close());

test("the document is valid OpenAPI 3.1, with an operation for each tool and route", async () => {
  const validator = new Validator();
  expect(await validator.validate(structuredClone(document))).toEqual({ valid: true });
  expect(validator.version).toBe("3.1");
  expect(Object.keys(document.paths)).toEqual(
    expect.arrayContaining([
      "/tools/shapes.tree",
      "/execute",
      "/sessions/{sessionId}/runs",
      "/chat/completions",
    ]),
  );
  const ids = Object.values(document.paths).flatMap((path) =>
    Object.values(path).map(({ operationId }) => operationId),
  );
  expect(new Set(ids).size).toBe(ids.length);
});

test("a real answer fits its schema, through recursive references", async () => {
  const { schema } =
    document.paths["/tools/shapes.tree"].post.responses[200].content["application/json"];
  const fits = (answer) =>
    new SchemaValidator(
      { ...schema, components: structuredClone(document.components) },
      "2020-12",
    ).validate(answer).valid;
  const { body } = await worker.api("tools/shapes.tree", {
    name: "a",
    children: [{ name: "b", children: [] }],
  });
  expect(fits(body)).toBe(true);
  body.output.children[0].name = 7;
  expect(fits(body)).toBe(false);
});
