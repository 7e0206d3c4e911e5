// Runs the official MCP conformance suite against a real bundle, and exits 1 on any shortfall.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { glob, mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, sep } from "node:path";
import { fileURLToPath } from "node:url";
import { ADMIN_KEY, startWorker } from "../support/worker.ts";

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

async function requiredScenarios(role, revision) {
  const yaml = await readFile(join(SUITE, "requirements", `${revision}.yaml`), "utf8");
  return new RegExp(`^${role}:\n((?: {2}- .*\n)+)`, "m").exec(yaml)[1].match(/(?<=- ).*/g);
}

/** The checks of each scenario, by its name. */
async function runSuite(args) {
  const results = await mkdtemp(join(tmpdir(), "toolpost-conformance-"));
  try {
    const options = [...args, "--output-dir", results];
    // The client half narrates there.
    const stdio = ["ignore", "ignore", args[0] === "client" ? "ignore" : "inherit"];
    await once(
      spawn(process.execPath, [join(SUITE, "dist/index.js"), ...options], { stdio }),
      "exit",
    );
    const checks = new Map();
    for await (const file of glob("**/checks.json", { cwd: results })) {
      const name = /^(?:server-)?(.+)-\d{4}-\d\d-\d\dT/.exec(file.replaceAll(sep, "/"))[1];
      checks.set(name, JSON.parse(await readFile(join(results, file), "utf8")));
      if (args[0] !== "client") continue;
      const errorMessage = await readFile(join(results, file, "../stdout.txt"), "utf8");
      if (errorMessage) checks.get(name).push({ id: "the call", status: "FAILURE", errorMessage });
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

async function conforms(title, args, scored, plan) {
  const { required, unscored = [], expectedFailures = [], expectedWarnings = [] } = plan;
  console.log(`\n${title}`);
  const checks = await runSuite(args);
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
  console.log(`${title}: ${met.length} of ${required} required scenarios`);
  if (!isAsExpected) process.exitCode = 1;
}

async function checkServer() {
  const worker = await startWorker("test/conformance/worker.ts");
  try {
    for (const plan of REVISIONS) {
      const { revision } = plan;
      const args = ["server", "--url", `${worker.url}/mcp`, "--requirements", revision];
      await conforms(`MCP ${revision}`, args, await requiredScenarios("server", revision), plan);
    }
  } finally {
    await worker.close();
  }
}

/** The Worker as the client of remote servers that need OAuth. */
async function checkClient(revision = "2026-07-28") {
  const required = await requiredScenarios("client", revision);
  const scored = required.filter((name) => name.startsWith("auth/"));
  const SERVICES = scored.map((name) => name.replace("auth/", "").replaceAll("-", "_"));
  const vars = { SERVICES, CONNECTIONS_KEY: "c".repeat(64) };
  const worker = await startWorker("test/conformance/client-worker.ts", { vars });
  try {
    const command = `node test/conformance/client.ts ${worker.url} ${ADMIN_KEY}`;
    const args = ["client", "--command", command, "--requirements", revision];
    await conforms(`MCP ${revision}, client auth`, [...args, "--timeout", "120000"], scored, {
      required: 25,
    });
  } finally {
    await worker.close();
  }
}

// `npm run conformance -- client` runs one half.
const [only] = process.argv.slice(2);
if (only !== "client") await checkServer();
if (only !== "server") await checkClient();
