import { createClient, paginate, ToolpostError } from "toolpost/client";
import { describe, expect, test, vi } from "vitest";
import { ADMIN_KEY } from "../../support/worker.ts";
import { GUEST_KEY, useBank } from "../fixtures/client-backend.ts";

const bank = useBank();
const connect = (options) => createClient({ url: bank.worker.url, key: ADMIN_KEY, ...options });
const failure = (promise) =>
  promise.then(
    () => expect.unreachable(),
    (error) => error,
  );

/** A `fetch` whose first request reaches the Worker, and whose answer `lose` then replaces. */
const losing = (lose) =>
  vi.fn(fetch).mockImplementationOnce(async (url, init) => {
    await (await fetch(url, init)).text();
    return lose();
  });
const hangUp = () => Promise.reject(new TypeError("fetch failed"));

describe("connecting", () => {
  test.each(["", "/", "/agents/api/v1", "/agents/api/v1/"])("a URL ending in %j", async (end) => {
    const client = connect({ url: bank.worker.url + end, key: `${GUEST_KEY}\r\n` });
    expect(await client.me()).toEqual({ id: "guest", grants: ["run:teller"] });
  });

  test("lists tools and agents", async () => {
    expect((await connect().tools()).tools["bank.pay"].effect).toBe("write");
    expect((await connect().agents()).agents.map(({ name }) => name)).toEqual(["teller", "scorer"]);
  });

  test("a bad URL or key is named, and the key is never shown", async () => {
    expect(() => connect({ url: "localhost:8787" })).toThrow(/https:\/\//);
    expect(() => connect({ key: "secret\nkey" })).toThrow(/^The key has a character[^\n]*$/);
    await expect(connect({ key: "wrong" }).me()).rejects.toMatchObject({ status: 401 });
    const echo = (_url, { headers }) => Promise.reject(new Error(headers.get("authorization")));
    const error = await failure(connect({ fetch: echo, retries: 0 }).me());
    expect(error.message).toContain("Bearer [key]");
    expect(JSON.stringify([error, error.stack, error.cause])).not.toContain(ADMIN_KEY);
  });

  test.each([
    ["a page", () => new Response("<html>", { headers: { "content-type": "text/html" } })],
    ["a redirect", () => Response.redirect(`${bank.worker.url}/login`, 302)],
  ])("%s is no answer", async (_what, answer) => {
    const error = await failure(connect({ fetch: async () => answer() }).call("bank.logo", {}));
    expect(error.code).toBe("bad_response");
  });

  test("an ID cannot lead to another route", async () => {
    const spy = vi.fn(fetch);
    const client = connect({ fetch: spy });
    await expect(client.session("..").delete()).rejects.toThrow('".." cannot be an ID');
    await expect(client.readCall("a/b?c#d")).rejects.toMatchObject({ code: "not_found" });
    expect(spy.mock.calls.map(([url]) => url.split("v1")[1])).toEqual(["/calls/a%2Fb%3Fc%23d"]);
  });
});

describe("direct calls", () => {
  test("only an ok call resolves", async () => {
    const client = connect();
    expect((await client.call("bank.balance", { account: "a" })).output.cents).toBe(100);
    for (const [name, input, code, status] of [
      ["bank.balance", { account: "missing" }, "no_account", "error"],
      ["bank.balance", {}, "invalid_input", "error"],
      ["bank.pay", { cents: 2000 }, "pending", "pending"],
      ["bank.pay", { cents: 1, lose: true }, "unknown", "unknown"],
    ]) {
      const error = await failure(client.call(name, input));
      expect(error).toBeInstanceOf(ToolpostError);
      expect(error).toMatchObject({ code, call: { status } });
    }
    expect(bank.payments).toEqual([1]);
  });

  test("a change whose output is invalid is not reported as failed", async () => {
    const call = await connect().call("bank.pay", { cents: 0 });
    expect(call).toMatchObject({ status: "ok", outputError: { code: "invalid_output" } });
  });

  test.each([
    ["a lost answer", hangUp],
    ["a gateway's 502", () => new Response("Bad gateway", { status: 502 })],
    ["a 429", () => new Response("", { status: 429, headers: { "retry-after": "1" } })],
  ])("after %s the call is retried, and pays once", async (_what, lose) => {
    const flaky = losing(lose);
    const call = await connect({ fetch: flaky }).call("bank.pay", { cents: 5 });
    expect(call.output).toEqual({ paid: 5 });
    expect(flaky).toHaveBeenCalledTimes(2);
    expect(bank.payments).toEqual([5]);
  });

  test("a retry that finds the call still running waits for it", async () => {
    bank.slow = true;
    const flaky = vi.fn((url, init) => {
      setTimeout(bank.gate.resolve, 500);
      return fetch(url, init);
    });
    flaky.mockImplementationOnce(async (url, init) => {
      fetch(url, init);
      await expect.poll(() => bank.payments, { timeout: 30_000 }).toEqual([6]);
      return hangUp();
    });
    expect((await connect({ fetch: flaky }).call("bank.pay", { cents: 6 })).output.paid).toBe(6);
    expect(bank.payments).toEqual([6]);
  });

  test("once retries are spent, the error says how to go on safely", async () => {
    const client = connect({ fetch: losing(hangUp), retries: 0 });
    const error = await failure(client.call("bank.pay", { cents: 7 }));
    expect(error.code).toBe("network");
    await client.call("bank.pay", { cents: 7 }, error.retryWith);
    expect(bank.payments).toEqual([7]);
  });

  test("a long Retry-After, and an abort, end the wait at once", async () => {
    const busy = (wait) => async () =>
      new Response("", { status: 429, headers: { "retry-after": wait } });
    expect((await failure(connect({ fetch: busy("3600") }).me())).status).toBe(429);
    const signal = AbortSignal.timeout(50);
    const error = await failure(connect({ fetch: busy("59") }).sessions({ signal }));
    expect(error.name).toBe("TimeoutError");
  });

  test("a decision is sent again if the Worker was busy", async () => {
    const { callId } = await connect().tryCall("bank.pay", { cents: 3000 });
    const error = { code: "busy", message: "Nothing was done." };
    const crowded = vi.fn(fetch).mockResolvedValueOnce(Response.json({ error }, { status: 503 }));
    await connect({ fetch: crowded }).approve(callId);
    expect(bank.payments).toEqual([3000]);
  });

  test("approves, rejects and resolves what the inbox shows", async () => {
    const client = connect();
    const inputs = [{ cents: 3000 }, { cents: 4000 }, { cents: 2, lose: true }];
    const [a, b, c] = await Promise.all(inputs.map((input) => client.tryCall("bank.pay", input)));
    const inbox = async (status) => {
      const calls = paginate("calls", (page) => client.inbox({ ...page, status, limit: 1 }));
      return (await Array.fromAsync(calls)).map(({ callId }) => callId);
    };
    const poll = { timeout: 30_000 };
    const both = expect.arrayContaining([a.callId, b.callId]);
    await expect.poll(() => inbox("pending"), poll).toEqual(both);
    await expect.poll(() => inbox("unknown"), poll).toContain(c.callId);

    expect((await client.approve(a.callId, { input: { cents: 1500 } })).output.paid).toBe(1500);
    expect((await client.reject(b.callId, { reason: "No." })).error.code).toBe("rejected");
    await client.resolve(c.callId, { status: "ok", output: { paid: 2 } });
    expect((await client.readCall(c.callId)).status).toBe("ok");
    expect(bank.payments).toEqual([2, 1500]);
  });
});

describe("tools for a loop that runs elsewhere", () => {
  const find = async (name, options) =>
    (await connect(options).toolset()).find((tool) => tool.name === name);

  test("results and mistakes both become text for the model", async () => {
    const { execute, parameters } = await find("bank_balance");
    expect(parameters.required).toEqual(["account"]);
    expect(await execute('{"account":"a"}')).toBe('{"account":"a","cents":100}');
    expect(await execute({ account: "missing" })).toContain("No such account.");
    expect(await execute('{"account":')).toContain("invalid_json");
  });

  test("a model that repeats an unknown change does not make it twice", async () => {
    const first = await (await find("bank_pay")).execute({ cents: 8, lose: true });
    expect(first).toContain("Do not repeat it");
    expect(await (await find("bank_pay")).execute({ cents: 8, lose: true })).toBe(first);
    expect(bank.payments).toEqual([8]);
  });

  test("a change whose answer is lost once is made once, and gives its result", async () => {
    const lossy = losing(hangUp);
    const send = (url, init) => (init.method === "POST" ? lossy : fetch)(url, init);
    const { execute } = await find("bank_pay", { fetch: send });
    expect(JSON.parse(await execute({ cents: 9 }))).not.toHaveProperty("error");
    expect(lossy).toHaveBeenCalledTimes(2);
    expect(bank.payments).toEqual([9]);
  });

  test("a change whose answer is always lost is not called a failure", async () => {
    const send = (url, init) => (init.method === "POST" ? losing(hangUp) : fetch)(url, init);
    const { execute } = await find("bank_pay", { fetch: send });
    expect(JSON.parse(await execute({ cents: 7 })).error.code).toBe("unknown");
    expect(bank.payments).toEqual([7]);
  });
});

describe("a call that may have arrived keeps its key in the error", () => {
  const limited = () =>
    Response.json({ error: { code: "rate_limited", message: "Slow down." } }, { status: 429 });
  const running = () => Response.json({ callId: "call_1", status: "running" }, { status: 202 });

  test.each([
    ["its retry is refused", hangUp, limited],
    ["the connection is lost while it runs", running, hangUp],
  ])("when %s", async (_when, first, later) => {
    const lossy = losing(first).mockImplementation(async () => later());
    const error = await failure(
      connect({ fetch: lossy, retries: 1 }).call("bank.pay", { cents: 5 }),
    );
    await connect().call("bank.pay", { cents: 5 }, error.retryWith);
    expect(bank.payments).toEqual([5]);
  });
});

test("a toolset describes a tool as the Worker's own agents see it", async () => {
  const logo = (await connect().toolset()).find(({ name }) => name === "bank_logo");
  expect(logo.description).toMatch(/Show the logo.*A currency sign/s);
});
