import { Argument, Command, Option } from "commander";
import { withTargetOptions } from "../target.ts";

const JSON_VALUE = "JSON, @file, or - for standard input";
const COMMENT = "kept with the decision, and not shown to the model";

/** The commands that use a running Worker. Each is a thin user of the client. */
export function operateCommands(): Command[] {
  const tools = () => import("./tools.ts");
  const inbox = () => import("./inbox.ts");
  const history = () => import("./history.ts");
  return [
    command("tools", "list or search the tools, or show one with its schemas")
      .argument("[words...]", "a tool, a service, or words to search for")
      .option("--limit <count>", "the most matches to show")
      .action(async (words, options) => (await tools()).listTools(words.join(" "), options)),

    command("call", "call a tool and print its output")
      .argument("<tool>", "such as orders.get")
      .argument("[input]", JSON_VALUE, "{}")
      .option("--idempotency-key <key>", "the same key gives the same call, once")
      .option("--session <id>", "record the call in this session")
      .action(async (tool, input, options) => (await tools()).call(tool, input, options)),

    command("chat", "talk to an agent, and decide its calls in place")
      .argument("[agent]", "needed if there are several")
      .option("-m, --message <text>", "send this message only")
      .option("--session <id>", "continue this session")
      .action(async (agent, options) => (await import("./chat.ts")).chat(agent, options)),

    command("inbox", "list the calls that wait for a person, or show any one call")
      .argument("[callId]")
      .option("--status <status>", "only pending, input_required, deferred or unknown")
      .action(async (callId, options) => (await inbox()).showInbox(callId, options)),

    command("approve", "run a pending call, or confirm your own")
      .argument("<callId>")
      .option("--input <input>", `run it with this input instead: ${JSON_VALUE}`)
      .option("--comment <text>", COMMENT)
      .action(async (callId, options) => (await inbox()).approve(callId, options)),

    command("reject", "end a pending call without running it, or decline a question")
      .argument("<callId>")
      .option("--reason <text>", "shown to the caller or the model")
      .option("--comment <text>", COMMENT)
      .action(async (callId, options) => (await inbox()).reject(callId, options)),

    command("answer", "answer a call's question")
      .argument("<callId>")
      .argument("<answer>")
      .action(async (callId, text, options) => (await inbox()).answer(callId, text, options)),

    command("cancel", "stop a call that waits or runs")
      .argument("<callId>")
      .action(async (callId, options) => (await inbox()).cancel(callId, options)),

    command("resolve", "say what became of an unknown call")
      .argument("<callId>")
      .addArgument(new Argument("<status>", "whether it happened").choices(["ok", "error"]))
      .option("--output <output>", `with ok, what it gave: ${JSON_VALUE}`)
      .option("--error <text>", "with error, what went wrong")
      .option("--comment <text>", COMMENT)
      .action(async (callId, status, options) => (await inbox()).resolve(callId, status, options)),

    report("history", "list changes, and calls that waited, newest first")
      .option("--tool <name>", "only this tool's; a name may end in *")
      .option("--status <status>", "such as ok, error or pending")
      .option("--decided-by <id>", "only those that this caller decided on")
      .option("--limit <count>", "by default 50, and all with --json or --csv")
      .action(async (options) => (await history()).showHistory(options)),

    report("usage", "add up runs, tokens and dollars, or each tool's calls")
      .option("--by <what>", "owner, tenant, agent, model, tool or day (the default)")
      .action(async (options) => (await history()).showUsage(options)),
  ];
}

function report(name: string, description: string): Command {
  return command(name, description)
    .addOption(new Option("--csv", "print the result as CSV").conflicts("json"))
    .option("--since <time>", "from this day or time on, such as 2027-01-01")
    .option("--until <time>", "up to the end of this day, or to just before this time")
    .option("--owner <id>", "only this caller's")
    .option("--tenant <tenant>", "only this tenant's, for an operator");
}

function command(name: string, description: string): Command {
  return withTargetOptions(new Command(name).description(description))
    .option("--base-path <path>", "the Worker's basePath, if it sets one")
    .option("--json", "print the result as JSON");
}
