import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { ToolInfo } from "../../../client/index.ts";
import { basePath, useConsole } from "../context.ts";
import { Code, JsonCode } from "../parts/code.tsx";
import { Choice } from "../parts/controls.tsx";
import { Card } from "../parts/layout.tsx";
import { formatJson } from "../text.ts";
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

// A snippet names the variable TOOLPOST_KEY and never holds the key, so it is safe to share.
type Snippet = (tool: ToolInfo, input: unknown, keyed: boolean) => (string | false)[];

const quote = (text: string) => `'${text.replaceAll("'", "'\\''")}'`;

const SNIPPETS = {
  curl: (tool, input, keyed) => [
    `curl ${quote(`${location.origin}${basePath}/tools/${tool.name}`)} \\`,
    keyed && '  -H "Authorization: Bearer $TOOLPOST_KEY" \\',
    `  --json ${quote(formatJson(input, 0))}`,
  ],
  TypeScript: (tool, input, keyed) => [
    'import { createClient } from "toolpost/client";',
    "",
    "const client = createClient({",
    `  url: ${formatJson(location.origin)},`,
    basePath !== "/agents/api/v1" && `  basePath: ${formatJson(basePath)},`,
    keyed && "  key: process.env.TOOLPOST_KEY,",
    "});",
    `const { output } = await client.call(${formatJson(tool.name)}, ${formatJson(input)});`,
  ],
  MCP: (_tool, _input, keyed) => {
    // biome-ignore lint/suspicious/noTemplateCurlyInString: the MCP client expands it
    const headers = keyed ? { Authorization: "Bearer ${TOOLPOST_KEY}" } : undefined;
    const toolpost = { type: "http", url: `${location.origin}/mcp`, headers };
    return [formatJson({ mcpServers: { toolpost } })];
  },
} satisfies Record<string, Snippet>;

type Language = keyof typeof SNIPPETS;

export function SnippetCard({ tool, input }: { tool: ToolInfo; input: unknown }): VNode {
  const { keyed } = useConsole();
  const [language, setLanguage] = useState<Language>("curl");
  const lines = SNIPPETS[language](tool, input, keyed).filter((line) => line !== false);
  const languages = Object.keys(SNIPPETS) as Language[];
  return (
    <Card
      title="Call it from code"
      actions={
        <Choice label="Language" options={languages} value={language} onChange={setLanguage} />
      }
    >
      <Code text={lines.join("\n")} what="snippet" json={language === "MCP"} />
      {language === "MCP" && (
        <p class="hint">
          Add this to your MCP client's settings, such as <code>.mcp.json</code>. There the tool is{" "}
          <code>{tool.alias}</code>.
        </p>
      )}
    </Card>
  );
}
