import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { JsonInput, unfinishedText, useParsed } from "../parts/form.tsx";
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

/** A time as a `datetime-local` box holds it. */
function localTime(iso: string): string {
  const time = new Date(iso);
  return new Date(time.getTime() - time.getTimezoneOffset() * 60_000).toJSON()?.slice(0, 19) ?? "";
}

/** The control for one value. Left empty, it reports `undefined`. */
export function Control({ schema, value, onChange, ...shared }: Props): VNode {
  const [initial] = useState(value);
  const number = useParsed<HTMLInputElement>(initial, parseNumber, onChange);
  const text = unfinishedText(value) ?? String(value ?? "");
  const { enum: options, type, format } = schema;
  if (options) {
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
  }
  // Not `type="number"`, which drops the comma of a typed 12,50 and makes it 1250.
  if (type === "number" || type === "integer")
    return <input {...shared} {...number} autocomplete="off" />;
  if (type !== "string") return <JsonInput {...shared} initial={initial} onChange={onChange} />;

  const onInput = (event: { currentTarget: { value: string } }) =>
    onChange(event.currentTarget.value || undefined);
  if (format === "date")
    return <input {...shared} type="date" defaultValue={text} onInput={onInput} />;
  if (format !== "date-time") {
    return (
      <textarea
        {...shared}
        rows={1}
        autocapitalize="off"
        spellcheck={false}
        value={text}
        onInput={onInput}
      />
    );
  }
  return (
    <>
      <input
        {...shared}
        type="datetime-local"
        step="any"
        defaultValue={typeof initial === "string" ? localTime(initial) : ""}
        onInput={(event) => onChange(new Date(event.currentTarget.value).toJSON() ?? undefined)}
      />
      <p class="hint">In your time zone{text && `. It is sent as ${text}`}.</p>
    </>
  );
}
