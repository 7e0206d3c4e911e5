import type { VNode } from "preact";
import { useId, useState } from "preact/hooks";
import { isObject } from "../../../util/json.ts";
import { Button, IconButton } from "../parts/controls.tsx";
import { unfinished, unfinishedText } from "../parts/form.tsx";
import { formatJson, sameJson } from "../text.ts";
import { Control } from "./control.tsx";
import { type Schema, typeName } from "./schema.ts";

interface Props<T> {
  schema: Schema;
  /** `undefined` leaves the field out of the input. */
  value: T | undefined;
  required: boolean;
  onChange(value: T | undefined): void;
}

export function ObjectFields({
  schema,
  value,
  required,
  onChange,
}: Props<Record<string, unknown>>): VNode {
  const properties = schema.properties ?? {};
  const given = new Map(Object.entries(value ?? {}));
  const others = [...given.keys()].filter((name) => !Object.hasOwn(properties, name));
  function set(name: string, next: unknown): void {
    if (next === undefined) given.delete(name);
    else given.set(name, next);
    const filled = { ...(blank(schema) as object), ...Object.fromEntries(given) };
    // A constant is part of the blank value, so choosing one changes nothing but is still meant.
    const isChosen = next !== undefined && next === properties[name]?.const;
    onChange(required || isChosen || !sameJson(filled, blank(schema) ?? {}) ? filled : undefined);
  }
  return (
    <>
      {Object.entries(properties).map(([name, child]) => (
        <Field
          key={name}
          name={name}
          schema={child}
          value={given.get(name)}
          required={(required || given.size > 0) && !!schema.required?.includes(name)}
          onChange={(next) => set(name, next)}
        />
      ))}
      {others.length > 0 && <p class="hint">Also sent, from the JSON: {others.join(", ")}</p>}
    </>
  );
}

function ListFields({
  name,
  schema,
  value,
  required,
  onChange,
}: Props<unknown[]> & { name: string }): VNode {
  // A removal moves the later items up, so their controls must start again from their values.
  const [removals, setRemovals] = useState(0);
  const item = schema.items ?? {};
  const items = value ?? [];
  // A list cannot hold `undefined`: as JSON, that is a `null` that nobody asked for.
  const held = (member: unknown) => (member === undefined ? unfinished("") : member);
  function remove(index: number): void {
    setRemovals(removals + 1);
    onChange(items.toSpliced(index, 1));
  }
  return (
    <>
      {items.map((member, index) => (
        <div class="list-field" key={`${removals}:${index}`}>
          <Field
            name={`${name} ${index + 1}`}
            schema={item}
            value={unfinishedText(member) === "" ? undefined : member}
            required
            onChange={(next) => onChange(items.with(index, held(next)))}
          />
          <IconButton
            icon="close"
            label={`Remove ${name} ${index + 1}`}
            onClick={() => remove(index)}
          />
        </div>
      ))}
      <div class="row">
        <Button icon="plus" onClick={() => onChange([...items, held(blank(item))])}>
          Add to {name}
        </Button>
        {value?.length === 0 && <span class="hint">An empty list is sent.</span>}
        {value?.length === 0 && !required && (
          <Button onClick={() => onChange(undefined)}>Leave {name} out</Button>
        )}
      </div>
    </>
  );
}

/** What a form holds before anything is typed: only what is required and leaves no choice. */
export function blank(schema: Schema): unknown {
  const { type, properties, required = [], items, anyOf } = schema;
  if (anyOf?.[0]) return blank(anyOf[0]);
  if (schema.const !== undefined) return schema.const;
  if (items) return [];
  if (type !== "object") return undefined;
  const entries = required.map((name) => [name, blank(properties?.[name] ?? {})]);
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
}

/** One way to give a field's value: by a control for `schema`, or as the one value `fixed`. */
type Way = { label: string } & (
  | { schema: Schema; fixed?: undefined }
  | { schema?: undefined; fixed: unknown }
);

/** The last is JSON, so that whatever a schema allows can be sent. */
function waysOf(schema: Schema): Way[] {
  const members = schema.anyOf && !schema.enum ? schema.anyOf : [schema];
  const ways: Way[] = members.map((member) => ({ label: labelOf(member), schema: member }));
  if (members.some((one) => one.type === "string" && !one.enum && !one.format && !one.minLength))
    ways.push({ label: "empty string", fixed: "" });
  if (members.some(({ items }) => items)) ways.push({ label: "empty list", fixed: [] });
  if (schema.nullable) ways.push({ label: "null", fixed: null });
  return [...ways, { label: "JSON", schema: {} }];
}

/** The objects of a union are told apart by their constants, or else by their fields. */
function labelOf(schema: Schema): string {
  if (schema.enum && schema.type !== "boolean") return "choice";
  const fields = Object.entries(schema.properties ?? {});
  const tag = fields.find(([, field]) => field.const !== undefined);
  return tag ? `${tag[0]}: ${tag[1].const}` : typeName({ ...schema, nullable: false });
}

/** Whether this way can show the value without changing it. */
function fits({ schema, fixed }: Way, value: unknown): boolean {
  if (!schema) return sameJson(fixed, value);
  const { enum: options, type, properties, items, format } = schema;
  if (options) return options.some((option) => option === value);
  const isNumber = type === "number" || type === "integer";
  if (unfinishedText(value) !== undefined) return !properties && !items && type !== "string";
  if (items) return Array.isArray(value);
  if (properties) {
    const isTagged = ([name, { const: tag }]: [string, Schema]) =>
      tag === undefined || (value as Record<string, unknown>)[name] === tag;
    return isObject(value) && Object.entries(properties).every(isTagged);
  }
  if (type !== "string") return !isNumber || typeof value === "number";
  const isDate = format === "date" || format === "date-time";
  return typeof value === "string" && value !== "" && !(isDate && Number.isNaN(Date.parse(value)));
}

function Field({ name, ...props }: Props<unknown> & { name: string }): VNode {
  const { value, required, onChange } = props;
  const id = useId();
  const ways = waysOf(props.schema);
  const [picked, setPicked] = useState(() =>
    value === undefined ? 0 : ways.findIndex((way) => fits(way, value)),
  );
  const { schema } = ways[picked] as Way;
  function pick(index: number): void {
    const { schema, fixed } = ways[index] as Way;
    setPicked(index);
    onChange(schema ? (required || index > 0 ? blank(schema) : undefined) : fixed);
  }
  const kind = (
    <span class="field-type">
      <select
        aria-label={`Give ${name} as`}
        onChange={(event) => pick(event.currentTarget.selectedIndex)}
      >
        {ways.map(({ label }, index) => (
          <option key={index} selected={index === picked}>
            {label}
          </option>
        ))}
      </select>
      {props.schema.nullable && schema && " or null"}
      {required ? "" : " optional"}
    </span>
  );
  const { description = "", default: fallback } = props.schema;
  const help =
    `${description} ${fallback === undefined ? "" : `Default: ${formatJson(fallback, 0)}`}`.trim();
  const hint = help && (
    <p class="hint" id={`${id}-hint`}>
      {help}
    </p>
  );

  if (schema?.properties || schema?.items) {
    return (
      <fieldset class="stack">
        <legend>
          {name} {kind}
        </legend>
        {hint}
        {schema.properties ? (
          <ObjectFields
            key={picked}
            {...props}
            schema={schema}
            value={value as Record<string, unknown>}
          />
        ) : (
          <ListFields
            key={picked}
            {...props}
            name={name}
            schema={schema}
            value={value as unknown[]}
          />
        )}
      </fieldset>
    );
  }
  return (
    <div class="field">
      <div>
        <label for={id}>{name}</label> {kind}
      </div>
      {schema ? (
        <Control
          key={picked}
          {...props}
          schema={schema}
          id={id}
          aria-describedby={help ? `${id}-hint` : undefined}
        />
      ) : (
        <output id={id}>
          <code>{formatJson(value)}</code>
        </output>
      )}
      {hint}
    </div>
  );
}
