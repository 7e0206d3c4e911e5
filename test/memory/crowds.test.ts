import { request } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { API, listen, send } from "../../bench/harness/http.ts";
import { eventsOf, stream } from "../../bench/harness/model.ts";
import { ADMIN_KEY } from "../../bench/harness/workerd.ts";
import { underCap } from "./harness.ts";

/** Just under the limits on a body and on an output. */
const BODY = 4_100_000;
const OUTPUT = 8_300_000;

/** Each object has a database, whose cache is in the process but not in the isolate. */
const MANY_OBJECTS = { processMb: 1200 };

/** Its one wide character doubles what it takes. */
const TEXT = JSON.stringify("長".padEnd(BODY, "x"));
const filled = (item, size) => `[${Array(Math.floor(size / (item.length + 1))).fill(item)}]`;
const times = (count, work) => Promise.all(Array.from({ length: count }, (_, n) => work(n)));

/** Sends a request again after a 503, as the client does. It must succeed in the end. */
async function served(ask) {
  const giveUpAt = Date.now() + 120_000;
  for (;;) {
    const { status, text } = await ask();
    if (status < 300) return text;
    expect([status, JSON.parse(text).error.code, Date.now() < giveUpAt]).toEqual([
      503,
      "busy",
      true,
    ]);
    await sleep(200);
  }
}

/** Runs `work` with the Worker, and a model that answers once `model.ready()` has resolved. */
async function crowd(work, options = {}) {
  const model = { ready: () => sleep(200), reply: () => ({ words: ["Done."] }) };
  const server = await listen(async (request, body, response) => {
    await model.ready();
    if (request.url !== "/chat/completions") return response.writeHead(400).end("Not spoken.");
    stream(response, eventsOf(model.reply(body), 1)).end();
  });
  onTestFinished(server.close);
  const vars = { OPENAI_API_KEY: "none", ANTHROPIC_API_KEY: "none" };
  for (const name of ["COMPATIBLE", "OPENAI", "ANTHROPIC"]) vars[`${name}_BASE_URL`] = server.url;
  await underCap("crowds", (driver) => work({ ...driver, model }), { vars, ...options });
}

const taking =
  (post, tool, value, ms = 300) =>
  (n) =>
    served(() => post(`tools/bulk.${tool}`, `{"value":${value},"ms":${ms + n}}`));

test("large writes at once", () =>
  crowd(async ({ post }) => {
    for (const text of await times(10, taking(post, "takeWrite", TEXT, 1000))) {
      expect(text).toContain('"output":"taken"');
    }
  }));

test("bodies that grow when they are parsed", () =>
  crowd(async ({ post }) => {
    for (const value of [filled("{}", BODY), filled("[]", BODY), filled('{"999":0}', 400_000)]) {
      const { text } = await post("tools/bulk.takeWrite", `{"value":${value}}`);
      expect(text).toContain("objects and");
    }
    const params = { name: "bulk_takeRead", arguments: `{"value":${filled('{"999":0}', 19_000)}}` };
    const spelt = { jsonrpc: "2.0", id: 1, method: "tools/call", params };
    for (const text of await times(20, () => served(() => post("/mcp", spelt)))) {
      expect(text).toContain("taken");
    }
    const largest = [filled("{}", 1_400_000), filled('{"999":0}', 30_000)];
    for (const text of await times(4, (n) => taking(post, "takeWrite", largest[n % 2])(n))) {
      expect(text).toContain('"output":"taken"');
    }
  }));

test("runs with a large context", () =>
  crowd(async ({ post, model }) => {
    model.ready = () => sleep(500);
    const run = (context) => post("runs", `{"agent":"talker","input":"Hi.","context":${context}}`);
    for (const { status } of await times(2, () => run(filled("{}", BODY))))
      expect(status).toBe(413);
    const contexts = [filled('{"id":12,"name":"a name","price":1.5}', BODY), TEXT];
    for (const text of await times(2, (n) => served(() => run(contexts[n])))) {
      expect(text).toContain('"status":"completed"');
    }
  }));

test("500 long histories that wait on a model at once, and then lie idle", () =>
  crowd(async ({ post, model, keptMb }) => {
    const say = (n, agent, input) => served(() => post(`sessions/${n}/runs`, { agent, input }));
    model.ready = () => {};
    await times(500, (n) => say(n, "talker", "長".padEnd(200_000, "x")));
    const allHaveAsked = Promise.withResolvers();
    let asked = 0;
    model.ready = () => {
      if (++asked === 500) allHaveAsked.resolve(keptMb());
      return allHaveAsked.promise;
    };
    const agents = ["talker", "openai", "anthropic"];
    const answers = await times(500, (n) => say(n, agents[n % 3], "Go on."));
    answers.forEach(
      (text, n) => void expect(text).toContain(n % 3 ? "Not spoken." : '"completed"'),
    );
    expect(await allHaveAsked.promise).toBeLessThan(40);
    expect(await keptMb()).toBeLessThan(20);
  }, MANY_OBJECTS));

test("a turn with many large images as results, and arguments that grow when parsed", () =>
  crowd(async ({ post, model }) => {
    const calls = Array(36).fill({ name: "bulk_draw", input: {} });
    const input = { value: Array(50_000).fill({ 999: 0 }) };
    const replies = [{ calls }, { calls: [{ name: "bulk_takeRead", input }] }];
    model.reply = () => replies.pop() ?? { words: ["Done."] };
    const { text } = await post("runs", { agent: "talker", input: "Draw." });
    expect(text).toContain('"status":"completed"');
  }));

test("large outputs at once, of changes, reads and batches", () =>
  crowd(async ({ post }) => {
    const at = Date.now() + 1500;
    const give = (tool, headers) =>
      served(() => post(`tools/bulk.${tool}`, { count: OUTPUT, at }, headers));
    const batch = [0, 1, 2, 3].map((id) => ({
      jsonrpc: "2.0",
      id,
      method: "bulk.giveRead",
      params: { count: OUTPUT / 2, at },
    }));
    const [written, read, batches] = await Promise.all([
      times(18, async (n) => (await give("giveWrite", { "x-session-id": n })).length),
      times(4, async () => (await give("giveRead")).length),
      times(4, async () => JSON.parse((await post("execute", batch)).text)),
    ]);
    for (const length of [...written, ...read]) expect(length).toBeGreaterThan(OUTPUT);
    for (const { result, error } of batches.flat()) {
      expect([OUTPUT / 2, "busy"]).toContain(result?.length ?? error.data.error.code);
    }
  }));

test("large pages read at once, and large calls approved at once", () =>
  crowd(async ({ post, server }) => {
    const value = `["${"x".repeat(BODY / 2)}",${filled('{"999":0}', 20_000)}]`;
    const pending = [];
    for (let n = 0; n < 7; n++) pending.push(await taking(post, "takeLater", value)(n));
    const page = () => served(() => send(`${server.url}${API}/calls`));
    for (const length of await times(16, async () => (await page()).length)) {
      expect(length).toBeGreaterThan(BODY / 2);
    }
    const approve = (n) => post(`calls/${JSON.parse(pending[n]).callId}/approve`, {});
    for (const text of await times(7, (n) => served(() => approve(n)))) {
      expect(JSON.parse(text).output).toBe("taken");
    }
  }));

test("callers who hang up leave no room taken", () =>
  crowd(async ({ post, server }) => {
    const options = { method: "POST", headers: { authorization: `Bearer ${ADMIN_KEY}` } };
    await times(2, async () => {
      const sent = request(`${server.url}${API}/tools/bulk.takeRead`, options);
      sent.on("error", () => {}).end(`{"value":${TEXT},"ms":25000}`);
      await sleep(1500);
      // workerd cancels a request for a reset, but not for a connection that is merely closed.
      sent.socket.resetAndDestroy();
    });
    expect((await post("tools/bulk.takeRead", `{"value":${TEXT}}`)).status).toBe(200);
  }));

test("a flood of progress, from a write and from a read", () =>
  crowd(async ({ post }) => {
    for (const name of ["bulk_countWrite", "bulk_countRead"]) {
      const params = { name, arguments: { to: 20_000 }, _meta: { progressToken: 1 } };
      const message = { jsonrpc: "2.0", id: 1, method: "tools/call", params };
      const { text } = await post("/mcp", message, { accept: "text/event-stream" });
      const events = text.match(/^data: .*/gm).map((line) => JSON.parse(line.slice(5)));
      expect(events.length).toBeLessThan(20);
      expect(events.at(-2).params.progress).toBe(20_000);
      expect(events.at(-1).result.content[0].text).toBe("counted");
    }
  }));
