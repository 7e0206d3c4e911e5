import { existsSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import type { Effect } from "../../api/types.ts";
import { PLACEHOLDER } from "../../upstream/mcp/endpoint.ts";
import type { Lock, LockedTool } from "../../upstream/mcp/lock.ts";
import { listService } from "../listing.ts";
import { checkServiceName, exportNameOf } from "../names.ts";
import { note, print } from "../output.ts";
import { discover } from "./discover.ts";
import { lockPathOf, writeLock } from "./lock-file.ts";
import { type AddressOptions, sourceFrom } from "./source.ts";

export async function add(
  name: string,
  url: string,
  options: AddressOptions & { trustHints?: boolean },
): Promise<void> {
  checkServiceName(name);
  const { trustHints = false } = options;
  const file = `tools/${name}.ts`;
  const files = [file, lockPathOf(name)];
  const existing = files.find((path) => existsSync(path));
  if (existing) {
    throw new Error(`${existing} exists. Choose another name, or update it with "toolpost sync".`);
  }
  const entry = { name: exportNameOf(name, ["lock", "remote"]), file };
  await listService(process.cwd(), entry, { dryRun: true });

  const { lock, warnings } = await discover(name, sourceFrom({ url }, { ...options, url }));
  for (const warning of warnings) note(warning);
  const prompts = Object.keys(lock.prompts);
  const tools = Object.entries(lock.tools).map(([tool, locked]): AddedTool => {
    const hint = hintOf(locked);
    return { name: tool, effect: (trustHints && hint) || "write", hint };
  });
  if (tools.length === 0 && (lock.only || prompts.length === 0)) {
    throw new Error(`${name} has no tool to add.`);
  }

  await writeLock(name, lock);
  await writeFile(file, moduleText(name, entry.name, tools));
  await listService(process.cwd(), entry);

  const secrets = secretsOf(lock);
  const width = Math.max(...[...Object.keys(lock.tools), ...prompts].map(({ length }) => length));
  const lines = [
    `Wrote ${files.join(" and ")}, and listed ${entry.name} in tools/index.ts.`,
    ...tools.map(
      ({ name: tool, effect, hint }) =>
        `  ${name}.${tool.padEnd(width)}  ${effect}${hint ? `  (the server hints: ${hint})` : ""}`,
    ),
    ...prompts.map((prompt) => `  ${name}.${prompt.padEnd(width)}  prompt`),
    tools.some(({ effect, hint }) => hint && hint !== effect) &&
      `A write is never retried. To accept a hint, uncomment its line in ${file}.`,
    ...secrets.map((secret) => `A deployed Worker needs: npx wrangler secret put ${secret}`),
  ];
  const result = { service: name, files, server: lock.server, tools, prompts, secrets, warnings };
  print(options, result, lines.filter(Boolean).join("\n"));
}

interface AddedTool {
  name: string;
  effect: Effect;
  hint?: Effect;
}

function hintOf({ hints }: LockedTool): Effect | undefined {
  if (hints?.readOnlyHint) return "read";
  return hints?.idempotentHint ? "idempotent" : undefined;
}

function secretsOf({ url, headers = {} }: Lock): string[] {
  const templates = [url, ...Object.values(headers)].join("\n");
  return [...new Set(Array.from(templates.matchAll(PLACEHOLDER), ([, name = ""]) => name))];
}

/** Tool names are the only text from the server here. They are safe: letters, digits and `_.-`. */
function moduleText(name: string, identifier: string, tools: AddedTool[]): string {
  const hinted = tools.flatMap(({ name: tool, effect, hint }) => {
    const key = /^[A-Za-z_]\w*$/.test(tool) ? tool : `"${tool}"`;
    return hint ? `    ${hint === effect ? "" : "// "}${key}: { effect: "${hint}" },\n` : [];
  });
  return `import { remote } from "toolpost";
import lock from "./${name}.lock.json" with { type: "json" };

// The lock has the server's URL and contracts; "toolpost sync ${name}" updates it.
export const ${identifier} = remote("${name}", {
  lock,
  // A tool is a "write" unless it has another effect here. It can also have approval, timeout,
  // retry, reconcile and description.${hinted.length > 0 ? " These effects are the server's own hints." : ""}
  tools: {${hinted.length > 0 ? `\n${hinted.join("")}  ` : ""}},
});
`;
}
