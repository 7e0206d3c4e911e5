// What the stand-in servers share: how they refuse, sign and check schemas.
import { hash, randomBytes } from "node:crypto";

export class Refusal extends Error {}

export function demand(condition, message) {
  if (!condition) throw new Refusal(message);
}

export const LEGAL_NAME = /^[\w-]{1,64}$/;

export const sign = (...signed) => hash("sha256", JSON.stringify(signed), "base64");

export const newId = (prefix) => prefix + randomBytes(5).toString("hex").slice(1);

export const piecesOf = (text = "") => text.match(/.{1,6}/gsu) ?? [];

export const jsonOf = (call) => call.json ?? JSON.stringify(call.input ?? {});

export const isObject = (value) => value?.constructor === Object;

export function demandOnly(object, fields, where) {
  for (const field of Object.keys(object)) {
    demand(fields.split(" ").includes(field), `${where}.${field}: Extra inputs are not permitted`);
  }
}

export function demandArguments(json) {
  try {
    if (isObject(JSON.parse(json))) return;
  } catch {}
  throw new Refusal("function.arguments must be a JSON object");
}

export function demandImage(url) {
  demand(/^(https?:|data:image\/(png|jpeg|gif|webp);base64,)/.test(url), "Unsupported media type");
}

export function demandTools(tools, parts, check = () => {}) {
  if (tools === undefined) return;
  demand(tools.length > 0, "tools: [] is too short");
  for (const [name, schema] of tools.map(parts)) {
    demand(LEGAL_NAME.test(name), `Invalid tool name ${name}`);
    demand(schema.type === "object", `${name}: the schema must be of type object`);
    demand(schema.properties, `${name}: object schema missing properties`);
    for (const keyword of ["anyOf", "oneOf", "allOf", "not", "enum"]) {
      demand(!(keyword in schema), `${name}: ${keyword} is not supported at the top level`);
    }
    for (const node of nodesOf(schema)) {
      demand(!/\(\?[=!<]/.test(node.pattern), `${name}: regex lookaround is not supported`);
      demand(node.type !== "array" || isObject(node.items), `${name}: array schema missing items`);
      const steps = node.$ref?.split("/").slice(1) ?? [];
      demand(
        steps.reduce((at, step) => at?.[step], schema),
        `${name}: ${node.$ref} does not exist`,
      );
      check(node, node === schema);
    }
  }
}

function nodesOf(schema) {
  const { properties = {}, $defs = {}, items, anyOf = [], oneOf = [], allOf = [] } = schema;
  const children = [properties, $defs].flatMap(Object.values).concat(items, anyOf, oneOf, allOf);
  return [schema, ...children.filter(isObject).flatMap(nodesOf)];
}
