// The AI binding has no simulator. This is workerd's own client for it, with a stand-in behind it
// that answers as the platform's types and docs say. Miniflare, which wrangler brings, joins the two.
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { build } from "esbuild";
import { convertV4MiniflareOptions, Miniflare } from "miniflare";
import { afterAll, beforeEach, expect, test } from "vitest";
import { aliases, root } from "../../support/aliases.ts";
import { chunk, frame } from "../../support/models/frames.ts";
import { ADMIN_KEY } from "../../support/worker.ts";

let replies;
const requests = [];
const server = createServer(async (request, response) => {
  requests.push({ headers: request.headers, ...(await json(request)) });
  const { status = 200, body, events } = replies.shift();
  response.writeHead(status).end(events?.map(frame).join("") ?? JSON.stringify(body));
});
await once(server.listen(0, "127.0.0.1"), "listening");

const { outputFiles } = await build({
  entryPoints: [`${root}test/e2e/fixtures/models.ts`],
  bundle: true,
  write: false,
  format: "esm",
  conditions: ["workerd"],
  external: ["cloudflare:*", "node:*"],
  alias: aliases,
});
const optionsWith = (ai) =>
  convertV4MiniflareOptions({
    cf: false,
    handleStructuredLogs() {},
    modules: [{ type: "ESModule", path: "worker.js", contents: outputFiles[0].text }],
    compatibilityDate: "2026-12-01",
    durableObjects: {
      SESSIONS: { className: "Session", useSQLite: true },
      DIRECTORY: { className: "Directory", useSQLite: true },
    },
    bindings: { ADMIN_KEY, WORKERS_AI_HEADERS: "x-session-affinity: one" },
    ai,
  });
const remoteProxyConnectionString = new URL(`http://127.0.0.1:${server.address().port}`);
const worker = new Miniflare(optionsWith({ binding: "AI", remoteProxyConnectionString }));

beforeEach(() => void requests.splice(0));
afterAll(async () => {
  await worker.dispose();
  server.close();
});

async function run(...given) {
  replies = given;
  const response = await fetch(`${await worker.ready}agents/api/v1/runs`, {
    method: "POST",
    headers: { authorization: `Bearer ${ADMIN_KEY}` },
    body: JSON.stringify({ agent: "workers-ai", input: "Hi" }),
  });
  return response.json();
}

const usage = { prompt_tokens: 20, completion_tokens: 5 };
const call = { name: "shop_get", arguments: { orderId: "A" } };
const id = "chatcmpl-tool-875d3ec6179676ae";

test.each([
  [
    "Chat Completions",
    { events: [chunk({ tool_calls: [{ index: 0, id, function: call }] }, "tool_calls"), "[DONE]"] },
    { events: [chunk({ content: "It is 1" }), { ...chunk({ content: "0" }, "stop"), usage }] },
  ],
  [
    "the older form",
    { events: [{ response: null, tool_calls: [call] }, "[DONE]"] },
    { events: [{ response: "It is " }, { response: 1 }, { response: 0, usage }, "[DONE]"] },
  ],
  [
    "one body",
    { body: { response: null, tool_calls: [call] } },
    { body: { response: "It is 10", usage } },
  ],
])("with no key, a model that answers in %s calls a tool", async (_, ...answers) => {
  const { traceId, ...result } = await run(...answers);
  expect(result).toMatchObject({
    status: "completed",
    text: "It is 10",
    usage: { inputTokens: 20 },
  });
  const { headers, inputs } = requests[1];
  expect(headers).toMatchObject({
    "mf-header-cf-consn-model-id": "@cf/openai/gpt-oss-120b",
    "mf-header-x-session-affinity": "one",
    "mf-header-traceparent": expect.stringContaining(traceId),
  });
  expect(Object.keys(inputs)).toEqual([
    "stream",
    "stream_options",
    "max_tokens",
    "tools",
    "messages",
  ]);
  expect(inputs.messages.slice(2)).toMatchObject([
    { content: "", tool_calls: [{ id: expect.stringMatching(/^[a-z\d]{9}$/i) }] },
    { role: "tool", content: '{"orderId":"A"}' },
  ]);
});

test("an answer that reached the limit with no reason given is not whole", async () => {
  const events = [{ response: "It is 1", usage: { completion_tokens: 4096 } }, "[DONE]"];
  expect((await run({ events })).error.code).toBe("max_output_tokens");
});

test("a lack of capacity is waited out, and a spent allowance is not", async () => {
  const busy = {
    internalCode: 3040,
    description: "No more data centers to forward the request to",
  };
  const spent = {
    errors: [{ code: 3036, message: "You have used up your daily free allocation" }],
  };
  const { error } = await run({ status: 429, body: busy }, { status: 429, body: spent });
  expect(error.message).toMatch(/HTTP 429: You have used up your daily free allocation$/);
  expect(requests).toHaveLength(2);
});

test.each([
  [{ binding: "AI" }, "MODEL=offline/demo"],
  [undefined, 'Add [ai] with binding = "AI"'],
])("with the binding as %j, the run says what to do", async (ai, advice) => {
  await worker.setOptions(optionsWith(ai));
  expect((await run()).error.message).toContain(advice);
});
