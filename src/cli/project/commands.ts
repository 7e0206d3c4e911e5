import { Command, Option } from "commander";
import type { TargetOptions } from "../target.ts";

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
  const keys = new Command("keys").description(
    "manage the keys in API_KEYS, or with --url those of a running Worker",
  );
  const subcommand = (usage: string, description: string, isDefault = false) =>
    withJson(keys.command(usage, { isDefault }))
      .description(description)
      .option("--url <url>", "the running Worker, which needs no deploy afterwards")
      .option("--key <key>", "a key of that Worker with the grant * (default: $TOOLPOST_KEY)")
      .option("--base-path <path>", "that Worker's basePath, if it sets one")
      .option("--tenant <tenant>", "the key's tenant");
  const eitherWay = (...given: Parameters<typeof subcommand>) =>
    subcommand(...given).addOption(
      new Option("--file <path>", "the dotenv file with API_KEYS (default: .dev.vars)").conflicts([
        "url",
        "key",
      ]),
    );
  const byApi = () => import("../operate/keys.ts");
  const keysOf = ({ url, key }: TargetOptions) =>
    (url ?? key) === undefined ? import("./keys.ts") : byApi();

  eitherWay("create <id>", "make a key and show it, once")
    .requiredOption("--grant <grants...>", "what it may do: call:orders.* run:support audit")
    .option("--attributes <json>", "what your code should know of it: JSON, or @file")
    .option("--expires <time>", "with --url: a date or a time in ISO 8601")
    .action(async (id, options) => (await keysOf(options)).createKey(id, options));
  eitherWay("list", "show each key's ID and grants", true).action(async (options) =>
    (await keysOf(options)).listKeys(options),
  );
  eitherWay("remove <id>", "remove a key").action(async (id, options) =>
    (await keysOf(options)).removeKey(id, options),
  );
  subcommand("rotate <id>", "give a key that was made with --url a new value")
    .option("--overlap <seconds>", "how long its last value still works", "0")
    .action(async (id, options) => (await byApi()).rotateKey(id, options));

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
