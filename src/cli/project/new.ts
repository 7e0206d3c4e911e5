import { existsSync } from "node:fs";
import { mkdir, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { listService } from "../listing.ts";
import { checkServiceName, exportNameOf } from "../names.ts";
import { print } from "../output.ts";
import { format } from "../source.ts";

/** Names that the two files use themselves. */
const TAKEN = ["service", "tool", "z", "test", "expect", "client", "output", "call", "testWorker"];

export async function newService(name: string, options: { json?: boolean }): Promise<void> {
  checkServiceName(name);
  const exportName = exportNameOf(name, TAKEN);
  const entry = { name: exportName, file: `tools/${name}.ts` };
  const files = serviceFiles(name, exportName);

  const written = Object.keys(files);
  const existing = written.find(existsSync);
  if (existing) throw new Error(`${existing} already exists.`);
  await listService(".", entry, { dryRun: true });

  for (const [path, text] of Object.entries(files)) {
    await mkdir(dirname(path), { recursive: true });
    await writeFile(path, text, { flag: "wx" });
  }
  format(".", written);
  await listService(".", entry);
  const summary = `Wrote ${written.join(" and ")}, and added ${exportName} to tools/index.ts.`;
  print(options, { name, written }, summary);
}

/** A small service and its test, by path. */
export function serviceFiles(name: string, exportName: string): Record<string, string> {
  return {
    [`tools/${name}.ts`]: serviceModule(name, exportName),
    [`test/tools/${name}.test.ts`]: testModule(name, exportName),
  };
}

function serviceModule(name: string, exportName: string): string {
  return `import { service, tool } from "toolpost";
import * as z from "zod";

export const ${exportName} = service("${name}", {
  description: "Say what these tools are for.",
  tools: {
    greet: tool({
      description: "Greet someone by name.",
      input: z.object({ name: z.string().min(1).describe("Who to greet.") }),
      output: z.object({ greeting: z.string() }),
      // A "read" is retried. Mark a change "write", or "idempotent" if it is safe to repeat.
      effect: "read",
      run: ({ name }) => ({ greeting: \`Hello, \${name}!\` }),
    }),
  },
});
`;
}

function testModule(name: string, exportName: string): string {
  return `import { testWorker } from "toolpost/testing";
import { expect, test } from "vitest";
import { ${exportName} } from "../../tools/${name}.ts";

test("greets by name", async () => {
  const { client } = await testWorker({ services: [${exportName}] });
  const { output } = await client.call("${name}.greet", { name: "Ada" });
  expect(output).toEqual({ greeting: "Hello, Ada!" });
});

test("refuses an empty name", async () => {
  const { client } = await testWorker({ services: [${exportName}] });
  const call = await client.tryCall("${name}.greet", { name: "" });
  expect(call.error?.message).toContain("name");
});
`;
}
