import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { expect, onTestFinished } from "vitest";
import { root } from "./aliases.ts";
import { configFor } from "./worker.ts";

export const patiently = { timeout: 60_000, interval: 50 };

/** A real `wrangler dev` for one test, whose storage outlives its process. */
export async function wranglerDev(main, vars) {
  const folder = await mkdtemp(join(tmpdir(), "toolpost-kill-"));
  let wrangler;
  const dev = {
    /** Gives its origin. `changes` are to the variables, as a deploy would make. */
    async start(changes) {
      const config = configFor(main, { ...vars, ...changes });
      await writeFile(join(folder, "wrangler.json"), JSON.stringify(config));
      const args = ["dev", "--port", "0", "--inspector-port", "0", "--ip", "127.0.0.1"];
      wrangler = spawn(
        process.execPath,
        [join(root, "node_modules/wrangler/bin/wrangler.js"), ...args],
        { cwd: folder, detached: true },
      );
      let output = "";
      wrangler.stdout.on("data", (chunk) => {
        output += stripVTControlCharacters(String(chunk));
      });
      wrangler.stderr.resume();
      await expect.poll(() => output, patiently).toMatch(/Ready on http/);
      return /Ready on (\S+)/.exec(output)[1];
    },
    async kill() {
      process.kill(-wrangler.pid, "SIGKILL");
      await once(wrangler, "close");
    },
  };
  onTestFinished(async () => {
    if (wrangler?.signalCode === null && wrangler.exitCode === null) await dev.kill();
    await rm(folder, { recursive: true });
  });
  return dev;
}
