// Schemas that multiply the work of checking a value. Each is served as zod and as JSON Schema.
import { createWorker, service, tool } from "toolpost";
import * as z from "zod";
import { bystander } from "./bystander.ts";

const KINDS = ["doc", "paragraph", "heading", "quote", "list", "item", "table", "cell"];
const nodesOf = (node) =>
  KINDS.map((kind) =>
    z.object({
      type: z.literal(kind),
      text: z.string().optional(),
      content: z.array(z.lazy(node)).optional(),
    }),
  );
const tagged = z.discriminatedUnion(
  "type",
  nodesOf(() => tagged),
);
const untagged = z.union(nodesOf(() => untagged));
const tree = z.lazy(() => z.object({ left: tree.optional(), right: tree.optional() }));
const filter = z.lazy(() =>
  z.union([
    z.object({ not: filter, a: z.int() }),
    z.object({ not: filter, b: z.int() }),
    z.object({ not: filter }),
    z.object({ all: z.array(filter) }),
    z.string(),
  ]),
);
const both = z.lazy(() =>
  z
    .looseObject({ next: both.optional() })
    .and(z.looseObject({ next: both.optional(), n: z.int().optional() })),
);

const schemas = {
  tagged,
  untagged,
  tree,
  filter,
  both,
  words: z.array(z.string().min(1)),
  record: z.record(z.string().regex(/^k/), z.string().min(1)),
  rows: z.array(z.object({ id: z.int().optional() })),
  closed: z.object({ a: z.int().optional() }).and(z.object({ b: z.int().optional() })),
  scalars: z.array(z.union([z.boolean(), z.null(), z.number()])),
  json: z.json(),
  lists: z.array(z.array(z.unknown())),
  awaited: z.array(z.string().refine(async () => true)),
};

const text = (rule) => ({ type: "string", ...rule });
const FORMATS = `date time date-time duration uri uri-reference iri iri-reference uri-template url email
  idn-email hostname idn-hostname ipv4 ipv6 regex uuid json-pointer relative-json-pointer`;
const diamonds = Array.from({ length: 40 }, (_, n) => {
  const next = { $ref: `#/properties/v/$defs/${n + 1}` };
  return [n, { allOf: [next, next] }];
});
const plain = {
  sentence: text({ pattern: "^(\\w+\\s?)*$" }),
  password: text({ pattern: "^(?=(.*a)+$)(?!.*\\.\\.).{8,}$" }),
  base64: text({ pattern: "^(?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$" }),
  counted: text({ pattern: "(a{1,900}){1,900}b" }),
  manyCounted: {
    allOf: Array.from({ length: 50 }, (_, n) => ({ pattern: `a|b{1,${40_000 + n}}` })),
  },
  formats: {
    properties: Object.fromEntries(
      FORMATS.split(/\s+/).map((format) => [format, text({ format })]),
    ),
  },
  unique: { uniqueItems: true, items: { $ref: "#/properties/v" } },
  diamonds: { $ref: "#/properties/v/$defs/0", $defs: { ...Object.fromEntries(diamonds), 40: {} } },
};

const taking = (input) => tool({ description: "Take.", effect: "read", input, run: () => "taken" });
const giving = (output) =>
  tool({ description: "Give.", effect: "read", output, run: ({ v }) => ({ v }) });
const wrapped = (schema) => z.object({ v: schema });
const asJson = (schema, io) =>
  z.toJSONSchema(wrapped(schema), {
    io,
    override: ({ zodSchema, jsonSchema }) => {
      if (zodSchema._zod.def.type === "object") jsonSchema.additionalProperties ??= false;
    },
  });
const serve = (name, all, define) =>
  service(name, {
    tools: Object.fromEntries(Object.entries(all).map(([key, schema]) => [key, define(schema)])),
  });

const { fetch, Session, Directory } = createWorker({
  services: [
    bystander,
    serve("zod-in", schemas, (schema) => taking(wrapped(schema))),
    serve("zod-out", schemas, (schema) => giving(wrapped(schema))),
    serve("json-in", schemas, (schema) => taking(asJson(schema, "input"))),
    serve("json-out", schemas, (schema) => giving(asJson(schema, "output"))),
    serve("plain", plain, (v) => taking({ type: "object", properties: { v } })),
  ],
});

export { Directory, Session };
export default { fetch };
