#!/usr/bin/env node
import { createRequire } from "node:module";
import { Command, CommanderError } from "commander";
import { generateCommand } from "./generate/command.ts";
import { refuseLostOptions } from "./invocation.ts";
import { operateCommands } from "./operate/commands.ts";
import { printError } from "./output.ts";
import { projectCommands } from "./project/commands.ts";
import { remoteCommands } from "./remote/commands.ts";

const { version } = createRequire(import.meta.url)("../../package.json");
const program = new Command("toolpost")
  .description("Build, run and operate a Toolpost Worker.")
  .version(version)
  .enablePositionalOptions()
  .hook("preSubcommand", (_, command) => refuseLostOptions(command));

// Each command imports its code only when it runs, so that start-up stays quick.
const groups = {
  "Build:": [...projectCommands(), generateCommand()],
  "Use a running Worker:": operateCommands(),
  "REST APIs and MCP servers:": remoteCommands(),
};
for (const [heading, commands] of Object.entries(groups)) {
  for (const command of commands) program.addCommand(command.helpGroup(heading));
}
throwUsageErrors(program);

try {
  await program.parseAsync();
} catch (thrown) {
  if (thrown instanceof CommanderError) process.exitCode = thrown.exitCode;
  else fail(thrown as NodeJS.ErrnoException);
}

function throwUsageErrors(command: Command): void {
  command.exitOverride().configureOutput({
    outputError: (message) => fail({ code: "usage", message: message.trim() }),
  });
  command.commands.forEach(throwUsageErrors);
}

function fail({ code = "failed", message }: { code?: string; message: string }): void {
  printError({ json: process.argv.includes("--json") }, { code, message });
  process.exitCode = 1;
}
