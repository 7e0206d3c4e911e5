import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { Choice } from "../parts/choice.tsx";
import { JsonCode } from "../parts/code.tsx";
import { Card } from "../parts/layout.tsx";
import { type Schema, simplify, typeName } from "./schema.ts";

function Properties({ schema }: { schema: Schema }): VNode | null {
  const { properties, required } = schema.items ?? schema;
  if (!properties) return null;
  return (
    <ul class="properties">
      {Object.entries(properties).map(([name, child]) => (
        <li key={name}>
          <code>{name}</code>{" "}
          <span class="field-type">
            {typeName(child)}
            {required?.includes(name) ? "" : ", optional"}
          </span>
          {child.description && <p class="hint">{child.description}</p>}
          <Properties schema={child} />
        </li>
      ))}
    </ul>
  );
}

export function SchemaCard({ title, schema }: { title: string; schema: Schema }): VNode {
  const [mode, setMode] = useState("Fields");
  const simple = simplify(schema);
  const modes = ["Fields", "JSON Schema"];
  return (
    <Card
      title={title}
      actions={<Choice label={`${title} as`} options={modes} value={mode} onChange={setMode} />}
    >
      {mode === "Fields" ? (
        <>
          {(simple.description || !simple.properties) && (
            <p class="muted verbatim">{simple.description ?? `Type: ${typeName(simple)}`}</p>
          )}
          <Properties schema={simple} />
        </>
      ) : (
        <JsonCode value={schema} what="schema" />
      )}
    </Card>
  );
}
