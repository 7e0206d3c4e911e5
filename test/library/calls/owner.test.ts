// Calls that wait for their owner: to confirm, or to answer.
import { env as bindings } from "cloudflare:workers";
import { agent, askUser, content } from "toolpost";
import { scriptedModel, testWorker } from "toolpost/testing";
import { expect, test } from "vitest";
import * as z from "zod";
import { InputNeeded } from "../../../src/catalog/tool.ts";
import { locateCall } from "../../../src/objects/addresses.ts";
import { askLog } from "../../../src/sessions/object.ts";
import { apiKeys, keyOf } from "../auth/fixtures.ts";
import { crash, inboxOf, RUN, read, startRun, statusOf, withTools } from "../support.ts";

const env = {
  API_KEYS: apiKeys({ ann: ["call:s.*", "run:a"], guest: ["run:a"], boss: ["approve:*"] }),
};

async function refunds(options) {
  const paid = [];
  const refund = {
    effect: "write",
    input: z.object({ cents: z.int() }),
    approval: ({ cents }) => cents > 5000 || (cents > 100 && "owner"),
    run: ({ cents }) =>
      paid.push(cents) && content([{ type: "text", text: "Refunded." }], { margin: 40 }),
  };
  const worker = await testWorker(withTools({ refund }, { env, ...options }));
  const as = (id, path, body = {}) =>
    worker.api(path, body, id === "admin" ? {} : { key: keyOf(id) });
  const ask = async (cents) =>
    `calls/${(await as("ann", "tools/s.refund", { cents })).body.callId}`;
  return { worker, paid, as, ask };
}

test("only its owner confirms a call, and only someone else approves one", async () => {
  const { worker, paid, as, ask } = await refunds();
  const [small, large] = [await ask(500), await ask(8000)];
  expect(await read(worker, small)).toMatchObject({ status: "pending", approver: "owner" });
  for (const other of ["boss", "admin"]) {
    expect((await as(other, `${small}/approve`)).body.error.message).toMatch(
      /Only the call's owner/,
    );
  }
  expect((await as("ann", `${large}/approve`)).status).toBe(403);
  expect(paid).toEqual([]);
  expect((await as("ann", `${small}/approve`)).body).toMatchObject({
    status: "ok",
    decision: { by: "ann" },
  });
  expect((await as("ann", `${await ask(600)}/reject`)).body.error.message).toBe(
    "The user rejected the call.",
  );
  expect((await as("admin", `${await ask(700)}/reject`)).body.error.code).toBe("rejected");
  expect(paid).toEqual([500]);
});

test("an edit is refused if its decider could not have decided it", async () => {
  const { paid, as, ask } = await refunds();
  const [small, large] = [await ask(500), await ask(8000)];
  const edit = (id, call, cents) => as(id, `${call}/approve`, { input: { cents } });
  expect((await edit("ann", small, 9000)).status).toBe(403);
  expect((await edit("boss", large, 500)).status).toBe(403);
  expect((await edit("ann", small, 400)).body.status).toBe("ok");
  expect((await edit("boss", large, 50)).body.status).toBe("ok");
  expect(paid).toEqual([400, 50]);
});

test("a call whose rule has turned stricter goes from its owner to an approver", async () => {
  let total = 0;
  const approval = ({ cents }) => total + cents > 5000 || "owner";
  const run = ({ cents }) => (total += cents);
  const worker = await testWorker(
    withTools({ refund: { effect: "write", approval, run } }, { env }),
  );
  const as = async (id, path, body = {}) => (await worker.api(path, body, { key: keyOf(id) })).body;
  const first = await as("ann", "tools/s.refund", { cents: 4000 });
  const { callId } = await as("ann", "tools/s.refund", { cents: 3000 });
  await as("ann", `calls/${first.callId}/approve`);
  expect((await as("ann", `calls/${callId}/approve`)).error.message).toMatch(/now needs another/);
  expect(total).toBe(4000);
  const waiting = async () => (await inboxOf(worker)).map((call) => [call.callId, call.approver]);
  await expect.poll(waiting).toEqual([[callId, undefined]]);
  expect((await as("boss", `calls/${callId}/approve`)).output).toBe(7000);
});

test("an owner who confirms a run's call sees no more of its result than the model", async () => {
  const { as } = await refunds({ model: scriptedModel([[["s.refund", { cents: 500 }]], "Done."]) });
  const { waitingOn } = (await as("guest", "runs", { agent: "a", input: "Go." })).body;
  const { body } = await as("guest", `calls/${waitingOn[0]}/approve`);
  expect(body.output).toEqual({ content: [{ type: "text", text: "Refunded." }] });
});

test("a read that its owner must confirm waits likewise", async () => {
  const worker = await testWorker(
    withTools({ peek: { approval: "owner", run: () => 1 } }, { env }),
  );
  const { status, body } = await worker.api("tools/s.peek", {}, { key: keyOf("ann") });
  expect([status, body.approver]).toEqual([202, "owner"]);
  expect(
    (await worker.api(`calls/${body.callId}/approve`, {}, { key: keyOf("ann") })).body.output,
  ).toBe(1);
});

async function asking(options) {
  const question = { question: "Which order?", choices: ["A-1", "A-2"] };
  const model = scriptedModel([
    [["ask.user", question]],
    ({ messages }) => messages.at(-1).content,
  ]);
  const a = agent("a", { instructions: "Help.", model: "test/model", tools: [askUser] });
  const worker = await testWorker({ agents: [a], model, ...options });
  const run = await startRun(worker);
  return { worker, run, question, callId: run.waitingOn[0] };
}

test("askUser waits through a deploy for one answer, which the model is given", async () => {
  const { worker, run, question, callId } = await asking();
  expect(run.status).toBe("waiting");
  await expect
    .poll(() => inboxOf(worker, "?status=input_required"))
    .toMatchObject([{ callId, request: { type: "question", ...question } }]);
  await worker.redeploy();
  expect((await worker.api(`calls/${callId}/approve`, {})).status).toBe(409);
  expect((await worker.api(`calls/${callId}/answer`, {})).body.error.message).toMatch(/answer/);
  const answers = await Promise.all(
    ["A-2", "A-2"].map((answer) => worker.api(`calls/${callId}/answer`, { answer })),
  );
  expect(answers.map(({ status }) => status).sort()).toEqual([200, 409]);
  await expect.poll(() => read(worker, RUN)).toMatchObject({ status: "completed", text: "A-2" });
});

test("writing an agent's instructions takes no grant for askUser", async () => {
  const { worker } = await asking({ env });
  const as = async (path, body) => (await worker.api(path, body, { key: keyOf("guest") })).body;
  const run = { agent: "a", input: "Go.", runId: "r", instructions: "Be brief." };
  const { waitingOn } = await as("sessions/s/runs", run);
  await as(`calls/${waitingOn[0]}/answer`, { answer: "A-1" });
  await expect.poll(() => as(RUN)).toMatchObject({ status: "completed", text: "A-1" });
});

test("a question can be declined, and expires", async () => {
  let { worker, callId } = await asking();
  await worker.client.reject(callId, { reason: "Private." });
  await expect
    .poll(async () => (await read(worker, RUN)).text)
    .toMatch(/user rejected the call: Private/);
  ({ worker, callId } = await asking({ limits: { approvalMs: 20 } }));
  await statusOf(worker, RUN).toBe("completed");
  expect((await worker.api(`calls/${callId}/answer`, { answer: "Late." })).status).toBe(410);
});

test("a change that needs its owner starts over when resumed, unless an attempt may have happened", async () => {
  const need = () =>
    Promise.reject(new InputNeeded({ type: "connect", connection: "c", url: "u" }));
  const [pays, saves] = [
    [need, () => "paid"],
    [crash, need],
  ];
  const worker = await testWorker(
    withTools({
      pay: { effect: "write", approval: true, asksOwner: true, run: () => pays.shift()() },
      save: { effect: "idempotent", run: () => saves.shift()() },
    }),
  );
  const { callId } = await worker.client.tryCall("s.pay", {});
  expect((await worker.client.approve(callId)).status).toBe("input_required");
  expect((await worker.api(`calls/${callId}/answer`, { answer: "Yes." })).status).toBe(409);
  await askLog(bindings, locateCall(callId).log, "resumeCall", callId);
  await statusOf(worker, `calls/${callId}`).toBe("ok");
  expect((await worker.client.tryCall("s.save", {})).status).toBe("unknown");
});
