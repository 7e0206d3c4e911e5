import { service, ToolError } from "toolpost";
import { testWorker } from "toolpost/testing";
import { expect, test } from "vitest";
import { crash, withTools } from "../support.ts";

const CODES = ["not_found", "unauthorized", "internal", "invalid_input", "deploying", "sold_out"];

function refuse({ code }) {
  throw new ToolError("No.", { code });
}

/** The HTTP status and the JSON-RPC code of a call. A change is read back from storage for the second. */
async function answersTo({ api }, method, params = {}) {
  const headers = { "idempotency-key": crypto.randomUUID() };
  const { status, body } = await api(`tools/${method}`, params, { headers });
  const rpc = await api("execute", { jsonrpc: "2.0", id: 1, method, params }, { headers });
  expect((await api(`tools/${method}`, params, { headers })).status).toBe(status);
  return [body.error.code, status, rpc.body.error.code];
}

test("a tool's own code is 422, whatever it is called, and after a hook has reworded it", async () => {
  const afterToolCall = ({ tool }) => (tool === "s.hooked" ? { error: "Reworded." } : undefined);
  const write = { effect: "write", run: refuse };
  const tools = { look: { run: refuse }, pay: write, hooked: write };
  const worker = await testWorker(withTools(tools, { hooks: { afterToolCall } }));
  for (const name of Object.keys(tools)) {
    for (const code of CODES) {
      expect(await answersTo(worker, `s.${name}`, { code })).toEqual([code, 422, -32000]);
    }
  }
});

test("the library's own failures keep their statuses", async () => {
  const beforeToolCall = ({ tool }) => (tool === "s.shut" ? { block: "No." } : undefined);
  const tools = {
    broken: { run: crash },
    shut: { effect: "write", run: crash },
    strict: { effect: "write", input: { type: "object", required: ["id"] }, run: crash },
  };
  const worker = await testWorker(withTools(tools, { hooks: { beforeToolCall } }));
  expect(await answersTo(worker, "s.broken")).toEqual(["internal", 500, -32603]);
  expect(await answersTo(worker, "s.shut")).toEqual(["blocked", 403, -32000]);
  expect(await answersTo(worker, "s.strict")).toEqual(["invalid_input", 400, -32602]);
});

test("a hook's, a resolver's, a resource's or an agent's own code is no 401 either", async () => {
  const code = "unauthorized";
  const hooks = { beforeToolCall: ({ input }) => input.code && refuse(input) };
  const tools = {
    wire: { effect: "write", approval: true, run: crash },
    lose: { effect: "write", run: crash },
  };
  const agent = { instructions: () => refuse({ code }), model: "offline/demo" };
  const options = withTools(tools, { hooks, agent });
  const resources = { r: { description: "d", uri: "docs://{code}", read: refuse } };
  options.services.push(service("docs", { resources }));
  const { api } = await testWorker(options);

  const pending = (await api("tools/s.wire", {})).body;
  expect((await api(`calls/${pending.callId}/approve`, { input: { code } })).status).toBe(422);

  const lose = () => api("tools/s.lose", {}, { headers: { "idempotency-key": "k" } });
  const error = { code, message: "No." };
  await api(`calls/${(await lose()).body.callId}/resolve`, { status: "error", error });
  expect(await lose()).toMatchObject({ status: 422, body: { error } });

  expect((await api(`resources?uri=docs://${code}`)).status).toBe(422);
  expect((await api("resources?uri=docs://not_found")).status).toBe(404);
  const chat = { model: "a", messages: [{ role: "user", content: "Hello" }] };
  expect(await api("chat/completions", chat)).toMatchObject({
    status: 422,
    body: { error: { code } },
  });
});
