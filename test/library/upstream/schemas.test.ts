import { createCatalog, remote } from "toolpost";
import { testWorker } from "toolpost/testing";
import { expect, test } from "vitest";
import { LOCK_VERSION } from "../../../src/upstream/lock.ts";
import { lockTool } from "../../../src/upstream/mcp/lock.ts";
import { connect } from "../serve/mcp/support.ts";

function serviceWith(schema) {
  const tools = { tool: lockTool({ name: "tool", inputSchema: schema, outputSchema: schema }) };
  const server = { name: "odd", version: "1" };
  const lock = { lockVersion: LOCK_VERSION, url: "http://127.0.0.1/", server, tools, prompts: {} };
  return remote("odd", { lock });
}

const object = (more) => ({ type: "object", ...more });
const field = (a) => object({ properties: { a } });

test.each([
  [[], object()],
  [{ type: "" }, object()],
  [object({ properties: null, required: null }), object()],
  [object({ properties: [] }), object({ properties: {} })],
  [field([]), field({})],
  [field({ type: "any" }), field({})],
  [field({ type: "int", required: true }), field({ type: "integer" })],
  [field({ type: "STRING", enum: null, default: null }), field({ type: "string", default: null })],
])("a server's schema %j reaches a strict client as %j", async (given, listed) => {
  const worker = await testWorker({ services: [serviceWith(given)] });
  const { tools } = await connect(worker, "v1");
  expect(tools[0].inputSchema).toEqual(listed);
});

test("a type that could mean anything is still refused", () => {
  const services = [serviceWith(field({ type: "money" }))];
  expect(() => createCatalog({ services })).toThrow('"money" is not a JSON type');
});
