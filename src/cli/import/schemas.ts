// Turns a document's schemas into those of one tool's input. The API checks its own input, so where
// a schema is wrong, circular or too large, the result allows more and never less.
import type { JsonSchema } from "../../api/types.ts";
import { MAX_EXPANSIONS } from "../../schema/references.ts";
import { withoutSlips } from "../../schema/slips.ts";
import { listOf, requiredOf } from "../../schema/walk.ts";
import { isObject, typeOf } from "../../util/json.ts";
import { type Document, type Node, nodeOf, proseOf } from "./document.ts";

export const MAX_FIELD_PROSE = 500;
/** A schema without fields is repeated where it is used, unless it is longer than this. */
const MAX_REPEATED_CHARS = 800;
const MAX_VALUE_CHARS = 200;

const TYPES = ["object", "array", "string", "number", "integer", "boolean", "null"];
const LIMITS = `minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength
  minItems maxItems minProperties maxProperties`.split(/\s+/);
/** What a reference, or an `allOf` of one, may say of its target. */
const NOTES = [
  "description",
  "default",
  "deprecated",
  "nullable",
  "x-nullable",
  "readOnly",
  "writeOnly",
];

/** A schema of the document, and the places in the input that stand for it. */
interface Definition {
  name: string;
  uses: JsonSchema[];
  schema?: JsonSchema;
  hasParts?: boolean;
}

/** The schemas that are being expanded for one and the same value, and the fields that they hide. */
interface Around {
  outer: Node[];
  readOnly: string[];
  /** Branches too are written out, so that their fields can be set side by side. */
  isRoot?: boolean;
  /** It is one of an `allOf`, so it does not know all the fields. */
  isPart?: boolean;
}

/**
 * Gives schemas whose fields are empty until `finish` fills them in. It goes level by level, and
 * leaves open what lies past about `budget` characters.
 */
export class SchemaWriter {
  readonly #document: Document;
  readonly #definitions = new Map<Node, Definition>();
  #budget: number;
  #uses = 0;
  #expansions = 0;

  constructor(document: Document, budget: number) {
    this.#document = document;
    this.#budget = budget;
  }

  write(given: unknown): JsonSchema {
    const { node, notes } = unwrap(this.#document, given);
    return { ...this.#expand(node, { outer: [], readOnly: [], isRoot: true }), ...plain(notes) };
  }

  /** Completes what `write` gave, and returns the `$defs` that it refers to. */
  finish(): Record<string, JsonSchema> {
    // The fields of an input itself are always described.
    let owed = this.#definitions.size;
    for (const [node, definition] of this.#definitions) {
      const before = this.#uses;
      const isAffordable = owed-- > 0 || this.#budget > 0;
      definition.schema = isAffordable
        ? this.#expand(node, { outer: [], readOnly: [] }, owed >= 0)
        : {};
      definition.hasParts = this.#uses > before;
    }
    const shared = new Map<string, JsonSchema>();
    for (const { name, uses, schema = {}, hasParts } of this.#definitions.values()) {
      if (uses.length === 1 || (!hasParts && JSON.stringify(schema).length < MAX_REPEATED_CHARS)) {
        for (const use of uses) Object.assign(use, { ...schema, ...use });
        continue;
      }
      let key = name;
      for (let count = 2; shared.has(key); count++) key = `${name}${count}`;
      shared.set(key, schema);
      for (const use of uses) use.$ref = `#/$defs/${key}`;
    }
    return Object.fromEntries(shared);
  }

  #refer(given: unknown, field: string): JsonSchema {
    const { node, notes, name = field } = unwrap(this.#document, given);
    const use = plain(notes);
    const definition = this.#definitions.get(node) ?? {
      name: name.replace(/\W|^_/g, "") || "part",
      uses: [],
    };
    this.#definitions.set(node, definition);
    definition.uses.push(use);
    this.#uses++;
    this.#budget -= field.length + JSON.stringify(use).length + 20;
    return use;
  }

  #expand(node: Node, around: Around, isOwed = true): JsonSchema {
    const schema = plain(node);
    if (isOwed && !around.isRoot && this.#budget <= 0) return schema;
    this.#budget -= JSON.stringify(schema).length;
    const readOnly = [...around.readOnly, ...readOnlyIn(this.#document, node)];
    const isShown = (name: unknown): name is string =>
      typeof name === "string" && !readOnly.includes(name);
    const referAll = (entries: [string, unknown][]): JsonSchema =>
      Object.fromEntries(entries.map(([name, field]) => [name, this.#refer(field, name)]));

    const {
      properties,
      patternProperties,
      additionalProperties,
      items,
      prefixItems = items,
    } = node;
    if (isObject(properties)) {
      schema.properties = referAll(
        Object.entries(properties).filter(([name, field]) => isShown(name) && field !== false),
      );
    }
    const isClosed =
      additionalProperties === false && !patternProperties && !around.isPart && isPlain(node);
    // A closed object that requires a field which it lacks could never be given.
    const required = requiredOf(node).filter(
      (name) => isShown(name) && (!isClosed || name in nodeOf(properties)),
    );
    if (required.length > 0) schema.required = [...new Set(required)];
    if (isClosed) schema.additionalProperties = false;
    else if (patternProperties || additionalProperties === true) schema.additionalProperties = true;
    else if (isObject(additionalProperties))
      schema.additionalProperties = this.#refer(additionalProperties, "value");
    if (Array.isArray(prefixItems) && prefixItems.length > 0)
      schema.prefixItems = prefixItems.map((item) => this.#refer(item, "item"));
    if (isObject(items)) schema.items = this.#refer(items, "item");
    // Models' APIs refuse a list that says nothing of its items.
    else if ([schema.type].flat().includes("array")) schema.items = {};

    const inside = { outer: [...around.outer, node], readOnly, isRoot: around.isRoot };
    const allOf = this.#branches(partsOf(node), { ...inside, isPart: true });
    // Branches often overlap, and a `oneOf` would then refuse what the API takes.
    const [anyOf, ...more] = [node.anyOf, node.oneOf]
      .map((list) => this.#branches(listOf(list), { ...inside, isPart: around.isPart }))
      .filter((list) => list.length > 0 && !list.includes(undefined));
    const parts = [...allOf.filter(Boolean), ...more.map((list) => ({ anyOf: list }))];
    return { ...schema, ...(parts.length > 0 && { allOf: parts }), ...(anyOf && { anyOf }) };
  }

  /** One that leads back, as from `Cat` to `Pet` to `Cat`, is `undefined`: no check of it would end. */
  #branches(list: unknown[], around: Around): (JsonSchema | undefined)[] {
    return list.map((given) => {
      const { node, notes } = unwrap(this.#document, given);
      if (isPlain(node) && !around.isRoot && !around.isPart) return this.#refer(given, "choice");
      if (around.outer.includes(node) || ++this.#expansions > MAX_EXPANSIONS) return undefined;
      return { ...this.#expand(node, around, false), ...plain(notes) };
    });
  }
}

/** A schema behind its references and its `allOf`s of one, and what those say of it. */
export function unwrap(
  document: Document,
  given: unknown,
): { node: Node; notes: Node; name?: string } {
  const seen = new Set<Node>();
  let notes: Node = {};
  let node = nodeOf(given);
  let name: string | undefined;
  while (!seen.has(node)) {
    seen.add(node);
    const [part, ...others] = listOf(node.allOf).filter((one) => !isOnlyNotes(nodeOf(one)));
    const isReference = typeof node.$ref === "string";
    const addsNothing = ["properties", "required", "anyOf", "oneOf"].every(
      (key) => !isStated(node[key]),
    );
    if (!addsNothing || (isReference ? part : !part || others.length > 0))
      return { node, notes, name };
    const said: Node = Object.assign({}, ...listOf(node.allOf).filter((one) => one !== part), node);
    notes = {
      ...Object.fromEntries(NOTES.filter((key) => key in said).map((key) => [key, said[key]])),
      ...notes,
    };
    if (isReference) name = String(node.$ref).replace(/#$/, "").split("/").at(-1);
    node = nodeOf(isReference ? document.target(node) : part);
  }
  return { node: {}, notes };
}

function isStated(value: unknown): boolean {
  return typeof value === "object" && value !== null;
}

function isOnlyNotes(node: Node): boolean {
  return Object.keys(node).every(
    (key) => NOTES.includes(key) || /^(x-|title$|example|xml$)/.test(key),
  );
}

function isPlain(node: Node): boolean {
  return partsOf(node).length === 0 && !node.anyOf && !node.oneOf;
}

/** What a value must also fit. */
function partsOf({ $ref, allOf }: Node): unknown[] {
  return [...(typeof $ref === "string" ? [{ $ref }] : []), ...listOf(allOf)];
}

/** An object's fields, with those that it inherits. Each is its schema, and what is said of that. */
export function fieldsOf(document: Document, schema: Node): [string, Node][] {
  const nodes = new Set([schema]);
  for (const node of nodes)
    for (const part of partsOf(node)) nodes.add(unwrap(document, part).node);
  return [...nodes].flatMap(({ properties }) =>
    Object.entries(nodeOf(properties)).map(([name, field]): [string, Node] => {
      if (nodeOf(field).readOnly === true) return [name, nodeOf(field)];
      const { node, notes } = unwrap(document, field);
      return [name, { ...node, ...notes }];
    }),
  );
}

function readOnlyIn(document: Document, node: Node): string[] {
  return fieldsOf(document, node).flatMap(([name, { readOnly }]) =>
    readOnly === true ? name : [],
  );
}

/** The keywords that have no schema inside them, where they make sense. */
function plain(node: Node): JsonSchema {
  const { pattern, format, example = listOf(node.examples)[0] } = node;
  const types = [node.type].flat().map((type) => withoutSlips({ type: String(type) }).type);
  const isFile = types.includes("file") || (node.contentMediaType && !node.contentEncoding);
  const schema: JsonSchema = {
    description: proseOf(node.description, MAX_FIELD_PROSE),
    ...valuesOf(
      node,
      types.filter((type) => TYPES.includes(type as string)),
    ),
    format: isFile ? "binary" : typeof format === "string" ? format : undefined,
    contentEncoding: node.contentEncoding === "base64" || format === "byte" ? "base64" : undefined,
    // One written as `/^a+$/i` would match nothing.
    pattern: typeof pattern === "string" && !/^\/.*\/[a-z]*$/.test(pattern) ? pattern : undefined,
    default: isShort(node.default) ? node.default : undefined,
    examples: isShort(example) && typeof example !== "object" ? [example] : undefined,
    nullable: node.nullable === true || node["x-nullable"] === true || undefined,
    uniqueItems: node.uniqueItems === true || undefined,
    deprecated: node.deprecated === true || undefined,
  };
  for (const key of LIMITS) if (Number.isFinite(node[key])) schema[key] = node[key];
  if (node.exclusiveMinimum === true && "minimum" in schema) schema.exclusiveMinimum = true;
  if (node.exclusiveMaximum === true && "maximum" in schema) schema.exclusiveMaximum = true;
  if (!(Number(schema.multipleOf) > 0)) delete schema.multipleOf;
  return Object.fromEntries(Object.entries(schema).filter(([, value]) => value !== undefined));
}

/** `type` and `enum`. Where they contradict each other, no value would pass. */
function valuesOf(node: Node, types: unknown[]): JsonSchema {
  const type = types.length > 1 ? [...new Set(types)] : types[0];
  const given = "const" in node ? [node.const] : listOf(node.enum);
  const choices = [...new Set(given)];
  const isListOfScalars =
    choices.length > 0 && choices.every((one) => one === null || typeof one !== "object");
  if (!isListOfScalars || type === "array" || type === "object") return { type };
  const fits = (one: unknown): boolean =>
    one === null ||
    types.includes(typeOf(one)) ||
    (Number.isInteger(one) && types.includes("integer"));
  // YAML reads `1.0` or `true` in a list of strings as what it looks like.
  if (type === "string")
    return { type, enum: choices.map((one) => (one === null ? one : String(one))) };
  return { type: choices.every(fits) ? type : undefined, enum: choices };
}

function isShort(value: unknown): boolean {
  const members = isStated(value) ? Object.values(value as object) : [value];
  return (
    value !== undefined &&
    !members.some(isStated) &&
    JSON.stringify(value).length <= MAX_VALUE_CHARS
  );
}
