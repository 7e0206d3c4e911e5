// Runs a case against a Worker that has Cloudflare's memory limit, while another caller's write is in
// flight. The case fails if the process dies, outgrows its cap, or loses that write. It needs Linux.
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { expect, onTestFinished } from "vitest";
import { bundle } from "../../bench/harness/bundle.ts";
import { API, listen, send } from "../../bench/harness/http.ts";
import { inspect } from "../../bench/harness/inspector.ts";
import { ADMIN_KEY, startWorkerd, TOOLPOST_OBJECTS } from "../../bench/harness/workerd.ts";

const HEAP_MB = 128;
/** For the whole process, which also holds workerd itself, buffers and garbage. */
const PROCESS_MB = 640;
const BYSTANDER_KEY = "key-of-the-bystander-0123456789abcdef";

/**
 * Starts `test/memory/workers/<name>.ts` afresh, and runs `work` with it. The Worker must serve
 * `bystander`. `keys` are more entries for `API_KEYS`, each `{ id, key, grants }`.
 *
 * @example
 * test("a long list", () =>
 *   underCap("schemas", async ({ post }) => {
 *     expect((await post("tools/s.words", { words })).status).toBe(400);
 *   }));
 */
export async function underCap(name, work, { vars = {}, keys = [], processMb = PROCESS_MB } = {}) {
  const [arrived, released] = [Promise.withResolvers(), Promise.withResolvers()];
  let payments = 0;
  const bank = await listen(async (_request, _body, response) => {
    payments++;
    arrived.resolve();
    await released.promise;
    response.end("paid");
  });
  onTestFinished(() => bank.close());

  const callers = [
    { id: "bystander", key: BYSTANDER_KEY, grants: ["call:bystander.pay"] },
    ...keys,
  ];
  const hashed = callers.map(({ key, ...entry }) => ({
    ...entry,
    sha256: createHash("sha256").update(key).digest("hex"),
  }));
  const server = await startWorkerd(await bundle(`test/memory/workers/${name}.ts`), {
    vars: { BYSTANDER_URL: bank.url, API_KEYS: JSON.stringify(hashed), ...vars },
    objects: TOOLPOST_OBJECTS,
    heapLimitMb: HEAP_MB,
    inspect: true,
  });
  let peakMb = 0;
  const watchdog = setInterval(() => {
    peakMb = Math.max(peakMb, residentMb(server.pid));
    if (peakMb > processMb) void server.stop();
  }, 20);
  onTestFinished(() => {
    clearInterval(watchdog);
    return server.stop();
  });

  const headers = { authorization: `Bearer ${BYSTANDER_KEY}` };
  const write = send(`${server.url}${API}/tools/bystander.pay`, {}, { headers }).catch((error) => ({
    text: String(error),
  }));
  await Promise.race([arrived.promise, write]);
  try {
    await work(driverOf(server));
  } catch (cause) {
    if (residentMb(server.pid) > 0 && !server.errors().includes("memory")) throw cause;
    throw new Error(`workerd died at ${peakMb} MB: ${server.errors().slice(0, 1000)}`, { cause });
  }
  released.resolve();
  expect((await write).text).toContain('"status":"ok"');
  expect(payments).toBe(1);
}

function driverOf(server) {
  return {
    server,
    /**
     * A POST as the admin, to a path under the API's, or to one that starts with a slash. A string is
     * sent as it is. `cpuMs` is what the process used meanwhile, which a busy machine does not inflate.
     */
    async post(path, body, headers = {}) {
      const before = cpuMs(server.pid);
      const response = await fetch(server.url + (path.startsWith("/") ? path : `${API}/${path}`), {
        method: "POST",
        headers: {
          authorization: `Bearer ${ADMIN_KEY}`,
          "content-type": "application/json",
          ...headers,
        },
        body: typeof body === "string" ? body : JSON.stringify(body),
      });
      const text = await response.text();
      const { status } = response;
      return { status, headers: response.headers, text, cpuMs: cpuMs(server.pid) - before };
    },
    /** What the heap and its buffers hold once their garbage has been collected. */
    async keptMb() {
      const inspector = await inspect(server);
      // Taking a snapshot is the one way to make workerd collect.
      await inspector.ask("HeapProfiler.takeHeapSnapshot");
      const { usedSize, backingStorageSize } = await inspector.ask("Runtime.getHeapUsage");
      inspector.close();
      return (usedSize + backingStorageSize) / 2 ** 20;
    },
  };
}

/** Zero once the process has gone. */
function residentMb(pid) {
  return Math.round(Number(/VmRSS:\s*(\d+)/.exec(procFile(pid, "status"))?.[1] ?? 0) / 1024);
}

function cpuMs(pid) {
  const [user, system] = procFile(pid, "stat").split(" ").slice(13, 15);
  return (Number(user) + Number(system)) * 10;
}

function procFile(pid, name) {
  try {
    return readFileSync(`/proc/${pid}/${name}`, "utf8");
  } catch {
    return "";
  }
}
