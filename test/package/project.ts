// What a new user does at a terminal, for the tests of the template and of the package.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { root } from "../support/aliases.ts";

const { TOOLPOST_URL, TOOLPOST_KEY, VITEST, ...inherited } = process.env;
const baseEnv = {
  ...inherited,
  NO_COLOR: "1",
  WRANGLER_SEND_METRICS: "false",
  CLOUDFLARE_CF_FETCH_ENABLED: "false",
};

export function tempDir() {
  return realpathSync(mkdtempSync(join(tmpdir(), "toolpost-")));
}

export function remove(path) {
  rmSync(path, { recursive: true, force: true });
}

export function writeFiles(dir, files) {
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, path)), { recursive: true });
    writeFileSync(join(dir, path), text);
  }
}

/** Makes `dir` a new repository with the files that git does not ignore, as a clone has them. */
export function copyRepository(dir) {
  execFileSync("git", ["init", "--quiet", dir]);
  const git = ["--git-dir", join(dir, ".git"), "--work-tree", root];
  const listed = execFileSync("git", [...git, "ls-files", "-z", "--others", "--exclude-standard"], {
    cwd: root,
    encoding: "utf8",
  });
  for (const path of listed.split("\0").filter(Boolean)) cpSync(join(root, path), join(dir, path));
}

/** Starts a command. `output` grows as it prints, and `ended` gives it with the exit code. */
export function start(command, args, { cwd, env }) {
  const child = spawn(command, args, { cwd, env: { ...baseEnv, ...env } });
  const output = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"]) {
    child[name].setEncoding("utf8").on("data", (text) => (output[name] += text));
  }
  const ended = once(child, "close").then(([code]) => ({ code, ...output }));
  return { child, output, ended };
}

export function run(command, args, { input = "", ...options }) {
  const { child, ended } = start(command, args, options);
  // A command may end without reading its input.
  child.stdin.on("error", () => {}).end(input);
  return ended;
}

/** Runs a shell line and gives its stdout, or throws with all that it printed. */
export async function sh(line, options) {
  const { code, stdout, stderr } = await run("sh", ["-c", line], options);
  if (code !== 0) throw new Error(`${line} exited with ${code}:\n${stdout}\n${stderr}`);
  return stdout;
}

/** Runs the CLI from its source. */
export function toolpost(args, options) {
  return run(process.execPath, [join(root, "src/cli/main.ts"), ...args], options);
}

/** Runs `npm run dev` on free ports, and gives what it told the user to paste. */
export async function startDev(options, script = ["dev", "--"]) {
  const args = ["run", ...script, "--port", "0", "--inspector-port", "0"];
  const { child, output, ended } = start("npm", args, options);
  const entry = await new Promise((resolve, reject) => {
    child.stdout.on("data", () => {
      const [, printed] = /(\{"mcpServers".*)\n/.exec(output.stdout) ?? [];
      if (printed) resolve(JSON.parse(printed));
    });
    ended.then(({ stdout, stderr }) => reject(new Error(`dev ended:\n${stdout}\n${stderr}`)));
  });
  const { url, headers } = entry.mcpServers.toolpost;
  return {
    url: new URL(url).origin,
    key: headers.Authorization.replace("Bearer ", ""),
    console: /http:\S+#key=\S+/.exec(output.stdout)?.[0],
    curl: /curl .*/.exec(output.stdout)[0],
    mcp: entry.mcpServers.toolpost,
    /** Resolves once npm and all that it started have let go of their output. */
    stop() {
      child.kill();
      return ended;
    },
  };
}
