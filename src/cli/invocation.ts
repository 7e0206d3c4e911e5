// How people run the CLI: through an npm script, since `toolpost` is not on their PATH.
import { spawnSync } from "node:child_process";
import type { Command } from "commander";

/** Options of wrangler's that choose the Worker or its address, for the commands that pass any on. */
const WRANGLER_OPTIONS = ["env", "config", "name", "port"];

/** A line that runs the CLI with `words` when it is pasted into a shell. */
export function commandLine(words: string): string {
  return `npm run -s toolpost -- ${words}`;
}

/** `text` as one word for a shell. Double quotes suit every shell, unless it would expand the text. */
export function shellWord(text: string): string {
  if (/^[\w.:/-]+$/.test(text)) return text;
  return /["$`\\!]/.test(text) ? `'${text.replaceAll("'", String.raw`'\''`)}'` : `"${text}"`;
}

/**
 * Without `--`, npm keeps every option for itself. The command would then run with no `--url`,
 * `--check` or `--idempotency-key`, and do something other than what was asked.
 */
export function refuseLostOptions(command: Command): void {
  const { npm_lifecycle_event: script, npm_config_user_agent: runner } = process.env;
  if (!runner?.startsWith("npm/") || (script !== "toolpost" && script !== command.name())) return;
  const lost = optionsOf(command).find(wasGivenToNpm);
  if (lost === undefined) return;
  const message =
    `npm kept --${lost} for itself, so nothing was done. ` +
    `Put -- after the script's name: npm run ${script} -- …`;
  throw Object.assign(new Error(message), { code: "usage" });
}

function optionsOf(command: Command): string[] {
  const passesOn = command.registeredArguments.some((each) => each.name().startsWith("wrangler"));
  return [
    ...command.options.map((option) => option.name()),
    ...(passesOn ? WRANGLER_OPTIONS : []),
    ...command.commands.flatMap(optionsOf),
  ];
}

/** npm shows a script its options as variables, but also what `.npmrc` sets, such as `message`. */
function wasGivenToNpm(option: string): boolean {
  const setting = option.replace(/^no-/, "");
  const { [`npm_config_${setting.replaceAll("-", "_")}`]: value, ...env } = process.env;
  // npm always sets its own `prefix`, and given another it would not find the script.
  if (value === undefined || setting === "prefix") return false;
  const args = [String(env.npm_execpath), "config", "get", setting];
  const saved = spawnSync(process.execPath, args, { env, encoding: "utf8" }).stdout;
  return saved.trim() !== value;
}
