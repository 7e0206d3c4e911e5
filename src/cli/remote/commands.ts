import { Command, InvalidArgumentError } from "commander";

/** The commands for REST APIs, remote MCP servers and stdio. */
export function remoteCommands(): Command[] {
  const add = withAddressOptions(new Command("add"))
    .summary("add a remote MCP server as a service")
    .description("Write tools/<name>.ts and its lock file, and list it in tools/index.ts.")
    .argument("<name>", "the service's name")
    .argument("<url>", "the server's Streamable HTTP endpoint; {{NAME}} stands for a secret")
    .option("--oauth", "sign in to list its tools; each caller then connects their own account")
    .option(
      "--shared",
      "with --oauth: one account, which an operator connects, serves every caller",
    )
    .option("--trust-hints", "take each tool's effect from the server's hints, not as a write")
    .action(async (name, url, options) => (await import("./add.ts")).add(name, url, options));

  const importApi = withAddressOptions(new Command("import"))
    .summary("add a REST API as a service, from its OpenAPI document")
    .description("Write tools/<name>.ts and its lock file, and list it in tools/index.ts.")
    .argument("<name>", "the service's name")
    .argument("<document>", "a file or URL of OpenAPI 2, 3.0 or 3.1, in JSON or YAML")
    .option("--url <url>", "call the API here, in place of every server that the document names")
    .option("--oauth", "have each caller connect their own account, by the document's OAuth scheme")
    .option("--shared", "with --oauth: one account, which an operator connects, serves all")
    .action(async (name, document, options) =>
      (await import("../import/import.ts")).importApi(name, document, options),
    );

  const sync = withAddressOptions(new Command("sync"))
    .summary("compare servers and documents with their locks, and update the locks")
    .description(
      "Show how MCP servers and OpenAPI documents differ from their locks, and update those.",
    )
    .argument("[names...]", "the services (default: all that have a lock)")
    .option("--check", "change nothing, and exit with 1 on any difference")
    .option("--url <url>", "move the service to another URL")
    .option("--document <document>", "read an imported service's document from another place")
    .action(async (names, options) => (await import("./sync.ts")).sync(names, options));

  const stdio = new Command("stdio")
    .description("serve a Worker's MCP endpoint to a client that only speaks stdio")
    .argument("[url]", "the Worker, or its /mcp/<service> (default: $TOOLPOST_URL, or dev server)")
    .option("--key <key>", "its API key (default: $TOOLPOST_KEY, or .dev.vars for a local Worker)")
    .action(async (url, { key }) => (await import("./stdio.ts")).stdio({ url, key }));

  const bridge = new Command("bridge")
    .summary("serve the stdio MCP servers of .mcp.json over HTTP")
    .description("Serve stdio MCP servers on loopback, behind BRIDGE_TOKEN. It is not a sandbox.")
    .argument("[names...]", "the servers (default: all that have a command)")
    .option("--config <file>", "the file that lists them", ".mcp.json")
    .option("--port <port>", "the port; 0 takes a free one", parsePort, 8790)
    .option("--json", "print the servers' URLs as JSON")
    .action(async (names, options) => (await import("./bridge.ts")).bridge(names, options));

  return [importApi, add, sync, stdio, bridge];
}

function withAddressOptions(command: Command): Command {
  const collect = (value: string, earlier: string[] = []): string[] => [...earlier, value];
  return command
    .option("--bearer <SECRET>", "send the secret of this name as a bearer token")
    .option("--basic <SECRET>", 'send the secret of this name, "user:password", as a basic login')
    .option("--query <parameter>", 'add to the query: "api_key={{SECRET}}" (repeatable)', collect)
    .option("--header <header>", 'send a header: "X-Api-Key: {{SECRET}}" (repeatable)', collect)
    .option("--tools <patterns>", 'take only these tools: "search,get_*" (repeatable)', collect)
    .option("--json", "print the result as JSON");
}

function parsePort(text: string): number {
  if (/^\d+$/.test(text) && Number(text) < 65_536) return Number(text);
  throw new InvalidArgumentError("A port is a number from 0 to 65535.");
}
