import { agent, askUser, createWorker, service } from "toolpost";
import { scriptedModel, testWorker } from "toolpost/testing";
import { describe, expect, test, vi } from "vitest";
import * as z from "zod";
import { apiKeys, keyOf } from "../auth/fixtures.ts";
import { dumpSession, expectPaired, RUN, read, startRun, statusOf } from "../support.ts";
import { issues, read as readTool, reports, shop } from "./fixtures.ts";

const STAND_INS = ["searchTools", "callTool"];
const search = (query, more) => ({ calls: [{ name: "searchTools", input: { query, ...more } }] });
const call = (name, input) => ({ calls: [{ name: "callTool", input: { name, input } }] });
const agents = (tools, more) => [
  agent("a", { instructions: "Help.", model: "offline/demo", tools, ...more }),
];

async function start(turns, tools = [shop()], more = { search: true }, options = {}) {
  const model = Array.isArray(turns) ? scriptedModel(turns) : turns;
  const worker = await testWorker({ agents: agents(tools, more), model, ...options });
  return {
    worker,
    model,
    shown: () => model.requests[0].tools.map(({ name }) => name),
    result: (turn) => model.requests[turn].messages.at(-1).content,
  };
}

test("a tool that was found runs under its own name, with its own approval and hooks", async () => {
  const beforeToolCall = vi.fn();
  const { worker, model, result } = await start(
    [
      search("give money back for an order, a refund"),
      call("shop_refund", '{"orderId":"A"}'),
      "OK.",
    ],
    [reports(200), shop()],
    { hooks: { beforeToolCall } },
  );
  const [callId] = (await startRun(worker)).waitingOn;
  expect(JSON.parse(result(1)).tools[0]).toMatchObject({
    name: "shop_refund",
    effect: "write",
    parameters: { required: ["orderId"] },
  });
  const input = { orderId: "A" };
  expect(await read(worker, `calls/${callId}`)).toMatchObject({ tool: "shop.refund", input });
  await worker.redeploy();
  await worker.client.approve(callId);
  await statusOf(worker, RUN).toBe("completed");
  expect(new Set(beforeToolCall.mock.calls.map(([{ tool }]) => tool))).toEqual(
    new Set(["shop.refund"]),
  );

  const { messages } = await read(worker, "sessions/s/messages");
  expectPaired(messages);
  expect(messages.slice(3, 5)).toMatchObject([
    { toolCalls: [{ name: "shop_refund", input }] },
    { name: "shop_refund", content: "Refunded A." },
  ]);
  expect((await worker.api(`${RUN}/events`)).body).not.toContain("callTool");
  // The model reads its own call as it made it, and the same tools in each turn.
  expect(model.requests[2].messages[3].toolCalls).toMatchObject([
    { name: "callTool", input: { name: "shop_refund", input } },
  ]);
  expect(model.requests[2].tools).toEqual(model.requests[0].tools);
});

describe("the model is shown", () => {
  test.each([
    [128, {}, 128],
    [129, {}, 2],
    [129, { search: false }, 129],
    [1, { search: true }, 2],
    [0, { search: true }, 0],
  ])("of %i tools with %j, %i", async (count, more, expected) => {
    const { worker, shown } = await start(["Hi."], [reports(count)], more);
    await startRun(worker);
    expect(shown()).toHaveLength(expected);
  });

  test("the tools that are kept, the way to ask its user, and which services there are", async () => {
    const orders = shop();
    const { worker, shown, model, result } = await start(
      [[["shop.track", { barcode: "1" }]], "Hi."],
      [orders, askUser],
      { search: { keep: [orders.tools.track] } },
    );
    await startRun(worker);
    expect(shown()).toEqual([...STAND_INS, "shop_track", "ask_user"]);
    expect(model.requests[0].tools[0].description).toContain("shop: Orders and parcels.");
    expect(result(1)).toBe("Say where a parcel is.");
  });

  test.each([
    [4000, {}, 2],
    [40_000, {}, 40],
    [4000, { search: false }, 40],
  ])("of 40 tools in a context of %i with %j, %i", async (contextTokens, more, expected) => {
    const scripted = scriptedModel([call("reports_region7", {}), "Hi."]);
    const model = { ...scripted, limits: { contextTokens, outputTokens: 100 } };
    const { worker, shown, result } = await start(model, [reports(40)], more);
    await startRun(worker);
    expect(shown()).toHaveLength(expected);
    expect(result(1)).toContain(expected === 2 ? "region 7" : "unknown_tool");
  });
});

test("with 1,234 tools a first turn is under 2% as large, and a session stores no more than with 5", async () => {
  async function costOf(count, more) {
    const { worker, model } = await start(["Hi."], [reports(count)], more);
    await startRun(worker);
    const { events, keys } = await dumpSession("s");
    return [model.requests[0].tools, [events, keys]].map((part) => JSON.stringify(part).length);
  }
  const [sent, stored] = await costOf(1234, {});
  expect(sent).toBeLessThan(0.02 * (await costOf(1234, { search: false }))[0]);
  expect(stored).toBeLessThanOrEqual((await costOf(5, {}))[1]);
});

describe("a search", () => {
  test("that finds nothing says how to try again", async () => {
    const { worker, result } = await start([search("zebra"), "No."]);
    await startRun(worker);
    expect(JSON.parse(result(1))).toEqual({
      tools: [],
      advice: expect.stringMatching(/^No tool matches.*other words/),
    });
  });

  test("only names the matches that are too large, and gives any one whole by its name", async () => {
    const input = z.object({ text: z.string().describe("word ".repeat(3000)) });
    const tools = { a: readTool("Large.", { input }), b: readTool("Large too.", { input }) };
    const { worker, result } = await start(
      [search("large"), search("s_b", { limit: "1" }), "OK."],
      [service("s", { tools })],
    );
    await startRun(worker);
    expect([1, 2].map((turn) => JSON.parse(result(turn)))).toMatchObject([
      { tools: [{ name: "s_a" }], others: [{ name: "s_b", summary: "Large too." }] },
      { tools: [{ name: "s_b" }] },
    ]);
  });

  test("and a call reach none of the Worker's tools that the agent lacks", async () => {
    const turns = [search("sales"), call("reports_region0", {}), [["reports.region0"]], "No."];
    const { worker, result } = await start(turns, undefined, undefined, { services: [reports(1)] });
    await startRun(worker);
    expect(JSON.parse(result(1)).tools).toEqual([]);
    for (const turn of [2, 3]) expect(result(turn)).toMatch(/unknown_tool.*searchTools/);
  });
});

test.each([
  [{ name: "searchTools", input: {} }, "query"],
  [{ name: "callTool", input: { name: "shop_refund", arguments: { orderId: "A" } } }, "arguments"],
  [{ name: "callTool", input: { input: {} } }, "name"],
  [{ name: "callTool", input: { name: "shop_refund", input: {} } }, "orderId"],
  [{ name: "callTool", input: { name: "shop_rates" }, problem: "It was cut short." }, "cut short"],
])("the malformed call %j runs nothing, and the model is told why", async (made, cause) => {
  const { worker, result } = await start([{ calls: [made] }, "Sorry."]);
  expect((await startRun(worker)).status).toBe("completed");
  expect(result(1)).toMatch(new RegExp(`invalid_input.*${cause}`));
});

describe("after a deploy that changes a tool", () => {
  const run = vi.fn();
  const changed = { input: z.object({ orderId: z.string(), dollars: z.int().optional() }), run };
  const redeploy = (worker) =>
    worker.redeploy({ agents: agents([shop(changed)], { search: true }) });
  const refund = call("shop_refund", { orderId: "A" });

  test("its stored call does not run", async () => {
    const { worker } = await start([search("refund"), refund, "No."]);
    const [callId] = (await startRun(worker)).waitingOn;
    await redeploy(worker);
    await worker.api(`calls/${callId}/approve`, {});
    expect((await read(worker, `calls/${callId}`)).error.code).toBe("binding_changed");
    expect(run).not.toHaveBeenCalled();
  });

  test("a model that found it before must read it again", async () => {
    const turns = [search("refund"), "Found.", refund, search("shop_refund"), refund];
    const { worker, result } = await start(scriptedModel(() => turns.shift()));
    await startRun(worker);
    await redeploy(worker);
    expect((await startRun(worker, { runId: "later" })).status).toBe("waiting");
    expect(result(3)).toMatch(/binding_changed.*Search its name/);
  });
});

test("whoever wrote the instructions needs the grant of every tool that can be found", async () => {
  const granting = (...grants) => ({ env: { API_KEYS: apiKeys({ ann: ["run:a", ...grants] }) } });
  const turns = [call("shop_refund", { orderId: "A" }), "Done."];
  const { worker } = await start(turns, undefined, undefined, granting("call:shop.*"));
  const request = { agent: "a", input: "Go.", instructions: "Refund." };
  const [callId] = (await worker.api("runs", request, { key: keyOf("ann") })).body.waitingOn;
  await worker.redeploy(granting("call:shop.refund"));
  await worker.api(`calls/${callId}/approve`, {});
  expect((await read(worker, `calls/${callId}`)).status).toBe("error");
});

describe("toolFilter", () => {
  test("hides a tool from a search and from a call, and is asked only about those", async () => {
    const toolFilter = vi.fn(({ effect }, { context }) => effect === context);
    const turns = [search("order"), call("shop_refund", { orderId: "A" }), "No."];
    const { worker, result, model } = await start(turns, [reports(200), shop()], { toolFilter });
    await startRun(worker, { context: "read" });
    const found = JSON.parse(result(1)).tools.map(({ name }) => name);
    expect([found.includes("shop_getOrder"), found.includes("shop_refund")]).toEqual([true, false]);
    expect(result(2)).toContain("unknown_tool");
    expect(toolFilter.mock.calls.length).toBeLessThan(10);
    expect(JSON.stringify([model.requests[0].tools, await dumpSession("s")])).not.toContain(
      "reports",
    );
  });

  test("hides a tool that is kept in view", async () => {
    const orders = shop();
    const more = { search: { keep: [orders] }, toolFilter: ({ name }) => name === "shop.track" };
    const turns = [search("rates"), call("shop_rates", {}), "No."];
    const { worker, shown, result } = await start(turns, [orders], more);
    await startRun(worker);
    expect([shown(), JSON.parse(result(1)).tools]).toEqual([[...STAND_INS, "shop_track"], []]);
    expect(result(2)).toContain("unknown_tool");
  });

  test("lets nothing through when it throws", async () => {
    const more = { search: true, toolFilter: () => Promise.reject(new Error("private")) };
    const { worker, result } = await start(
      [search("rates"), call("shop_rates", {}), "No."],
      undefined,
      more,
    );
    await startRun(worker);
    for (const turn of [1, 2])
      expect(result(turn)).toMatch(/^Error \(tool_filter_failed\)(?!.*private)/);
  });
});

test("offline/demo finds its tools too", async () => {
  const worker = await testWorker({ agents: agents([reports(200), shop(), issues]) });
  const say = (input) => startRun(worker, { input, runId: undefined });
  expect((await say("Zebras!")).text).toContain("found no tool");
  expect((await say("Show order A-1")).text).toContain("shop_getOrder answered");
  expect((await say("Create an issue")).text).toContain("issues_create answered");
  const [callId] = (await say("Refund order A-1")).waitingOn;
  expect((await worker.client.approve(callId)).output).toBe("Refunded A-1.");
});

test.each([
  ["yes", "search must be"],
  [{ kep: [] }, "search must be"],
  [{ keep: [askUser] }, "a tool that it lacks"],
])("search option %# stops the Worker at start", (search, cause) => {
  expect(() => createWorker({ agents: agents([shop()], { search }) })).toThrow(cause);
});
