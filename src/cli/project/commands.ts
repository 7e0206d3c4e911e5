import { Command } from "commander";

/** The commands that work on the project in the current folder. */
export function projectCommands(): Command[] {
  return [
    withJson(new Command("init"))
      .description("add Toolpost to the project or the Worker in this folder")
      .action(async (options) => (await import("../init/init.ts")).init(options)),

    new Command("dev")
      .description("serve the Worker locally, with a key and the lines to try it")
      .argument("[wrangler options...]", "passed to `wrangler dev`, such as --port 9000")
      .allowUnknownOption()
      .action(async (args) => (await import("./dev.ts")).dev(args)),

    withJson(new Command("new"))
      .description("write a service and its test, and list it in tools/index.ts")
      .argument("<service>", "its name, such as billing")
      .action(async (name, options) => (await import("./new.ts")).newService(name, options)),

    keysCommand(),
  ];
}

function keysCommand(): Command {
  const keys = new Command("keys").description("manage the API keys in API_KEYS");
  const subcommand = (usage: string, description: string, isDefault = false) =>
    withJson(keys.command(usage, { isDefault }))
      .description(description)
      .option("--file <path>", "the dotenv file that holds API_KEYS (default: .dev.vars)");

  subcommand("create <id>", "make a key and show it, once")
    .requiredOption("--grant <grants...>", "what it may do: call:orders.* run:support audit")
    .action(async (id, options) => (await import("./keys.ts")).createKey(id, options));
  subcommand("list", "show each key's ID and grants", true).action(async (options) =>
    (await import("./keys.ts")).listKeys(options),
  );
  subcommand("remove <id>", "remove a key").action(async (id, options) =>
    (await import("./keys.ts")).removeKey(id, options),
  );

  const deployed = (name: string, description: string) =>
    keys
      .command(name)
      .description(description)
      .option("--file <path>", "the file of the deployed keys (default: production.keys)");
  deployed("upload", "set the deployed Worker's API_KEYS")
    .argument("[wrangler options...]", "passed to `wrangler secret`, such as --env staging")
    .option("--replace", "replace keys that were not uploaded from this file")
    .allowUnknownOption()
    .action(async (args, options) => (await import("./keys.ts")).uploadKeys(args, options));
  withJson(deployed("value", "print what `upload` would send")).action(async (options) =>
    (await import("./keys.ts")).printValue(options),
  );
  return keys;
}

function withJson(command: Command): Command {
  return command.option("--json", "print the result as JSON");
}
