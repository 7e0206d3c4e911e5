import type { OpenApiLock } from "../../upstream/openapi/lock.ts";
import { effectOf } from "../../upstream/openapi/openapi.ts";
import { commandLine } from "../invocation.ts";
import { adviceOnSecret, keyOf, planService, secretsOf } from "../locks/new-service.ts";
import { note, print, table } from "../output.ts";
import { discoverApi } from "./discover.ts";
import type { Scheme } from "./security.ts";
import { type ApiOptions, apiSourceFrom } from "./source.ts";

const MAX_LISTED = 40;

type ImportOptions = ApiOptions & { oauth?: boolean; shared?: boolean };

export async function importApi(
  name: string,
  document: string,
  options: ImportOptions,
): Promise<void> {
  const { identifier, files, write } = await planService(name, ["connection", "lock", "openapi"]);
  const source = apiSourceFrom({ url: "", openapi: "" }, { ...options, document });
  const { lock, warnings, schemes } = await discoverApi(name, source);
  for (const warning of warnings) note(warning);
  const tools = Object.entries(lock.tools).map(([tool, operation]) => {
    const { method, path } = operation;
    return { name: tool, effect: effectOf(operation), method, path };
  });
  if (tools.length === 0) throw new Error(`${document} has no operation to import.`);

  const stem = name.toUpperCase().replaceAll("-", "_");
  const account = connectionOf(stem, lock, schemes, options);
  const written = await write(lock, moduleText(name, identifier, lock, account));
  const secrets = [
    ...secretsOf(lock),
    ...(account ? [`${stem}_CLIENT_ID`, `${stem}_CLIENT_SECRET`, "CONNECTIONS_KEY"] : []),
  ];
  const others = Object.values(lock.tools).flatMap(({ url }) => url ?? []);
  const servers = [...new Set([lock.url, ...others])];
  const reads = tools.filter(({ effect }) => effect === "read").length;
  const rows = tools.map((tool) => [
    "",
    `${name}.${tool.name}`,
    tool.effect,
    tool.method,
    tool.path,
  ]);
  const sync = (options: string) => `  ${commandLine(`sync ${name} ${options}`)}`;
  const advice = new Set(schemes.map(({ option }) => sync(option(stem))));
  if (advice.size === 0) advice.add(sync(`--bearer ${stem}_TOKEN`));
  const lines = [
    written,
    tools.length <= MAX_LISTED && table(rows),
    `Tools: ${tools.length}, of which ${reads} only read. They call ${servers.join(" and ")}.`,
    reads < tools.length && `No write needs approval until ${files[0]} says so.`,
    account &&
      `Register a client with the API. Its redirect URI is <the Worker's origin>/oauth/callback/${name}.`,
    ...(secrets.length > 0
      ? secrets.map(adviceOnSecret)
      : ["No credential is sent. To send one:", ...advice]),
  ];
  const result = { service: name, files, server: lock.server, servers, tools, secrets, warnings };
  print(options, result, lines.filter(Boolean).join("\n"));
}

/** The options of `connection()` that `--oauth` asks for. */
function connectionOf(
  stem: string,
  { headers }: OpenApiLock,
  schemes: Scheme[],
  { oauth, shared }: ImportOptions,
): object | undefined {
  if (shared && !oauth) throw new Error("--shared goes with --oauth.");
  if (!oauth) return undefined;
  if (headers?.authorization) {
    throw new Error("--oauth sends the Authorization header itself. Give one or the other.");
  }
  const endpoints = schemes.find((scheme) => scheme.oauth)?.oauth;
  if (!endpoints) {
    throw new Error(
      "The document has no OpenID Connect issuer and no authorization code flow over https. " +
        "Import it without --oauth, and give the service a connection() in its file.",
    );
  }
  const client = { clientId: `{{${stem}_CLIENT_ID}}`, clientSecret: `{{${stem}_CLIENT_SECRET}}` };
  return { type: "oauth", ...endpoints, ...client, shared };
}

/** The document's only text here is tool names, and the connection's values as JSON. */
function moduleText(name: string, identifier: string, lock: OpenApiLock, account?: object): string {
  const settings = Object.entries(account ?? {})
    .filter(([, value]) => value !== undefined)
    .map(([key, value]) => `    ${key}: ${JSON.stringify(value)},\n`);
  const connection = account
    ? `\n  connection: connection("${name}", {\n${settings.join("")}  }),`
    : "";
  const keyed = Object.entries(lock.tools)
    .filter(([, operation]) => operation.idempotencyHeader && effectOf(operation) === "write")
    .map(([tool]) => `    // ${keyOf(tool)}: { effect: "idempotent" },\n`);
  const hint =
    "    // These send an idempotency key. If the API honours it, they are safe to retry.\n";
  return `import { ${account ? "connection, " : ""}openapi } from "toolpost";
import lock from "./${name}.lock.json" with { type: "json" };

// The lock has the API's URL and operations; "toolpost sync ${name}" updates it.
export const ${identifier} = openapi("${name}", {
  lock,${connection}
  // only: ["an_operation", "a_prefix_*", "tag:a-tag"],
  // approval: true, // for every change
  // GET and HEAD are a "read", and the rest a "write". A tool can have name, description, effect,
  // approval, fixed, output, timeout, retry, repeatKey and reconcile.
  tools: {${keyed.length > 0 ? `\n${hint}${keyed.join("")}  ` : ""}},
});
`;
}
