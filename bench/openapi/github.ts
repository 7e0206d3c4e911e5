// What all of GitHub's operations cost: to import, to start, and to call one.
import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import { bundle } from "../harness/bundle.ts";
import { API, ask, listen, repeat } from "../harness/http.ts";
import { type Case, compare, cpuAtRest, median } from "../harness/measure.ts";
import { root, scratch } from "../harness/project.ts";
import { printTable } from "../harness/report.ts";
import { startWorkerd, TOOLPOST_OBJECTS } from "../harness/workerd.ts";
import { startUpMs } from "../parts/size.ts";
import { DOCUMENTS } from "./outside.ts";

const FIVE = "issues_get,issues_create,issues_update,repos_get,pulls_get";
const WORKER = `import { createWorker } from "toolpost";
import services from "./tools/index.ts";
const { fetch, Session, Directory } = createWorker({ services });
export { Session, Directory };
export default { fetch };`;

export async function github(): Promise<void> {
  const mock = await listen((_request, _body, response) =>
    response.setHeader("content-type", "application/json").end('{"number":1}'),
  );
  const rows = [];
  const cases: Record<string, Case> = {};
  for (const [tools, options] of Object.entries({ "1,234": [], 5: ["--tools", FIVE] })) {
    const cwd = scratch();
    mkdirSync(join(cwd, "tools"));
    writeFileSync(join(cwd, "tools/index.ts"), "export default [];");
    writeFileSync(join(cwd, "worker.ts"), WORKER);
    const began = performance.now();
    const args = ["import", "github", DOCUMENTS.GitHub, "--url", mock.url, ...options];
    execFileSync(process.execPath, [join(root, "src/cli/main.ts"), ...args], { cwd });
    const seconds = (performance.now() - began) / 1000;

    const main = relative(root, join(cwd, "worker.ts"));
    const script = await bundle(main);
    const times = [await startUpMs(main), await startUpMs(main), await startUpMs(main)];
    const megabytes = readFileSync(script).length / 1e6;
    rows.push([tools, seconds, megabytes, median(times), await launchCpuMs(script)]);
    const server = await startWorkerd(script, { objects: TOOLPOST_OBJECTS });
    let number = 0;
    const calls = (count: number, tool: string, input: () => object): Case => ({
      server,
      count,
      load: () =>
        repeat(count, 4, () =>
          ask(`${server.url}${API}/tools/github.${tool}`, { owner: "o", repo: "r", ...input() }),
        ),
    });
    cases[`${tools} read`] = calls(1000, "issues_get", () => ({ issue_number: 1 }));
    cases[`${tools} write`] = calls(150, "issues_create", () => ({ title: `Issue ${number++}` }));
  }
  const costs = await compare(cases, { warmUps: 2, rounds: 9 });
  await Promise.all(Object.values(cases).map(({ server }) => server.stop()));
  mock.close();
  printTable(
    "GitHub",
    [
      "tools",
      "import, s",
      "bundle, MB",
      "start-up, ms",
      "launch, CPU ms",
      "a read, CPU µs",
      "a write, CPU µs",
    ],
    rows.map((row) => [...row, costs[`${row[0]} read`], costs[`${row[0]} write`]]),
  );
}

/** All of workerd's CPU until it has first answered. Other load changes it less than Wrangler's figure. */
async function launchCpuMs(script: string): Promise<number> {
  const samples: number[] = [];
  while (samples.length < 5) {
    const server = await startWorkerd(script, { objects: TOOLPOST_OBJECTS });
    await ask(`${server.url}/health`);
    samples.push((await cpuAtRest(server)) / 1000);
    await server.stop();
  }
  return median(samples);
}
