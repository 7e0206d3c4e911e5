// What Gemini demands of each schema in a function's parameters, going by the errors that it reports.
import { demand, demandOnly } from "./rules.ts";

const KEYWORDS =
  "type description nullable enum properties required items anyOf minimum maximum minItems maxItems minLength maxLength";

export function checkGeminiSchema(node) {
  demandOnly(node, KEYWORDS, "parameters");
  const { type, anyOf, items, properties = {}, required = [] } = node;
  if (anyOf) demand(Object.keys(node).length === 1, "any_of must be the only field set");
  else
    demand(
      /^(string|number|integer|boolean|array|object)$/.test(type),
      "schema didn't specify the schema type field",
    );
  demand(!Array.isArray(type), "type: Proto field is not repeating");
  demand(!node.enum || type === "string", "enum: only allowed for STRING type");
  for (const name of node.enum ?? [])
    demand(typeof name === "string" && name, "enum: cannot be empty");
  demand(type !== "array" || items, "items: missing field");
  demand(type === "object" || !node.properties, "properties: only allowed for OBJECT type");
  for (const name of required) demand(properties[name], `${name} is not defined`);
  for (const inner of [anyOf ?? [], items ?? [], Object.values(properties)].flat())
    checkGeminiSchema(inner);
}
