import { execFile, execFileSync } from "node:child_process";
import { promisify } from "node:util";
import { root } from "../support/aliases.ts";

const VENV = `${root}node_modules/.cache/python`;
export const PYTHON = `${VENV}/bin/python`;

/** Installs the pinned packages, which takes no time if they are there. */
export function setup() {
  const run = (command, ...args) => execFileSync(command, args, { stdio: "inherit" });
  run("python3", "-m", "venv", VENV);
  run(PYTHON, "-m", "pip", "install", "-q", "-r", `${import.meta.dirname}/requirements.txt`);
}

/** Runs Python to its end, and gives its output. A failure's message has all that it printed. */
export async function python(args, options) {
  try {
    return (await promisify(execFile)(PYTHON, args, options)).stdout;
  } catch ({ message, stdout }) {
    throw new Error(`${message}\n${stdout}`);
  }
}
