import type { Json } from "../../../api/types.ts";
import { isObject } from "../../../util/json.ts";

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
  minLength?: number;
  /** Set by `simplify`, in place of a `null` in a union. */
  nullable?: boolean;
  minimum?: number;
  exclusiveMinimum?: number;
}

/** How far a form goes. Past that, which a recursive schema reaches, a value is typed as JSON. */
const MAX_DEPTH = 4;
const MAX_FIELDS = 300;

/** Follows local `$ref`s and turns `null` in a union into `nullable`, which leaves what a form can ask for. */
export function simplify(schema: Schema): Schema {
  let fitting = expand(schema, schema, 2);
  for (let depth = 3; depth <= MAX_DEPTH && countFields(fitting) <= MAX_FIELDS; depth++) {
    const deeper = expand(schema, schema, depth);
    if (countFields(deeper) > MAX_FIELDS) break;
    fitting = deeper;
  }
  return fitting;
}

function countFields({ properties = {}, items, anyOf = [] }: Schema): number {
  const children = Object.values(properties).concat(items ?? [], anyOf);
  return children.reduce((count, child) => count + countFields(child), 1);
}

/** A reference or a nullable union takes half a level, so that a cycle of them ends too. */
function expand(schema: Schema, root: Schema, levels: number): Schema {
  const { $ref, anyOf, oneOf, ...own } = schema;
  const nests = $ref ?? anyOf ?? oneOf ?? own.properties ?? own.items;
  if (levels < 0 && nests) return { description: own.description };
  const members = (anyOf ?? oneOf)?.filter(({ type }) => type !== "null");
  const types = [own.type ?? []].flat().filter((type) => type !== "null");
  if ([own, ...(anyOf ?? oneOf ?? [])].some(({ type }) => type?.includes("null")))
    own.nullable = true;
  if (types.length > 1 && !members && !own.enum) {
    const { description, default: fallback, nullable } = own;
    const each = types.map((type) => expand({ ...own, type, nullable: false }, root, levels));
    return { description, default: fallback, nullable, anyOf: each };
  }
  const base = $ref ? lookUp($ref, root) : members?.length === 1 ? members[0] : undefined;
  if (base) return expand({ ...base, ...own }, root, levels - 0.5);

  const below = (child: Schema) => expand(child, root, levels - 1);
  const is = (type: string) => types.length === 0 || types.includes(type);
  const properties = Object.entries((is("object") && own.properties) || {});
  return {
    ...own,
    type: types.length === 1 ? types[0] : own.type,
    anyOf: members?.map(below),
    enum: optionsOf({ ...own, anyOf: members }, types),
    items: is("array") && isObject(own.items) && !own.prefixItems ? below(own.items) : undefined,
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

export function typeName(schema: Schema): string {
  const { type, items, anyOf, format, enum: options, nullable } = schema;
  if (nullable && type !== "null") return `${typeName({ ...schema, nullable: false })} | null`;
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
