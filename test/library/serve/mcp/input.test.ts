import { env } from "cloudflare:workers";
import { Client } from "@modelcontextprotocol/client";
import { acceptedContent, InMemoryTransport, inputRequired } from "@modelcontextprotocol/server";
import { createCatalog, createExecutor, createMcpServer, service } from "toolpost";
import { testWorker } from "toolpost/testing";
import { afterEach, describe, expect, test, vi } from "vitest";
import * as z from "zod";
import {
  answerOf,
  connect,
  keyOf,
  post,
  read,
  requestOf,
  textOf,
  withKeys,
  write,
} from "./support.ts";

const who = z.object({ name: z.string() });
const ask = read(
  (_input, { mcp }) => {
    const answer = acceptedContent(mcp.mcpReq.inputResponses, "who", who);
    if (answer) return `${mcp.mcpReq.requestState()}, ${answer.name}`;
    const inputRequests = { who: inputRequired.elicit({ message: "Who?", requestedSchema: who }) };
    return inputRequired({ inputRequests, requestState: "Hello" });
  },
  { mcp: true, output: z.string() },
);
const options = {
  services: [
    service("s", { tools: { ask, twin: ask, pay: write(() => "paid", { approval: true }) } }),
  ],
  env: withKeys({ ann: ["call:*"], bob: ["call:*"] }),
};
const ADA = { action: "accept", content: { name: "Ada" } };
const capabilities = { elicitation: {} };

afterEach(() => vi.useRealTimers());

describe("input requests", () => {
  test("a 2026-07-28 client answers one, and a 2025 client is told why it cannot", async () => {
    const worker = await testWorker(options);
    const { client, call } = await connect(worker, "2026-07-28", { capabilities });
    client.setRequestHandler("elicitation/create", () => ADA);
    expect(textOf(await call("s_ask"))).toBe("Hello, Ada");
    const legacy = await (await connect(worker, "v1")).call("s_ask");
    expect([legacy.isError, textOf(legacy)]).toEqual([
      true,
      expect.stringContaining("Cannot request input"),
    ]);
  });

  test("state holds for one caller, tool and input, unchanged, for ten minutes", async () => {
    const worker = await testWorker(options);
    const send = (params, id = "ann") =>
      post(
        worker,
        requestOf("2026-07-28", "tools/call", { name: "s_ask", ...params }),
        keyOf(id),
      ).then(answerOf);
    const { requestState } = (await send({})).result;
    const parts = requestState.split(".").map((part) => Buffer.from(part, "base64url"));
    expect(parts.join()).not.toContain("Hello");
    const retry = { requestState, inputResponses: { who: ADA } };
    expect(textOf((await send(retry)).result)).toBe("Hello, Ada");

    const refusals = [
      await send(retry, "bob"),
      await send({ ...retry, name: "s_twin" }),
      await send({ ...retry, arguments: { other: 1 } }),
      await send({ ...retry, requestState: "Hello" }),
      await send({ ...retry, requestState: requestState.replace("ey", "ez") }),
    ];
    vi.setSystemTime(Date.now() + 11 * 60_000);
    refusals.push(await send(retry));
    expect(refusals.map(({ error }) => error?.message)).toEqual(
      Array(6).fill("Invalid or expired requestState"),
    );
  });

  test("with no secret to seal state, the error names one", async () => {
    const worker = await testWorker({ ...options, auth: "none", env: { ADMIN_KEY: "" } });
    const request = requestOf("2026-07-28", "tools/call", { name: "s_ask" });
    expect((await answerOf(await post(worker, request))).error.message).toContain("MCP_STATE_KEY");
    await worker.redeploy({ env: { ADMIN_KEY: "", MCP_STATE_KEY: "a-secret-for-state" } });
    expect((await answerOf(await post(worker, request))).result.resultType).toBe("input_required");
  });
});

describe("on the in-memory transport", () => {
  async function connectInMemory(services, caller) {
    const executor = createExecutor(createCatalog({ services }));
    const server = await createMcpServer(executor, {
      caller,
      env: { ...env, MCP_STATE_KEY: "a-secret" },
    });
    const [near, far] = InMemoryTransport.createLinkedPair();
    await server.connect(far);
    const client = new Client({ name: "test", version: "1" }, { capabilities });
    client.setRequestHandler("elicitation/create", () => ADA);
    await client.connect(near);
    return client;
  }

  test("the server keeps to its caller's grants, asks for input and waits for approval", async () => {
    const worker = await testWorker(options);
    const client = await connectInMemory(options.services, {
      id: "ann",
      grants: ["call:s.ask", "call:s.pay"],
    });
    expect((await client.listTools()).tools.map(({ name }) => name)).toEqual([
      "s_ask",
      "s_pay",
      "calls_get",
    ]);
    expect(textOf(await client.callTool({ name: "s_ask" }))).toBe("Hello, Ada");
    expect(textOf(await client.callTool({ name: "s_twin" }))).toMatch(/^forbidden/);

    const callId = (await client.callTool({ name: "s_pay" }))._meta["toolpost/callId"];
    expect((await worker.api(`calls/${callId}/approve`, {})).body).toMatchObject({
      owner: "server:ann",
      output: "paid",
    });
    await client.close();
  });

  test("its caller is no key's, and has only real grants", async () => {
    const worker = await testWorker(options);
    const { callId } = (await worker.api("tools/s.pay", {})).body;
    const client = await connectInMemory(options.services, { id: "admin", grants: ["a*"] });
    const answer = await client.callTool({ name: "calls_get", arguments: { callId } });
    expect(textOf(answer)).toMatch(/^not_found/);
    await client.close();
  });

  test("a cancel reaches a read", async () => {
    let signal;
    const wait = read((_input, ctx) => {
      signal = ctx.signal;
      return new Promise(() => {});
    });
    const client = await connectInMemory([service("s", { tools: { wait } })], {
      id: "ann",
      grants: ["*"],
    });
    const controller = new AbortController();
    const call = client.callTool({ name: "s_wait" }, { signal: controller.signal });
    await expect.poll(() => signal?.aborted).toBe(false);
    controller.abort();
    await expect(call).rejects.toThrow();
    await expect.poll(() => signal.reason?.name).toBe("AbortError");
    await client.close();
  });
});
