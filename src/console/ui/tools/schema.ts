import type { Json } from "../../../api.ts";
import { isObject } from "../format.ts";

/** The keywords of JSON Schema that the console reads. The Worker does the validating. */
export interface Schema {
  $ref?: string;
  type?: string | string[];
  description?: string;
  properties?: Record<string, Schema>;
  required?: string[];
  items?: Schema;
  prefixItems?: Schema[];
  anyOf?: Schema[];
  oneOf?: Schema[];
  enum?: Json[];
  const?: Json;
  default?: Json;
  format?: string;
  minimum?: number;
  exclusiveMinimum?: number;
}

/** How deep a form goes. Below that, which a recursive schema reaches, a value is typed as JSON. */
const MAX_DEPTH = 4;

/** Follows local `$ref`s and drops `null` from unions, which leaves what a form can ask for. */
export function simplify(schema: Schema, root = schema, depth = 0): Schema {
  if (depth > MAX_DEPTH) return { description: schema.description };
  const { $ref, anyOf, oneOf, ...own } = schema;
  const members = (anyOf ?? oneOf)?.filter(({ type }) => type !== "null");
  const base = $ref ? lookUp($ref, root) : members?.length === 1 ? members[0] : undefined;
  if (base) return simplify({ ...base, ...own }, root, depth + 0.5);

  const below = (child: Schema) => simplify(child, root, depth + 1);
  const types = [own.type ?? []].flat().filter((type) => type !== "null");
  const properties = Object.entries(own.properties ?? {});
  return {
    ...own,
    type: types.length === 1 ? types[0] : own.type,
    anyOf: members?.map(below),
    enum: optionsOf({ ...own, anyOf: members }, types),
    items: isObject(own.items) && !own.prefixItems ? below(own.items) : undefined,
    properties: properties.length
      ? Object.fromEntries(properties.map(([name, child]) => [name, below(child)]))
      : undefined,
  };
}

function optionsOf(schema: Schema, types: string[]): Json[] | undefined {
  if (schema.const !== undefined) return [schema.const];
  const literals = schema.anyOf?.map((member) => member.const);
  if (literals?.every((literal) => literal !== undefined)) return literals;
  return schema.enum ?? (types.join() === "boolean" ? [true, false] : undefined);
}

function lookUp(ref: string, root: Schema): Schema | undefined {
  const steps = ref.split("/").slice(1);
  return steps.reduce<unknown>((at, step) => (isObject(at) ? at[step] : undefined), root) as Schema;
}

export function typeName({ type, items, anyOf, format, enum: options }: Schema): string {
  if (options && type !== "boolean")
    return options.map((option) => JSON.stringify(option)).join(" | ");
  if (anyOf) return anyOf.map(typeName).join(" | ");
  if (items) return `list of ${typeName(items)}`;
  return format ?? [type ?? "any"].flat().join(" | ");
}

/** A value with each required field, for a snippet to start from. */
export function sample(schema: Schema): Json {
  const given = schema.default ?? schema.enum?.[0];
  if (given !== undefined) return given;
  if (schema.anyOf?.[0]) return sample(schema.anyOf[0]);
  switch (schema.type) {
    case "string":
      return "…";
    case "number":
    case "integer":
      return Math.max(1, schema.minimum ?? 1, (schema.exclusiveMinimum ?? 0) + 1);
    case "array":
      return [];
    default:
      return Object.fromEntries(
        (schema.required ?? []).map((name) => [name, sample(schema.properties?.[name] ?? {})]),
      );
  }
}
