import { env } from "cloudflare:workers";
import { createWorker, later } from "toolpost";
import { scriptedModel, testWorker } from "toolpost/testing";
import { expect, test } from "vitest";
import { gateOfTest, withTools } from "../support.ts";

const HOOK = { id: "hook", grants: ["run:a", "call:s.*"] };

async function open(more) {
  const gate = gateOfTest();
  const tools = {
    who: { run: (_, { caller }) => caller },
    slow: { run: gate.pass },
    wire: { effect: "write", approval: true, run: () => "sent" },
    render: {
      effect: "write",
      deferred: {},
      run: (_, { callbackUrl }) => later(urls.push(callbackUrl)),
    },
  };
  const urls = [];
  const model = scriptedModel([[["s.wire"]], "Sent."]);
  const options = withTools(tools, { providers: { test: model }, ...more });
  // No key is set in `env`, and none is needed.
  return {
    gate,
    urls,
    model,
    worker: await testWorker(options),
    client: createWorker(options).client,
  };
}

test("the Worker's own client calls and runs as its identity, with that one's grants only", async () => {
  const { client, worker, model } = await open();
  const hook = client(env, HOOK);
  const tenant = client(env, { id: "hook", grants: ["call:s.who"], tenant: "acme" });
  const callers = await Promise.all([hook, tenant].map((one) => one.call("s.who", {})));
  expect(callers).toMatchObject([
    { output: { id: "server:hook", source: "server" } },
    { output: { id: "server:acme/hook", tenant: "acme" } },
  ]);
  await expect(tenant.call("s.wire", {})).rejects.toMatchObject({ status: 403 });

  const session = hook.session("s");
  const run = { agent: "a", input: "Go.", runId: "event-1" };
  await Promise.all([session.start(run), session.start(run)]);
  for await (const { run } of session.watch()) {
    if (run?.status === "completed") break;
    if (run?.status !== "waiting") continue;
    await expect(hook.approve(run.waitingOn[0])).rejects.toMatchObject({ status: 403 });
    await worker.client.approve(run.waitingOn[0]);
  }
  expect(model.requests).toHaveLength(2);
  expect((await worker.client.session("s", { owner: "server:hook" }).runs()).runs).toHaveLength(1);
});

test("a signal stops its wait, and a wrong identity is named", async () => {
  const { client, gate } = await open();
  const stop = new AbortController();
  const call = client(env, HOOK).call("s.slow", {}, { signal: stop.signal });
  await gate.reached();
  stop.abort(new Error("Enough."));
  await expect(call).rejects.toThrow("Enough.");
  for (const identity of [
    undefined,
    { id: "x" },
    { id: "", grants: [] },
    { id: "x", grants: ["a"] },
  ]) {
    expect(() => client(env, identity)).toThrow("client(env, identity) needs { id, grants }");
  }
});

test("it makes up no address for a callback", async () => {
  const without = await open();
  await expect(without.client(env, HOOK).call("s.render", {})).rejects.toThrow("publicUrl");
  const { client, urls } = await open({ publicUrl: "https://shop.test" });
  await client(env, HOOK).tryCall("s.render", {});
  expect(urls).toEqual([expect.stringContaining("https://shop.test/agents/api/v1/calls/")]);
});
