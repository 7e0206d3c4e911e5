import type { OpenApiLock } from "../../upstream/openapi/lock.ts";
import { effectOf } from "../../upstream/openapi/openapi.ts";
import { adviceOnSecret, keyOf, planService, secretsOf } from "../locks/new-service.ts";
import { note, print, table } from "../output.ts";
import { discoverApi } from "./discover.ts";
import { type ApiOptions, apiSourceFrom } from "./source.ts";

const MAX_LISTED = 40;

export async function importApi(
  name: string,
  document: string,
  options: ApiOptions,
): Promise<void> {
  const { identifier, files, write } = await planService(name, ["lock", "openapi"]);
  const source = apiSourceFrom({ url: "", openapi: "" }, { ...options, document });
  const { lock, warnings, schemes } = await discoverApi(name, source);
  for (const warning of warnings) note(warning);
  const tools = Object.entries(lock.tools).map(([tool, operation]) => {
    const { method, path } = operation;
    return { name: tool, effect: effectOf(operation), method, path };
  });
  if (tools.length === 0) throw new Error(`${document} has no operation to import.`);

  const written = await write(lock, moduleText(name, identifier, lock));
  const secrets = secretsOf(lock);
  const servers = [
    ...new Set([lock.url, ...Object.values(lock.tools).flatMap(({ url }) => url ?? [])]),
  ];
  const reads = tools.filter(({ effect }) => effect === "read").length;
  const stem = name.toUpperCase().replaceAll("-", "_");
  const advice = [
    ...new Set(schemes.map(({ option }) => `  toolpost sync ${name} ${option(stem)}`)),
  ];
  const lines = [
    written,
    tools.length <= MAX_LISTED &&
      table(
        tools.map((tool) => [
          "",
          `${name}.${tool.name}`,
          tool.effect,
          `${tool.method} ${tool.path}`,
        ]),
      ),
    `Tools: ${tools.length}, of which ${reads} read. They call ${servers.join(" and ")}.`,
    reads < tools.length && `No write needs approval until ${files[0]} says so.`,
    secrets.length === 0 &&
      `No credential is sent.${advice.length > 0 ? " To send one that the API takes:" : ""}`,
    ...(secrets.length === 0 ? advice : secrets.map(adviceOnSecret)),
  ];
  const result = { service: name, files, server: lock.server, servers, tools, secrets, warnings };
  print(options, result, lines.filter(Boolean).join("\n"));
}

/** Tool names are the only text from the document here. */
function moduleText(name: string, identifier: string, lock: OpenApiLock): string {
  const keyed = Object.entries(lock.tools)
    .filter(([, operation]) => operation.idempotencyHeader && effectOf(operation) === "write")
    .map(([tool]) => `    // ${keyOf(tool)}: { effect: "idempotent" },\n`);
  const hint =
    "    // These send an idempotency key. If the API honours it, they are safe to retry.\n";
  return `import { openapi } from "toolpost";
import lock from "./${name}.lock.json" with { type: "json" };

// The lock has the API's URL and operations; "toolpost sync ${name}" updates it.
export const ${identifier} = openapi("${name}", {
  lock,
  // only: ["an_operation", "a_prefix_*", "tag:a-tag"],
  // approval: true, // for every change
  // GET and HEAD are a "read", and the rest a "write". A tool can have name, description, effect,
  // approval, fixed, output, timeout, retry, repeatKey and reconcile.
  tools: {${keyed.length > 0 ? `\n${hint}${keyed.join("")}  ` : ""}},
});
`;
}
