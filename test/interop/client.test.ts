// The official Python SDK as a client.
import { afterAll, expect, test } from "vitest";
import { ADMIN_KEY, startWorker } from "../support/worker.ts";
import { python } from "./python.ts";

const config = { kv_namespaces: [{ binding: "OAUTH_KV" }] };
const worker = await startWorker("test/interop/worker.ts", { config });
afterAll(() => worker.close());

test.each([
  ["browser", "auto", "/mcp"],
  ["provider", "auto", "/mcp/bank"],
  ["provider", "legacy", "/mcp/bank/"],
])("signs in by %s, and in the mode %s uses %s", async (flow, mode, path) => {
  const script = `${import.meta.dirname}/client.py`;
  const seen = JSON.parse(await python([script, worker.url + path, ADMIN_KEY, flow, mode]));
  const others = path === "/mcp" ? 1 : 0;
  expect(seen.tools.tools.map(({ name }) => name)).toContain("bank_pay");
  expect(seen).toMatchObject({
    prompts: { prompts: Array(others).fill(expect.anything()) },
    resources: { resources: [] },
    templates: { resourceTemplates: Array(others).fill(expect.anything()) },
    whoami: { structuredContent: { id: "admin", source: "oauth" } },
    balances: { structuredContent: mode === "legacy" ? { result: [1] } : [1] },
    invalid: { isError: true, content: [{ text: expect.stringContaining("accounts") }] },
    paid: { structuredContent: { paid: 5 } },
    followed: { structuredContent: { status: "pending" } },
  });
});
