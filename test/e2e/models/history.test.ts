import * as fc from "fast-check";
import { expect, test } from "vitest";
import { PROVIDERS } from "../../support/models/names.ts";
import { startModelSuite } from "../../support/models/suite.ts";

const { models, worker, session } = await startModelSuite();

const call = fc.record({
  name: fc.constantFrom("shop_get", "shop_fail", "shop_blank", "shop_picture", "no.such tool"),
  json: fc.constantFrom('{"orderId":"A"}', "", '{"orderId":"A', "[]"),
  id: fc.constantFrom(undefined, undefined, "call_0", "call00001", "a|b"),
});
const answer = {
  text: fc.constantFrom("", " ", "Some words for the user."),
  thinking: fc.constantFrom("", "A thought."),
  calls: fc.array(call, { maxLength: 3 }),
};
const fault = { fault: fc.constantFrom("cut", "error", "end"), at: fc.constantFrom(0, 0.5, 0.8) };
const reply = fc.oneof(
  { weight: 6, arbitrary: fc.record(answer) },
  fc.record({ ...answer, ...fault }),
  fc.record({ ...answer, stop: fc.constantFrom("length", "refusal") }),
  fc.constantFrom({ status: 500 }, { status: 403 }),
  fc.constant({ status: 400, body: { error: { code: "tool_use_failed", message: "Bad call." } } }),
  fc.constant({ overflow: true }),
);
const image = { type: "image", mimeType: "image/png", data: "cGhvdG8=" };
// Workers AI is left out: whether a model there takes images is learnt from a refusal.
const agents = [...PROVIDERS, "anthropic", "anthropic-tuned", "other-claude", "fallback"].filter(
  (name) => name !== "workers-ai",
);
const plannedRun = fc.record({
  agent: fc.constantFrom(...agents),
  replies: fc.array(reply, { maxLength: 4 }),
  // What the model does next, unless the run has ended by then. Each of these ends in a cancel.
  stall: fc.constantFrom(
    undefined,
    undefined,
    { text: "An answer that never ends.", fault: "hang" },
    { calls: [{ name: "shop_blank" }, { name: "shop_wait" }] },
    { calls: [{ name: "shop_close" }, { name: "shop_blank" }] },
  ),
  request: fc.record({
    input: fc.constantFrom("Hello", [image], [{ type: "text", text: "" }, image]),
    instructions: fc.constantFrom(undefined, undefined, "Be brief."),
    maxTurns: fc.constantFrom(undefined, undefined, 1),
  }),
});

test("whatever happens in a session, every provider is sent a valid history", async () => {
  const outcomes = new Set();
  let summaries = 0;

  async function play(chat, { agent, replies, stall, request }) {
    let isStalled = false;
    models.script = ({ body }) => {
      if (!body.tools || !stall) return { text: "Done." };
      isStalled = true;
      return stall;
    };
    const mode = stall ? "background" : "wait";
    const { runId } = await chat.run(agent, replies, { ...request, mode });
    const path = `${chat.path}/runs/${runId}`;
    const status = async () => (await worker.api(path)).body.status;
    const canCancel = async () => (await status()) !== "running" || isStalled;
    await expect.poll(canCancel, { timeout: 30_000, interval: 5 }).toBe(true);
    await worker.api(`${path}/cancel`, {});
    outcomes.add(await status());
  }

  const plan = fc.array(plannedRun, { minLength: 4, maxLength: 7 });
  const property = fc.asyncProperty(plan, fc.constantFrom(...agents), async (runs, lastAgent) => {
    models.reset();
    const chat = session();
    for (const run of runs) await play(chat, run);
    models.script = () => ({ text: "Done." });
    const last = await chat.run(lastAgent);
    expect(models.refusals).toEqual([]);
    expect(last.status).toBe("completed");
    summaries += models.requests.filter(({ body }) => !body.tools).length;
  });
  await fc.assert(property, { seed: 20270102, numRuns: 30, endOnFailure: true });

  expect([...outcomes].sort()).toEqual(["cancelled", "completed", "failed"]);
  expect(summaries).toBeGreaterThan(0);
});
