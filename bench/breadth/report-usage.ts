// Makes a process print its CPU time and peak memory as it ends.
import { readFileSync } from "node:fs";

process.on("exit", () => {
  const { user, system } = process.cpuUsage();
  // `maxRSS` would include the process that started this one.
  const [, peakKb] = /VmHWM:\s*(\d+)/.exec(readFileSync("/proc/self/status", "utf8")) ?? [];
  console.error(
    `\n${JSON.stringify({ cpuMs: (user + system) / 1000, peakMb: Number(peakKb) / 1000 })}`,
  );
});
