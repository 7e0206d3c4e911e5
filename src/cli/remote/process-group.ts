import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import type { Readable, Writable } from "node:stream";
import { getDefaultEnvironment } from "@modelcontextprotocol/client/stdio";
import { note } from "../output.ts";
import type { Launch } from "./mcp-json.ts";

// Waits for its input to close, then ends the group $1. The system closes that pipe however the
// bridge ends, so this works even after a SIGKILL, which no handler of ours would see.
const REAPER = `read _
kill -s TERM -- "-$1" || exit
for _ in 1 2 3 4 5 6 7 8 9 10; do sleep 0.2; kill -s 0 -- "-$1" || exit; done
kill -s KILL -- "-$1"`;

export interface ProcessGroup {
  stdin: Writable;
  stdout: Readable;
  /** Ends the process and everything that it started. */
  end(): Promise<void>;
}

/** Starts a server in a process group of its own, which ends with the server or with us. */
export async function startGroup({ name, command, args, env, cwd }: Launch): Promise<ProcessGroup> {
  const child = spawn(command, args, {
    cwd,
    env: { ...getDefaultEnvironment(), ...env },
    detached: true,
  });
  await once(child, "spawn");
  const reaper = spawn("/bin/sh", ["-c", REAPER, "reaper", String(child.pid)], {
    env: getDefaultEnvironment(),
    stdio: ["pipe", "ignore", "ignore"],
    detached: true,
  });
  const reaped = once(reaper, "exit");
  async function end(): Promise<void> {
    child.stdin.destroy();
    reaper.stdin.destroy();
    await reaped;
    // A process that has left the group may still hold these open.
    child.stdout.destroy();
    child.stderr.destroy();
  }
  child.once("exit", end);
  createInterface({ input: child.stderr }).on("line", (line) => note(`[${name}] ${line}`));
  return { stdin: child.stdin, stdout: child.stdout, end };
}
