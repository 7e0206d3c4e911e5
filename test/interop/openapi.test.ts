// Schemathesis makes requests from `openapi.json`, and holds each answer to it.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { ADMIN_KEY, startWorker } from "../support/worker.ts";
import { python } from "./python.ts";

const worker = await startWorker("test/interop/worker.ts");
/** For its database of examples, which must not carry over from one run to the next. */
const cwd = mkdtempSync(join(tmpdir(), "toolpost-schemathesis-"));
afterAll(async () => {
  await worker.close();
  rmSync(cwd, { recursive: true });
});

test("every operation does as the document says", async () => {
  const document = `${worker.url}/agents/api/v1/openapi.json`;
  const config = `${import.meta.dirname}/schemathesis.toml`;
  const run = ["run", document, "--header", `Authorization: Bearer ${ADMIN_KEY}`];
  // Made-up IDs would get no further than a 404.
  const { body: started } = await worker.api("sessions/known/runs", {
    agent: "clerk",
    input: "Hi",
  });
  const pay = async (to) => (await worker.api("tools/bank.pay", { to, cents: 5000 })).body.callId;
  const env = {
    SCHEMATHESIS_HOOKS: `${import.meta.dirname}/hooks.py`,
    PYTHONDONTWRITEBYTECODE: "1",
    RUN: started.runId,
    TO_APPROVE: await pay("ann"),
    TO_REJECT: await pay("bob"),
    TO_RESOLVE: (await worker.api("tools/bank.lose", { to: "cy" })).body.callId,
  };
  const report = await python(["-m", "schemathesis.cli", "--config-file", config, ...run], {
    cwd,
    env,
  });
  const operations = Object.values((await worker.api("openapi.json")).body.paths).flatMap(
    Object.keys,
  );
  expect(report).toContain(`Tested: ${operations.length}\n`);
});
