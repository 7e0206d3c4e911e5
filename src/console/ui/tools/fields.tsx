import type { VNode } from "preact";
import { useId, useState } from "preact/hooks";
import { isObject } from "../../../util/json.ts";
import { Button } from "../parts/controls.tsx";
import { Icon } from "../parts/icon.tsx";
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
    onChange(required || !sameJson(filled, blank(schema) ?? {}) ? filled : undefined);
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
  value = [],
  required,
  onChange,
}: Props<unknown[]> & { name: string }): VNode {
  // A removal moves the later items up, so their controls must start again from their values.
  const [removals, setRemovals] = useState(0);
  const item = schema.items ?? {};
  function remove(index: number): void {
    setRemovals(removals + 1);
    onChange(value.length > 1 || required ? value.toSpliced(index, 1) : undefined);
  }
  return (
    <>
      {value.map((member, index) => (
        <div class="list-field" key={`${removals}:${index}`}>
          <Field
            name={`${name} ${index + 1}`}
            schema={item}
            value={member}
            required
            onChange={(next) => onChange(value.with(index, next))}
          />
          <button
            type="button"
            class="icon-button"
            aria-label={`Remove ${name} ${index + 1}`}
            onClick={() => remove(index)}
          >
            <Icon name="close" />
          </button>
        </div>
      ))}
      <div>
        <Button icon="plus" onClick={() => onChange([...value, blank(item)])}>
          Add to {name}
        </Button>
      </div>
    </>
  );
}

/** What a form holds before anything is typed: only the required objects and lists. */
export function blank({ type, properties = {}, required = [], items }: Schema): unknown {
  if (items) return [];
  if (type !== "object") return undefined;
  const entries = required.map((name) => [name, blank(properties[name] ?? {})]);
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
}

function Field({ name, ...props }: Props<unknown> & { name: string }): VNode {
  const { schema, value, required } = props;
  const id = useId();
  const kind = (
    <span class="field-type">
      {schema.enum && schema.type !== "boolean" ? "choice" : typeName(schema)}
      {required ? "" : ", optional"}
    </span>
  );
  const fallback = schema.default === undefined ? "" : `Default: ${formatJson(schema.default, 0)}`;
  const help = `${schema.description ?? ""} ${fallback}`.trim();
  const hint = help && (
    <p class="hint" id={`${id}-hint`}>
      {help}
    </p>
  );
  const group =
    schema.properties && (value === undefined || isObject(value)) ? (
      <ObjectFields {...props} value={value} />
    ) : schema.items && (value === undefined || Array.isArray(value)) ? (
      <ListFields {...props} name={name} value={value} />
    ) : undefined;

  return group ? (
    <fieldset class="stack">
      <legend>
        {name} {kind}
      </legend>
      {hint}
      {group}
    </fieldset>
  ) : (
    <div class="field">
      <div>
        <label for={id}>{name}</label> {kind}
      </div>
      <Control {...props} id={id} aria-describedby={help ? `${id}-hint` : undefined} />
      {hint}
    </div>
  );
}
