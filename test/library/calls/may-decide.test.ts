import { scriptedModel, testWorker } from "toolpost/testing";
import { expect, test } from "vitest";
import * as z from "zod";
import { crash, gateOfTest, withTools } from "../support.ts";

const input = z.object({ cents: z.int().default(5000) });
const withinLimit = (call, { attributes }) =>
  call.input.cents <= attributes?.limit && call.ownerAttributes.team === attributes.team;

async function open(mayDecide = withinLimit, model = undefined) {
  const paid = [];
  const pay = { input, effect: "write", approval: true, run: ({ cents }) => paid.push(cents) };
  const tools = {
    pay,
    confirm: { ...pay, approval: "owner" },
    lose: { input, effect: "write", run: crash },
    look: { run: () => "a secret result" },
  };
  const worker = await testWorker(withTools(tools, { hooks: { mayDecide }, model }));
  const as = async (id, grants, attributes) => (await worker.as({ id, grants, attributes })).client;
  return {
    paid,
    admin: worker.client,
    ann: await as("ann", ["call:*", "run:*"], { team: "a", limit: 10 }),
    lead: await as("lead", ["approve:*"], { team: "a", limit: 100 }),
    stranger: await as("stranger", ["approve:*"], { team: "b", limit: 9000 }),
  };
}

const refused = (request, status = 403) => expect(request).rejects.toMatchObject({ status });
const waitingOn = (session, input) =>
  session.run({ agent: "a", input }).catch(({ run }) => run.waitingOn);
const inbox = async (client) => (await client.inbox()).calls.map(({ callId }) => callId).sort();

test("mayDecide narrows each decision, an edit and the inbox", async () => {
  const { paid, admin, ann, lead, stranger } = await open();
  const { callId: small } = await ann.tryCall("s.pay", { cents: 100 });
  const { callId: large } = await ann.tryCall("s.pay", {});
  const { callId: lost } = await ann.tryCall("s.lose", { cents: 101 });
  const all = [small, large, lost].sort();
  await expect.poll(() => inbox(admin)).toEqual(all);
  expect([await inbox(ann), await inbox(lead), await inbox(stranger)]).toEqual([all, [small], []]);

  await refused(lead.approve(large));
  await refused(lead.approve(large, { input: { cents: 1 } }));
  await refused(lead.reject(large));
  await refused(lead.resolve(lost, { status: "ok" }));
  await refused(lead.approve(small, { input: { cents: 101 } }));
  await refused(stranger.approve(small));
  await refused(admin.approve(small));
  expect(await inbox(admin)).toEqual(all);
  await lead.approve(small, { input: { cents: 99 } });
  expect(paid).toEqual([99]);
});

test("an owner confirms only what mayDecide allows, and can always decline", async () => {
  const { paid, ann } = await open();
  const { callId: small } = await ann.tryCall("s.confirm", { cents: 10 });
  const { callId: large } = await ann.tryCall("s.confirm", { cents: 11 });
  await refused(ann.approve(small, { input: { cents: 12 } }));
  await refused(ann.approve(large));
  expect((await ann.reject(large)).error.code).toBe("rejected");
  await ann.approve(small);
  expect(paid).toEqual([10]);
});

test.for([
  [crash, 500],
  [() => "yes", 403],
])("a hook that gives no `true` lets nobody decide (%#)", async ([hook, status]) => {
  const { admin, ann, lead } = await open(hook);
  const { callId } = await ann.tryCall("s.pay", {});
  await refused(lead.approve(callId), status);
  await expect.poll(() => inbox(admin)).toEqual([callId]);
  expect(await inbox(lead)).toEqual([]);
});

test.for(["approve", "reject"])("%s loses to a decision made while its hook ran", async (slow) => {
  const gate = gateOfTest();
  const { paid, admin, ann, lead } = await open(async (_call, { id }) => {
    if (id !== "admin") await gate.pass();
    return true;
  });
  const { callId } = await ann.tryCall("s.pay", {});
  const late = refused(lead[slow](callId), 409);
  await gate.reached();
  await admin.approve(callId);
  gate.open();
  await late;
  expect([paid, (await admin.readCall(callId)).decisions.length]).toEqual([[5000], 1]);
});

test("each decision keeps its comment, which the model is not shown", async () => {
  const calls = [
    ["s.pay", { cents: 1 }],
    ["s.pay", { cents: 2 }],
    ["s.lose", { cents: 3 }],
  ];
  const model = scriptedModel([calls, "Done."]);
  const { ann, lead } = await open(withinLimit, model);
  const [first, second, third] = await waitingOn(ann.session(), "Go");
  const comment = "Ticket 7";
  await lead.approve(first, { comment });
  await lead.reject(second, { comment });
  await lead.resolve(third, { status: "ok", comment });
  for (const callId of [first, second, third]) {
    expect((await ann.readCall(callId)).decision).toMatchObject({ by: "key:lead", comment });
  }
  await expect.poll(() => model.requests.length).toBe(2);
  expect(JSON.stringify(model.requests[1].messages)).not.toContain(comment);
});

test("an approver reads what was said in a call's run, and only while it waits", async () => {
  const paying = { text: "I will refund it.", calls: [{ name: "s_pay", input: { cents: 1 } }] };
  const looking = [["s.look", { secret: "input" }]];
  const turns = ["An earlier answer.", looking, paying, "Done."];
  const model = scriptedModel(() => turns.shift());
  const { ann, lead, stranger } = await open(withinLimit, model);
  const session = ann.session();
  await session.run({ agent: "a", input: "An earlier question" });
  const [callId] = await waitingOn(session, "It broke");

  const first = await lead.callMessages(callId, { limit: 1 });
  const rest = await lead.callMessages(callId, { cursor: first.nextCursor });
  const messages = [...first.messages, ...rest.messages];
  expect(messages).toMatchObject([
    { role: "user", content: "It broke" },
    { role: "assistant", content: "I will refund it." },
  ]);
  expect(JSON.stringify(messages)).not.toMatch(/secret|toolCalls/);
  await refused(stranger.callMessages(callId));
  await lead.approve(callId);
  await refused(lead.callMessages(callId), 409);

  const { callId: owners } = await ann.tryCall("s.confirm", { cents: 1 });
  await refused(lead.callMessages(owners));
  expect(await ann.callMessages(owners)).toEqual({ messages: [] });
});
