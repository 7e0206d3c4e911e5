import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { JsonInput, submitOnEnter, useParsed } from "../parts/form.tsx";
import { parseNumber } from "../text.ts";
import type { Schema } from "./schema.ts";

interface Props {
  id: string;
  schema: Schema;
  value: unknown;
  required: boolean;
  "aria-describedby"?: string;
  onChange(value: unknown): void;
}

/** A value from the JSON mode that the usual control could not show is edited as JSON. */
function kindOf({ type, enum: options }: Schema, value: unknown): string {
  const absent = value === undefined;
  if (options) return absent || options.some((option) => option === value) ? "choice" : "json";
  const kind = type === "integer" ? "number" : String(type);
  return absent || (typeof value === kind && value !== "") ? kind : "json";
}

/** The control for one value. Left empty, it reports `undefined`. */
export function Control({ schema, value, onChange, ...shared }: Props): VNode {
  const [{ kind, initial }] = useState({ kind: kindOf(schema, value), initial: value });
  const options: unknown[] = schema.enum ?? [];
  const number = useParsed(initial, parseNumber, onChange);
  switch (kind) {
    case "choice":
      return (
        <select
          {...shared}
          onChange={(event) => onChange(options[event.currentTarget.selectedIndex - 1])}
        >
          <option value="">{shared.required ? "Choose…" : "Not set"}</option>
          {options.map((option, index) => (
            <option key={index} value={index} selected={option === value}>
              {typeof option === "string" ? option : JSON.stringify(option)}
            </option>
          ))}
        </select>
      );
    case "number":
      // Not `type="number"`, which drops the comma of a typed 12,50 and makes it 1250.
      return <input {...shared} {...number} autocomplete="off" />;
    case "string":
      return (
        <textarea
          {...shared}
          rows={1}
          autocapitalize="off"
          spellcheck={false}
          value={String(value ?? "")}
          onKeyDown={submitOnEnter}
          onInput={(event) => onChange(event.currentTarget.value || undefined)}
        />
      );
    default:
      return <JsonInput {...shared} initial={initial} onChange={onChange} />;
  }
}
