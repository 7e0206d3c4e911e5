import type { Effect } from "../../api/types.ts";
import type { LockedTool } from "../../upstream/mcp/lock.ts";
import { adviceOnSecret, keyOf, planService, secretsOf } from "../locks/new-service.ts";
import { type AddressOptions, sourceFrom } from "../locks/source.ts";
import { note, print } from "../output.ts";
import { discover } from "./discover.ts";

type AddOptions = AddressOptions & { trustHints?: boolean; oauth?: boolean; shared?: boolean };

export async function add(name: string, url: string, options: AddOptions): Promise<void> {
  const { trustHints = false, oauth, shared } = options;
  const source = sourceFrom({ url }, { ...options, url });
  if (shared && !oauth) throw new Error("--shared goes with --oauth.");
  if (oauth && source.headers?.authorization) {
    throw new Error("--oauth sends the Authorization header itself. Give one or the other.");
  }
  const { identifier, files, write } = await planService(name, ["connection", "lock", "remote"]);
  const { lock, warnings } = await discover(name, { ...source, oauth });
  for (const warning of warnings) note(warning);
  const prompts = Object.keys(lock.prompts);
  const tools = Object.entries(lock.tools).map(([tool, locked]): AddedTool => {
    const hint = hintOf(locked);
    return { name: tool, effect: (trustHints && hint) || "write", hint };
  });
  if (tools.length === 0 && (lock.only || prompts.length === 0)) {
    throw new Error(`${name} has no tool to add.`);
  }

  const written = await write(lock, moduleText(name, identifier, tools, options));
  const secrets = [...secretsOf(lock), ...(oauth ? ["CONNECTIONS_KEY"] : [])];
  const width = Math.max(...[...Object.keys(lock.tools), ...prompts].map(({ length }) => length));
  const lines = [
    written,
    ...tools.map(
      ({ name: tool, effect, hint }) =>
        `  ${name}.${tool.padEnd(width)}  ${effect}${hint ? `  (the server hints: ${hint})` : ""}`,
    ),
    ...prompts.map((prompt) => `  ${name}.${prompt.padEnd(width)}  prompt`),
    tools.some(({ effect, hint }) => hint && hint !== effect) &&
      `A write is never retried. To accept a hint, uncomment its line in ${files[0]}.`,
    ...secrets.map(adviceOnSecret),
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

/** Tool names are the only text from the server here. */
function moduleText(
  name: string,
  identifier: string,
  tools: AddedTool[],
  { oauth, shared }: AddOptions,
): string {
  const account = `
  // ${shared ? "An operator connects one account, which serves every caller." : "Each caller connects their own account. With shared: true, one serves all."}
  connection: connection("${name}", { type: "mcp", url: lock.url${shared ? ", shared: true" : ""} }),`;
  const hinted = tools.flatMap(({ name: tool, effect, hint }) => {
    return hint
      ? `    ${hint === effect ? "" : "// "}${keyOf(tool)}: { effect: "${hint}" },\n`
      : [];
  });
  return `import { ${oauth ? "connection, " : ""}remote } from "toolpost";
import lock from "./${name}.lock.json" with { type: "json" };

// The lock has the server's URL and contracts; "toolpost sync ${name}" updates it.
export const ${identifier} = remote("${name}", {
  lock,${oauth ? account : ""}
  // A tool is a "write" unless it has another effect here. It can also have approval, timeout,
  // retry, reconcile and description.${hinted.length > 0 ? " These effects are the server's own hints." : ""}
  tools: {${hinted.length > 0 ? `\n${hinted.join("")}  ` : ""}},
});
`;
}
