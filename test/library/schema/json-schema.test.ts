import { describe, expect, test } from "vitest";
import { compileSchema } from "../../../src/schema/compile.ts";
import { remoteSchema } from "../../../src/schema/json-schema.ts";

const problems = (schema, value) => compileSchema(schema, "input").check(value).problems;

test.each([
  ["^https\\:\\/\\/\\_$", "https://_", "http://_"],
  ["^[\\w-.\\@]+$", "a-b.c@", "a b"],
  ["^{a}]$", "{a}]", "a"],
  ["^(?=.*\\d)(?!.*\\.\\.).{3,2048}(?<!-)$", "a.1", "a..1"],
  ["^(\\w+\\s?)*$", "a b", `${"a".repeat(40)}!`],
  ["^.{1,65535}$", "a".repeat(65_535), ""],
])("the pattern %s is enforced", (pattern, good, bad) => {
  expect(problems({ pattern }, good)).toBeUndefined();
  expect(problems({ pattern }, bad)).toContain("must match");
  const keyed = { patternProperties: { [pattern]: true }, additionalProperties: false };
  expect(problems(keyed, { [good]: 1 })).toBeUndefined();
  expect(problems(keyed, { [bad]: 1 })).toContain("unknown field");
});

test.each([
  ["^(a)\\1$", "backreference"],
  ["(?P<year>\\d+)\\Z", "not a regular expression"],
])("the pattern %s stops the Worker, unless a remote server enforces it", (pattern, reason) => {
  expect(() => compileSchema({ pattern }, "input")).toThrow(reason);
  expect(problems(remoteSchema({ pattern }), "b")).toBeUndefined();
});

test("a URL's host may be any name", () => {
  expect(problems({ format: "url" }, "http://internalreportingservicehost:8080/x")).toBeUndefined();
  expect(problems({ format: "url" }, `${"a".repeat(40)}!`)).toBe("must be a valid url");
});

test("multipleOf is decimal", () => {
  expect(problems({ multipleOf: 0.01 }, 19.99)).toBeUndefined();
  expect(problems({ multipleOf: 0.01 }, 19.991)).toBe("must be a multiple of 0.01");
});

describe("a reference is followed", () => {
  const n = { type: "integer" };
  test.each([
    ["#/properties/pair/items/0", { properties: { pair: { items: [n] } } }],
    [
      "#/definitions/t/additionalItems",
      { definitions: { t: { items: [{}], additionalItems: n } } },
    ],
    ["#/$defs/t/properties/n", { $defs: { t: { nullable: true, properties: { n } } } }],
    ["#/components/schemas/a~1b%20c", { components: { schemas: { "a/b c": n } } }],
    ["#count", { $defs: { t: { $anchor: "count", ...n } } }],
    ["#count", { definitions: { t: { $id: "#count", ...n } } }],
    [
      "n.json",
      {
        $id: "https://example.com/s",
        $defs: { t: { $id: "n.json", $ref: "#/$defs/n", $defs: { n } } },
      },
    ],
  ])("to %s", ($ref, rest) => {
    const schema = { ...rest, additionalProperties: { $ref } };
    expect(problems(schema, { v: 1 })).toBeUndefined();
    expect(problems(schema, { v: "x" })).toBe("v: expected integer");
  });

  test("to the root's dynamic anchor", () => {
    const tree = {
      $id: "tree",
      $dynamicAnchor: "node",
      properties: { next: { $dynamicRef: "#node" } },
    };
    const schema = { $dynamicAnchor: "node", $ref: "tree", required: ["id"], $defs: { tree } };
    expect(problems(schema, { id: 1, next: {} })).toBe("next.id: is required");
  });

  test("but not for ever", () => {
    expect(problems({ anyOf: [{ $ref: "#" }] }, {})).toContain("too much work");
  });
});

test("a union's problems are those of the branch that was meant", () => {
  const branch = (kind, field) => ({ properties: { kind: { const: kind }, id: field } });
  const schema = { oneOf: [branch("card", { type: "string" }), branch("order", { minimum: 1 })] };
  expect(problems(schema, { kind: "order", id: 0 })).toBe("id: must be at least 1");
});
