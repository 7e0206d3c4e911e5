// Imports documents, serves them in workerd, and calls their tools. Every tool is pointed at loopback.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Call, JsonSchema } from "../../src/api/types.ts";
import { type ApiDiscovery, discoverApi } from "../../src/cli/import/discover.ts";
import { mapSchema } from "../../src/schema/walk.ts";
import { FILE_SCHEMA, type OpenApiLock } from "../../src/upstream/openapi/lock.ts";
import { bundle } from "../harness/bundle.ts";
import { API, send } from "../harness/http.ts";
import { scratch } from "../harness/project.ts";
import { startWorkerd, TOOLPOST_OBJECTS, type Workerd } from "../harness/workerd.ts";
import { requireOutside } from "./outside.ts";

export function lockOf(document: string, url: string): Promise<ApiDiscovery> {
  return discoverApi("api0", { openapi: document, url, ownUrl: true });
}

/** A Worker whose service `api<n>` is the nth lock. */
export async function serve(locks: OpenApiLock[]): Promise<Workerd> {
  const code = readFileSync(await bundle("bench/openapi/worker.ts"), "utf8");
  const script = join(scratch(), "worker.js");
  writeFileSync(
    script,
    code.replace('"THE LOCKS"', () => JSON.stringify(JSON.stringify(locks))),
  );
  return startWorkerd(script, { objects: TOOLPOST_OBJECTS });
}

/** An input that `json-schema-faker` makes from a tool's schema, with all its fields or only the required. */
export function sampleOf(inputSchema: JsonSchema, requiredOnly: boolean): unknown {
  const schema = mapSchema(inputSchema, (node) => {
    if (String(node.type) === String(FILE_SCHEMA.type)) return { const: btoa("file") };
    const isFreeText =
      node.type === "string" && !node.enum && !node.pattern && !node.format && node.maxLength !== 0;
    return isFreeText ? { minLength: 1, ...node } : node;
  });
  let state = 1;
  const { JSONSchemaFaker: faker } = requireOutside("json-schema-faker");
  faker.option({
    requiredOnly,
    alwaysFakeOptionals: !requiredOnly,
    fillProperties: false,
    failOnInvalidFormat: false,
    maxItems: 2,
    refDepthMax: 2,
    random() {
      state = (state * 48271) % 2147483647;
      return state / 2147483647;
    },
  });
  try {
    return faker.generate(schema);
  } catch {
    return {};
  }
}

export async function callTool(
  { url }: Workerd,
  tool: string,
  input: unknown,
): Promise<Partial<Call>> {
  return JSON.parse((await send(`${url}${API}/tools/${tool}`, input)).text);
}
