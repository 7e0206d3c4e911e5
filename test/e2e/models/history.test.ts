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

/** A turn that waits for approval, beside a result with an image. */
const CLOSING = { calls: [{ name: "shop_close" }, { name: "shop_picture" }] };
const move = fc.record({
  kind: fc.constantFrom("steer", "steer", "steer", "queue", "approve", "reject", "cancel"),
  // How many more messages are steered in while the model is being asked.
  meanwhile: fc.constantFrom(0, 0, 1, 2),
  replies: fc.array(
    fc.oneof(
      {
        weight: 3,
        arbitrary: fc.constant(CLOSING),
      },
      { weight: 4, arbitrary: reply },
      { weight: 2, arbitrary: fc.constantFrom({ status: 403 }, { overflow: true }) },
    ),
    { maxLength: 2 },
  ),
});

test("however a session is steered, its history is valid, grows only at its end, and has each message once", async () => {
  const seen = new Set();

  async function play(agent, moves) {
    models.reset();
    const chat = session();
    const accepted = { steer: [], queue: [] };
    let [replies, meanwhile, count] = [[], 0, 0];

    async function send(ifBusy) {
      const input = `<${++count}>`;
      accepted[ifBusy].push(input);
      await chat.run(agent, [], { input, ifBusy, mode: "background" });
    }
    models.script = async (request) => {
      if (!request.body.tools) return { text: "Notes." };
      for (; meanwhile > 0; meanwhile--) await send("steer");
      request.reply = replies.shift() ?? { text: "Done." };
      return request.reply;
    };
    async function atRest() {
      let active;
      const isAtRest = async () => {
        const { runs = [] } = (await worker.api(`${chat.path}/runs`)).body;
        active = runs.findLast(({ status }) => /queued|running|waiting/.test(status));
        return !active || active.status === "waiting";
      };
      await expect.poll(isAtRest, { interval: 5 }).toBe(true);
      return active;
    }
    async function act(kind) {
      const active = await atRest();
      if (active?.error) seen.add("a failure while calls wait");
      if (!active || kind in accepted) await send(kind === "queue" ? kind : "steer");
      else if (kind === "cancel") await worker.api(`${chat.path}/runs/${active.runId}/cancel`, {});
      else await worker.api(`calls/${active.waitingOn[0]}/${kind}`, {});
      return atRest();
    }

    let active;
    for (const next of [{ kind: "steer", meanwhile: 0, replies: [CLOSING] }, ...moves]) {
      [replies, meanwhile] = [[...next.replies], next.meanwhile];
      active = await act(next.kind);
    }
    [replies, meanwhile] = [[], 0];
    while (active) active = await act("approve");
    await act("steer");
    expect(models.refusals).toEqual([]);

    const messages = await chat.messages();
    const said = messages.flatMap(({ content }) => /^<\d+>$/.exec(content)?.[0] ?? []);
    for (const inputs of Object.values(accepted)) {
      expect(said.filter((input) => inputs.includes(input))).toEqual(inputs);
    }
    for (const { waiting, automatic, callId } of messages) {
      if (waiting || (automatic && callId)) seen.add(waiting ? "a stand-in" : "a late outcome");
    }

    let before = [];
    let summarised = 0;
    for (const { body, reply } of models.requests) {
      if (!body.tools) {
        seen.add("a summary");
        [before, summarised] = [[], summarised + 1];
        continue;
      }
      // OpenRouter is sent a turn's reasoning only within its run.
      const history = (body.messages ?? body.input).map(({ reasoning_details, ...rest }) => rest);
      expect(history.slice(0, before.length)).toEqual(before);
      // A user's message that got no answer may be joined by the next.
      const isAnswered = (reply.text?.trim() || reply.calls?.length) && !reply.fault && !reply.stop;
      before = isAnswered ? history : history.slice(0, -1);
    }
    const last = JSON.stringify(models.requests.at(-1).body).match(/<\d+>/g);
    expect(last).toEqual(summarised ? said.slice(-last.length) : said);
  }

  const plan = fc.array(move, { minLength: 4, maxLength: 6 });
  for (const [index, agent] of PROVIDERS.filter((name) => agents.includes(name)).entries()) {
    const property = fc.asyncProperty(plan, (moves) => play(agent, moves));
    await fc.assert(property, {
      seed: 20270102 + index,
      numRuns: Number(process.env.FUZZ_RUNS ?? 1),
      endOnFailure: true,
    });
  }
  expect([...seen].sort()).toEqual([
    "a failure while calls wait",
    "a late outcome",
    "a stand-in",
    "a summary",
  ]);
});
