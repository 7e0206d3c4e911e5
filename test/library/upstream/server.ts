// A 2025 server that can break the protocol in the ways that real ones do, which no SDK would.
import { remote } from "toolpost";
import { testWorker } from "toolpost/testing";
import { onTestFinished, vi } from "vitest";
import { LOCK_VERSION } from "../../../src/upstream/lock.ts";
import { lockPrompt, lockTool } from "../../../src/upstream/mcp/lock.ts";

const properties = {
  sum: { type: "number" },
  note: { type: "string" },
  due: { type: ["string", "null"] },
  parts: { type: "array", items: { required: ["by"], properties: { by: { type: "object" } } } },
};
const outputSchema = { type: "object", properties, required: ["sum"] };
const times = {
  type: "object",
  properties: { at: { type: "string", format: "date-time" }, wait: { format: "duration" } },
};
export const TOOLS = [
  { name: "pay" },
  { name: "sum", outputSchema },
  { name: "remind", inputSchema: times, outputSchema: times },
];
export const say = (text) => ({ content: [{ type: "text", text }] });

export const lock = {
  lockVersion: LOCK_VERSION,
  url: "http://127.0.0.1/mcp",
  server: { name: "bank", version: "1" },
  tools: Object.fromEntries(TOOLS.map((tool) => [tool.name, lockTool(tool)])),
  prompts: { brief: lockPrompt({ name: "brief" }) },
};

/**
 * A Worker with the server as its service `bank`. `answers` has, by method, a function of the
 * request that gives a result or a whole `Response`. `options` may be a function of the service.
 */
export async function startBank(answers = {}, { sessions = false, service, options } = {}) {
  const requests = [];
  const all = {
    initialize: () => ({
      protocolVersion: "2025-11-25",
      capabilities: { tools: {}, prompts: {} },
      serverInfo: lock.server,
    }),
    "tools/list": () => ({ tools: TOOLS }),
    "prompts/list": () => ({ prompts: [{ name: "brief" }] }),
    "tools/call": ({ session }) => say(session ?? "paid"),
    "server/discover": () => new Response(null, { status: 400 }),
    ...answers,
  };
  vi.stubGlobal("fetch", async (_url, { method, headers, body, signal }) => {
    const request = {
      method,
      ...JSON.parse(body ?? "{}"),
      headers: Object.fromEntries(headers),
      session: headers.get("mcp-session-id"),
      signal,
    };
    requests.push(request);
    await scheduler.wait(1);
    const result = (await all[request.method]?.(request)) ?? new Response(null, { status: 202 });
    if (result instanceof Response) return result;
    const isNew = sessions && request.method === "initialize";
    const init = { headers: isNew ? { "mcp-session-id": crypto.randomUUID() } : {} };
    return Response.json({ jsonrpc: "2.0", id: request.id, result }, init);
  });
  onTestFinished(() => void vi.unstubAllGlobals());

  const bank = remote("bank", { lock, ...service });
  const worker = await testWorker({
    services: [bank],
    ...(typeof options === "function" ? options(bank) : options),
  });
  return {
    worker,
    requests,
    sent: (method) => requests.filter((request) => request.method === method),
    /** Each input differs, so that no call is taken for a repeat of another. */
    call: async (tool = "pay", init) =>
      (await worker.api(`tools/bank.${tool}`, { n: crypto.randomUUID() }, init)).body,
  };
}
