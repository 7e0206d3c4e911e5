import { agent, content, service, ToolError, tool } from "toolpost";
import { scriptedModel, testWorker } from "toolpost/testing";
import { expect, test } from "vitest";
import { apiKeys, keyOf, mcp } from "../auth/fixtures.ts";
import { parseEvents } from "../support.ts";

const GRANTS = {
  runner: ["run:*"],
  caller: ["run:*", "call:*"],
  approver: ["run:*", "approve:*"],
  auditor: ["run:*", "audit"],
};
const LONG = `${"x".repeat(300)}SECRET`;
const IMAGE = { type: "image", mimeType: "image/png", data: "AAAA" };
const RESULTS = {
  small: () => ({ n: 1 }),
  rich: () => content([{ type: "text", text: "Seen.", _meta: { a: "SECRET" } }, IMAGE], "SECRET"),
  long: () => ({ text: LONG }),
  refused: () => Promise.reject(new ToolError(LONG)),
};

function start(isServed, agentFields) {
  const tools = Object.entries(RESULTS).map(([name, run]) => [
    name,
    tool({ description: name, effect: "read", run }),
  ]);
  const s = service("s", { tools: Object.fromEntries(tools) });
  const calls = Object.keys(RESULTS).map((name) => [`s.${name}`]);
  return testWorker({
    services: isServed ? [s] : [],
    agents: [agent("a", { instructions: "Help.", model: "m", tools: [s], ...agentFields })],
    model: scriptedModel(({ messages }) => (messages.length > 1 ? "Done." : calls)),
    limits: { resultChars: 200 },
    env: { API_KEYS: apiKeys(GRANTS) },
  });
}

/** All that a caller can read of its run's calls, by route. */
async function readBack(worker, id) {
  const key = keyOf(id);
  const get = async (path, body) => (await worker.api(path, body, { key })).body;
  const stream = await get("sessions/s/runs", {
    agent: "a",
    input: "Go.",
    runId: "r",
    mode: "stream",
  });
  const callIds = parseEvents(stream)
    .find(({ message }) => message)
    .message.toolCalls.map(({ callId }) => callId);
  const each = (read) => Promise.all(callIds.map(read));
  return {
    stream,
    events: await get("sessions/s/runs/r/events"),
    calls: await each((callId) => get(`calls/${callId}`)),
    mcp: await each((callId) =>
      mcp(worker, key, "tools/call", { name: "calls_get", arguments: { callId } }),
    ),
    rest: await Promise.all(
      ["calls", "sessions/s/calls", "sessions/s/messages", "sessions/s/runs/r/trace"].map((path) =>
        get(path),
      ),
    ),
  };
}

const routesWithSecret = (read) =>
  Object.keys(read).filter((route) => JSON.stringify(read[route]).includes("SECRET"));

test.each([
  ["runner", true, false],
  ["caller", false, false],
  ["caller", true, true],
  ["approver", false, true],
  ["auditor", false, true],
])(
  "%s, of tools that are served: %s, reads more than the model: %s",
  async (id, isServed, isWhole) => {
    const read = await readBack(await start(isServed), id);
    expect(routesWithSecret(read)).toEqual(isWhole ? ["stream", "events", "calls", "mcp"] : []);
  },
);

test("what is left of a result is what the model was shown", async () => {
  const { calls, rest } = await readBack(await start(false), "runner");
  const shown = rest[2].messages
    .filter(({ role }) => role === "tool")
    .map(({ content }) => content);
  expect(calls).toMatchObject([
    { output: { n: 1 } },
    { outputType: "content", output: { content: [{ type: "text", text: "Seen." }, IMAGE] } },
    { output: shown[2] },
    { error: { code: "tool_error", message: shown[3] } },
  ]);
});

test.each([
  [{ maxTurns: 2 }, 2],
  [{}, 10],
])("only * raises maxTurns above that of an agent with %j", async (fields, allowed) => {
  const worker = await start(false, fields);
  const statusOf = async (key, maxTurns) =>
    (await worker.api("runs", { agent: "a", input: "Go.", maxTurns }, { key })).status;
  expect(await statusOf(keyOf("caller"), allowed)).toBe(200);
  expect(await statusOf(keyOf("caller"), allowed + 1)).toBe(403);
  expect(await statusOf(worker.key, allowed + 1)).toBe(200);
});
