import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer, request } from "node:http";
import { text } from "node:stream/consumers";
import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import { root } from "../../support/aliases.ts";
import { startDevWorker } from "../fixtures/remote/dev-worker.ts";
import { CLI, createProject, startNode, until } from "../fixtures/remote/project.ts";

const EXAMPLE = `${root}examples/remote`;
const LIBRARY_TOKEN = "library-token";

async function startLibrary(env = {}, file = `${EXAMPLE}/server.ts`) {
  const server = startNode([file], { env: { LIBRARY_TOKEN, ...env } });
  const url = await until(() => server.lines()[0].url);
  return { ...server, url, seen: (name) => server.lines().filter(({ event }) => event === name) };
}

/** Stands between the Worker and the library. It loses the answers of the tools in `losing`. */
const network = { library: undefined, losing: [] };
const relay = createServer((incoming, outgoing) => {
  const { method, headers } = incoming;
  const onward = request(network.library.url, { method, headers }, async (answer) => {
    answer.on("error", () => outgoing.destroy());
    if (!network.losing.includes(headers["mcp-name"])) {
      return answer.pipe(outgoing.writeHead(answer.statusCode, answer.headers));
    }
    await text(answer);
    outgoing.destroy();
  });
  incoming.pipe(onward.on("error", () => outgoing.destroy()));
  outgoing.on("close", () => onward.destroy());
});
await once(relay.listen(0, "127.0.0.1"), "listening");

const vars = { LIBRARY_TOKEN, LIBRARY_URL: `http://127.0.0.1:${relay.address().port}/mcp` };
const worker = await startDevWorker(`${EXAMPLE}/worker.ts`, vars);

async function restartLibrary(...settings) {
  await network.library?.stop();
  network.library = await startLibrary(...settings);
}

const statusOf = async (callId) => (await worker.api(`calls/${callId}`)).body.status;

beforeAll(() => restartLibrary());

afterEach(() => {
  network.losing = [];
});

afterAll(async () => {
  await worker.close();
  await network.library?.stop();
  relay.closeAllConnections();
  relay.close();
});

test("the example runs with one command", async () => {
  const { code, stdout } = await startNode([`${EXAMPLE}/run.ts`], { cwd: root, env: process.env })
    .done;
  expect(code).toBe(0);
  expect(stdout).toContain('"library.example/branch":"harbour"');
  expect(stdout).toContain("Tides of the North Sea (B-1); Reading Tides and Currents (B-2)\n");
  expect(stdout).toMatch(/Librarian: library_search refused or failed: .*Loan records are private/);
});

test("its lock is current", async () => {
  const { code } = await startNode([CLI, "sync", "--check"], { cwd: EXAMPLE, env: vars }).done;
  expect(code).toBe(0);
});

test("cancelling a run cancels the search in the server's process", async () => {
  await restartLibrary({ SHELF_MS: "600000" });
  const { library } = network;
  const start = { agent: "librarian", input: "Search for bees", mode: "background" };
  const { sessionId, runId } = (await worker.api("runs", start)).body;
  await until(() => expect(library.seen("search")).toHaveLength(1));

  const cancelled = await worker.api(`sessions/${sessionId}/runs/${runId}/cancel`, {});
  expect(cancelled.body.status).toBe("cancelled");
  await until(() => expect(library.seen("cancelled")).toHaveLength(1));
  expect(library.seen("search")).toHaveLength(1);
});

test("a lost result stays unknown across a reconnect and a restart", async () => {
  await restartLibrary();
  network.losing = ["reserve", "receipt"];
  const lost = (await worker.api("tools/library.reserve", { bookId: "B-4" })).body;
  expect(lost.status).toBe("unknown");
  await until(() => expect(network.library.seen("reserve")).toHaveLength(1));

  // The restarted library has no receipt, so reconcile stays unsure.
  await restartLibrary();
  network.losing = [];
  for (const reconnect of [() => {}, worker.restart]) {
    await reconnect();
    expect((await worker.api("tools/library.search", { query: "bees" })).body.status).toBe("ok");
    const repeat = (await worker.api("tools/library.reserve", { bookId: "B-4" })).body;
    expect(repeat).toMatchObject({ callId: lost.callId, status: "unknown" });
  }
  expect(network.library.seen("reserve")).toEqual([]);
});

test("reconcile settles a lost result, and the run goes on with the prompt it had", async () => {
  await restartLibrary();
  network.losing = ["reserve", "receipt"];
  const run = (await worker.api("runs", { agent: "librarian", input: "Reserve book B-1" })).body;
  expect(run.status).toBe("waiting");
  expect(await statusOf(run.waitingOn[0])).toBe("unknown");

  network.losing = [];
  const path = `sessions/${run.sessionId}/runs/${run.runId}`;
  await until(async () => expect((await worker.api(path)).body.status).toBe("completed"));
  expect((await worker.api(path)).body.text).toContain("Reserved B-1 as R-1.");
  expect(network.library.seen("reserve")).toHaveLength(1);
  expect(network.library.seen("prompt")).toEqual([{ event: "prompt", reader: "admin" }]);
});

test("a changed contract is not called", async () => {
  const project = createProject();
  const source = readFileSync(`${EXAMPLE}/server.ts`, "utf8");
  project.write("server.ts", source.replace("bookId: z.string()", "bookId: z.string().max(9)"));
  await restartLibrary({}, project.path("server.ts"));
  project.remove();
  await worker.restart();

  const run = (await worker.api("runs", { agent: "librarian", input: "Reserve book B-2" })).body;
  expect(run.text).toMatch(/refused or failed: .*library\.reserve no longer matches the lock/);
  const direct = await worker.api("tools/library.reserve", { bookId: "B-3" });
  expect(direct).toMatchObject({ status: 409, body: { error: { code: "binding_changed" } } });
  expect(network.library.seen("reserve")).toEqual([]);

  const check = await startNode([CLI, "sync", "--check"], { cwd: EXAMPLE, env: vars }).done;
  expect(check).toMatchObject({ code: 1, stdout: expect.stringContaining("bookId.maxLength") });
});
