#!/usr/bin/env node
import { Command } from "commander";
import { generateCommand } from "./generate/command.ts";
import { note, print } from "./output.ts";
import { remoteCommands } from "./remote/commands.ts";

// A command's module holds only its options. Its action imports the work, so start-up is quick.
const program = new Command("toolpost").description("Build, run and operate a Toolpost Worker.");
for (const command of [generateCommand(), ...remoteCommands()]) program.addCommand(command);

let json = false;
program.hook("preAction", (_program, command) => {
  json = command.optsWithGlobals().json === true;
});

try {
  await program.parseAsync();
} catch (thrown) {
  const { code = "failed", message = String(thrown) } = thrown as NodeJS.ErrnoException;
  if (json) print({ json }, { error: { code, message } }, message);
  else note(message);
  process.exitCode = 1;
}
