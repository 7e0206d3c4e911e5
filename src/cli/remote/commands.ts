import { Command, InvalidArgumentError } from "commander";

/** The commands for remote MCP servers and for stdio. */
export function remoteCommands(): Command[] {
  const add = withAddressOptions(new Command("add"))
    .summary("add a remote MCP server as a service")
    .description("Write tools/<name>.ts and its lock file, and list it in tools/index.ts.")
    .argument("<name>", "the service's name")
    .argument("<url>", "the server's Streamable HTTP endpoint; {{NAME}} stands for a secret")
    .option("--trust-hints", "take each tool's effect from the server's hints, not as a write")
    .action(async (name, url, options) => (await import("./add.ts")).add(name, url, options));

  const sync = withAddressOptions(new Command("sync"))
    .summary("compare remote servers with their locks, and update the locks")
    .description("Show how remote servers differ from their lock files, and update those.")
    .argument("[names...]", "the services (default: all remote ones)")
    .option("--check", "change nothing, and exit with 1 on any difference")
    .option("--url <url>", "move the service to another URL")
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

  return [add, sync, stdio, bridge];
}

function withAddressOptions(command: Command): Command {
  const collect = (value: string, earlier: string[] = []): string[] => [...earlier, value];
  return command
    .option("--bearer <SECRET>", "send the secret of this name as a bearer token")
    .option("--header <header>", 'send a header: "X-Api-Key: {{SECRET}}" (repeatable)', collect)
    .option("--tools <patterns>", 'take only these tools: "search,get_*" (repeatable)', collect)
    .option("--json", "print the result as JSON");
}

function parsePort(text: string): number {
  if (/^\d+$/.test(text) && Number(text) < 65_536) return Number(text);
  throw new InvalidArgumentError("A port is a number from 0 to 65535.");
}
