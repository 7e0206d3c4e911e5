// The agent loop. It keeps nothing of its own: each pass reads the run's state and takes one step,
// so it picks up after an approval, a deploy or a crash exactly as it goes on after a turn.

import { advanceCalls } from "../calls/advance.ts";
import { OWNER_GONE } from "../calls/job.ts";
import { isRunning } from "../calls/state.ts";
import type { CatalogAgent } from "../catalog/agent.ts";
import { ModelError } from "../models/provider.ts";
import { LossyJsonError, parseExact, stringifyExact } from "../util/json.ts";
import { within } from "../util/time.ts";
import type { RunJob } from "./job.ts";
import { needsSetup, setUp } from "./setup.ts";
import { BudgetSpent } from "./spending.ts";
import { closingEvents, type Ending, type Turn } from "./state.ts";
import { takeTurn } from "./turn.ts";

/** How often for one message the model is told that its output or its call was malformed. */
const MAX_CORRECTIONS = 2;

/** Returns when the run has ended, waits, or has spent its slice. */
export async function advanceRun(job: RunJob): Promise<void> {
  const run = job.state;
  while (true) {
    await advanceCalls(job);
    if (run.ending || run.isQueued || !job.slice.hasRoom()) return;
    if (run.open.values().some(isRunning)) continue;
    if (run.steering.mustWait(run.open)) {
      return run.isWaiting ? undefined : job.append({ type: "run.waiting" });
    }

    const stepping = step(job).catch((error: unknown) => endingAfter(job, error));
    if (run.open.size > 0) await advanceCallsDuring(job, stepping);
    const ending = await stepping;
    if (ending) job.append(...closingEvents(run, ending));
  }
}

/** A call that is approved while the model talks is made at once. */
async function advanceCallsDuring(job: RunJob, work: Promise<unknown>): Promise<void> {
  const ended = Promise.allSettled([work]);
  while (!(await Promise.race([ended, job.changed()]))) await advanceCalls(job);
}

/** Takes one step. Returns how the run ends, if it does. */
async function step(job: RunJob): Promise<Ending | undefined> {
  const run = job.state;
  const agent = job.runtime.catalog.agents.get(run.agent);
  const owner = await job.recheckOwner();
  if (owner === "later" || run.ending) return undefined;
  if (!owner) return { status: "failed", error: OWNER_GONE };
  if (!agent) return failure("binding_changed", `The agent "${run.agent}" has been removed.`);

  const { steering, steps, open } = run;
  const last = steps.at(-1);
  if (last?.type === "turn" && last.calls.length === 0 && !steering.isAnswered) {
    return checkAnswer(job, agent, last);
  }
  // A call that was approved a moment ago has neither a result nor a wait to tell of.
  if (open.values().some(isRunning)) return undefined;
  if (steering.hasNews) return void job.append({ type: "run.briefed" });
  if (needsSetup(run, agent)) return setUp(job, agent, owner);
  if (steering.turns >= steering.maxTurns) {
    return failure("max_turns", `The run reached its limit of ${steering.maxTurns} turns.`);
  }
  await takeTurn(job, agent, owner);
  return undefined;
}

async function checkAnswer(
  job: RunJob,
  { output }: CatalogAgent,
  { text, stopped }: Turn,
): Promise<Ending | undefined> {
  // Whoever hears the answer may start another run at once. If this fails, the outbox still does it.
  await job.runtime.budgets?.charge(job.state, job.env).catch(() => {});
  if (stopped === "length") {
    return failure("max_output_tokens", "The answer was cut at the model's output limit.");
  }
  if (stopped === "refusal") return failure("model_refused", "The model refused to answer.");
  // Only the last answer is the run's output.
  if (!output || job.state.steering.hasMore) return { status: "completed" };

  let problems: string;
  try {
    const checked = await within(
      job.runtime.limits.toolTimeoutMs,
      output.check(parseExact(text.trim().replace(/^```\w*|```$/g, ""))),
    );
    if (checked.problems === undefined) {
      return { status: "completed", output: JSON.parse(stringifyExact(checked.value)) };
    }
    problems = checked.problems;
  } catch (error) {
    problems = error instanceof LossyJsonError ? error.message : "it is not JSON";
  }
  return correct(job, "invalid_output", `The answer does not fit the output schema: ${problems}`);
}

function endingAfter(job: RunJob, error: unknown): Ending | undefined {
  if (job.signal.aborted) return undefined;
  if (error instanceof BudgetSpent) return failure(error.code, error.message);
  if (!(error instanceof ModelError)) throw error;
  if (error.kind === "bad_call") return correct(job, "model_error", error.message);
  return failure(error.kind === "overflow" ? "context_overflow" : "model_error", error.message);
}

/** Tells the model what was wrong, or fails the run if it has been told often enough. */
function correct(job: RunJob, code: string, problem: string): Ending | undefined {
  const { steps, draft, ending } = job.state;
  const sinceNews = steps.slice(steps.findLastIndex(({ type }) => type === "briefing") + 1);
  if (ending || sinceNews.filter(({ type }) => type === "feedback").length >= MAX_CORRECTIONS) {
    return failure(code, problem);
  }
  if (draft) job.append({ type: "text.reset" });
  job.append({ type: "feedback", text: `${problem}\nCorrect this and try again.` });
  return undefined;
}

function failure(code: string, message: string): Ending {
  return { status: "failed", error: { code, message } };
}
