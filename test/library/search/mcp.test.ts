import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { service } from "toolpost";
import { testWorker } from "toolpost/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { apiKeys, bearer, keyOf } from "../auth/fixtures.ts";
import { read, reports, shop } from "./fixtures.ts";

// A tool with `mcp` is served by the SDK's route, and the others by the direct one.
const asking = service("asking", { tools: { sdk: read("Through the SDK.", { mcp: true }) } });

describe.each(["auto", "legacy"])("a client in the mode %s", (mode) => {
  async function connect({ changes, grants = ["call:*"], path = "/mcp", search = true } = {}) {
    const worker = await testWorker({
      services: [reports(200), shop(changes), asking],
      mcp: { search },
      env: { API_KEYS: apiKeys({ ann: grants }) },
    });
    const client = new Client({ name: "test", version: "1" }, { versionNegotiation: { mode } });
    const options = { fetch: worker.fetch, requestInit: { headers: bearer(keyOf("ann")) } };
    await client.connect(new StreamableHTTPClientTransport(new URL(path, worker.url), options));
    onTestFinished(() => client.close());
    const { tools } = await client.listTools();
    const use = (name, input) => client.callTool({ name, arguments: input });
    const say = async (name, input) => (await use(name, input)).content.at(-1).text;
    const find = async (query) =>
      JSON.parse(await say("searchTools", { query })).tools.map(({ name }) => name);
    return { worker, tools, use, say, find };
  }

  test("is shown four tools, of which only one may change anything", async () => {
    const { tools } = await connect();
    expect(tools.map(({ name, annotations }) => [name, annotations.readOnlyHint])).toEqual([
      ["searchTools", true],
      ["callReadTool", true],
      ["callChangeTool", false],
      ["calls_get", true],
    ]);
  });

  test("finds a read and calls it, also by its own name", async () => {
    const { say, find } = await connect();
    const [name] = await find("where is my parcel");
    const input = { barcode: "1" };
    expect(await say("callReadTool", { name, input })).toBe("Say where a parcel is.");
    expect(await say(name, input)).toBe("Say where a parcel is.");
    expect(await say("callReadTool", { name: "asking_sdk" })).toBe("Through the SDK.");
  });

  test("cannot make a change through the tool for reads", async () => {
    const run = vi.fn();
    const { use } = await connect({ changes: { run, approval: false } });
    expect(
      await use("callReadTool", { name: "shop_refund", input: { orderId: "A" } }),
    ).toMatchObject({
      isError: true,
      content: [{ text: expect.stringContaining("callChangeTool") }],
    });
    expect(run).not.toHaveBeenCalled();
  });

  test("makes a change that waits for approval under its own name", async () => {
    const { worker, say } = await connect();
    const told = await say("callChangeTool", { name: "shop_refund", input: { orderId: "A" } });
    const [callId] = /call_\w+/.exec(told);
    expect(await worker.client.approve(callId)).toMatchObject({
      tool: "shop.refund",
      status: "ok",
    });
    expect(await say("calls_get", { callId })).toBe("Refunded A.");
  });

  test.each([
    ["its grants", { grants: ["call:reports.*"] }, /^forbidden/],
    ["its URL", { path: "/mcp/reports" }, /^unknown_tool/],
  ])("is held to %s", async (_, options, refusal) => {
    const { tools, find, say } = await connect(options);
    expect(tools.map(({ name }) => name)).toEqual(["searchTools", "callReadTool"]);
    expect(JSON.stringify(tools)).not.toContain("shop");
    expect(await find("shop_rates")).toEqual([]);
    expect(await say("callReadTool", { name: "shop_rates" })).toMatch(refusal);
  });

  test("is told what is wrong with its input", async () => {
    const { say } = await connect();
    expect(await say("searchTools", { q: "x" })).toMatch(/^invalid_input.*query/);
    expect(await say("callReadTool", { name: "shop_rates", args: {} })).toMatch(
      /^invalid_input.*args/,
    );
  });

  test("has none of this unless it is switched on", async () => {
    const { tools, use } = await connect({ search: false });
    expect(tools.length).toBeGreaterThan(200);
    await expect(use("searchTools", { query: "order" })).rejects.toThrow("unknown_tool");
  });
});
