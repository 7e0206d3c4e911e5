// Runs the official MCP conformance suite against a real bundle, and exits 1 on any shortfall.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, readdir, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { startWorker } from "../support/worker.ts";

const SUITE = fileURLToPath(
  new URL(".", import.meta.resolve("@modelcontextprotocol/conformance/package.json")),
);

const REVISIONS = [
  {
    revision: "2026-07-28",
    required: 37,
    unscored: [
      "http-header-validation",
      "http-custom-header-server-validation",
      "tasks-lifecycle",
      "tasks-capability-negotiation",
      "tasks-wire-fields",
      "tasks-request-state-removal",
      "tasks-mrtr-input",
      "tasks-request-headers",
      "tasks-dispatch-and-envelope",
      "tasks-required-task-error",
      "tasks-mrtr-composition",
      "tasks-status-notifications",
    ],
    // One tool asks through the live request and then goes on as a task. A task is stored before its
    // tool runs, and outlives the request, so it asks through the task.
    expectedFailures: ["tasks-mrtr-composition"],
    // The suite skips this one for every server.
    expectedSkips: ["tasks-status-notifications"],
  },
  {
    revision: "2025-11-25",
    required: 30,
    // In these the server sends the client a request, which takes a session. We keep none.
    expectedFailures: [
      "tools-call-sampling",
      "tools-call-elicitation",
      "elicitation-sep1034-defaults",
      "elicitation-sep1330-enums",
    ],
    // Without a session ID, this scenario has nothing to check.
    expectedWarnings: ["server-sse-multiple-streams"],
  },
];

async function requiredScenarios(revision) {
  const yaml = await readFile(join(SUITE, "requirements", `${revision}.yaml`), "utf8");
  return /^server:\n((?: {2}- .*\n)+)/m.exec(yaml)[1].match(/(?<=- ).*/g);
}

/** The checks of each scenario, by its name. */
async function runSuite(url, revision) {
  const results = await mkdtemp(join(tmpdir(), "toolpost-conformance-"));
  try {
    const options = ["server", "--url", url, "--requirements", revision, "--output-dir", results];
    const stdio = ["ignore", "ignore", "inherit"];
    await once(
      spawn(process.execPath, [join(SUITE, "dist/index.js"), ...options], { stdio }),
      "exit",
    );
    const checks = new Map();
    for (const folder of await readdir(results)) {
      const name = /^server-(.+)-\d{4}-\d\d-\d\dT/.exec(folder)[1];
      checks.set(name, JSON.parse(await readFile(join(results, folder, "checks.json"), "utf8")));
    }
    return checks;
  } finally {
    await rm(results, { recursive: true });
  }
}

function verdictOf(checks = []) {
  const has = (status) => checks.some((check) => check.status === status);
  if (has("FAILURE")) return "failed";
  if (has("WARNING")) return "warned";
  if (has("SUCCESS")) return "passed";
  return has("SKIPPED") ? "skipped" : "did not run";
}

async function conforms(url, plan) {
  const { revision, required, unscored = [], expectedFailures = [], expectedWarnings = [] } = plan;
  console.log(`\nMCP ${revision}`);
  const checks = await runSuite(url, revision);
  const scored = await requiredScenarios(revision);
  let isAsExpected = scored.length === required;

  for (const name of [...scored, ...unscored]) {
    let expected = expectedFailures.includes(name) ? "failed" : "passed";
    if (expectedWarnings.includes(name)) expected = "warned";
    if (plan.expectedSkips?.includes(name)) expected = "skipped";
    const verdict = verdictOf(checks.get(name));
    if (verdict === expected) {
      console.log(`  ${name}: ${verdict}${verdict === "passed" ? "" : ", as expected"}`);
      continue;
    }
    isAsExpected = false;
    console.log(`✗ ${name}: ${verdict}, but should have ${expected}`);
    for (const { id, errorMessage } of checks.get(name) ?? []) {
      if (errorMessage) console.log(`    ${id}: ${errorMessage}`);
    }
  }
  const met = scored.filter((name) => /passed|warned/.test(verdictOf(checks.get(name))));
  console.log(`MCP ${revision}: ${met.length} of ${required} required scenarios`);
  return isAsExpected;
}

const worker = await startWorker("test/conformance/worker.ts");
try {
  for (const plan of REVISIONS) {
    if (!(await conforms(`${worker.url}/mcp`, plan))) process.exitCode = 1;
  }
} finally {
  await worker.close();
}
