// The agent loop. It keeps nothing of its own: each pass reads the run's state and takes one step,
// so it picks up after an approval, a deploy or a crash exactly as it goes on after a turn.

import { advanceCalls } from "../calls/advance.ts";
import { OWNER_GONE } from "../calls/ledger.ts";
import { isRunning } from "../calls/record.ts";
import type { CatalogAgent } from "../catalog/catalog-agent.ts";
import { ModelError } from "../models/provider.ts";
import { within } from "../util/time.ts";
import { endingEvents, failure } from "./ending.ts";
import type { Ending, Turn } from "./events.ts";
import { fetchInstructions } from "./instructions.ts";
import type { Runner } from "./runner.ts";
import type { RunState } from "./state.ts";
import { takeTurn } from "./turn.ts";

/** How often in a run the model is told that its output or its call was malformed. */
const MAX_CORRECTIONS = 2;

/** Returns when the run has ended, waits, or has spent its slice. */
export async function advanceRun(runner: Runner): Promise<void> {
  const { state } = runner;
  const { run, open } = state;
  while (true) {
    await advanceCalls(runner);
    if (run.ending || !runner.slice.hasRoom()) return;
    if (open.values().some(isRunning)) continue;
    if (open.size > 0) return run.parked ? undefined : runner.append({ type: "run.waiting" });

    const ending = await step(runner).catch((error: unknown) => endingAfter(runner, error));
    if (ending) runner.append(...endingEvents(state, ending));
  }
}

async function step(runner: Runner): Promise<Ending | undefined> {
  const { agent } = runner;
  const { run } = runner.state;
  const owner = await runner.vouch();
  if (owner === "later" || run.ending) return undefined;
  if (!owner) return { status: "failed", error: OWNER_GONE };
  if (!agent) return failure("binding_changed", `The agent "${run.agent}" has been removed.`);

  const last = run.steps.at(-1);
  if (last?.type === "turn" && last.calls.length === 0) return judgeAnswer(runner, agent, last);
  if (run.instructions === undefined) return fetchInstructions(runner, agent, owner);
  const spent = exhausted(run, agent);
  if (!spent) await takeTurn(runner, agent);
  return spent;
}

function exhausted(
  { steps, maxTurns, usage }: RunState,
  { definition }: CatalogAgent,
): Ending | undefined {
  if (steps.filter((step) => step.type === "turn").length >= maxTurns) {
    return failure("max_turns", `The run reached its limit of ${maxTurns} turns.`);
  }
  const { tokenBudget = Infinity } = definition;
  if (usage.inputTokens + usage.outputTokens < tokenBudget) return undefined;
  return failure("token_budget", `The run has used its budget of ${tokenBudget} tokens.`);
}

async function judgeAnswer(
  runner: Runner,
  { output }: CatalogAgent,
  { text, stopped }: Turn,
): Promise<Ending | undefined> {
  if (stopped === "length") {
    return failure("max_output_tokens", "The answer was cut at the model's output limit.");
  }
  if (stopped === "refusal") return failure("model_refused", "The model refused to answer.");
  if (!output) return { status: "completed" };

  let problems: string;
  try {
    const checked = await within(
      runner.limits.toolTimeoutMs,
      output.check(JSON.parse(text.trim().replace(/^```\w*|```$/g, ""))),
    );
    if (checked.problems === undefined) {
      return { status: "completed", output: JSON.parse(JSON.stringify(checked.value ?? null)) };
    }
    problems = checked.problems;
  } catch {
    problems = "it is not JSON";
  }
  return correct(
    runner,
    "invalid_output",
    `The answer does not fit the output schema: ${problems}`,
  );
}

function endingAfter(runner: Runner, error: unknown): Ending | undefined {
  if (runner.signal.aborted) return undefined;
  if (!(error instanceof ModelError)) throw error;
  if (error.kind === "bad_call") return correct(runner, "model_error", error.message);
  return failure(error.kind === "overflow" ? "context_overflow" : "model_error", error.message);
}

/** Tells the model what was wrong, or fails the run if it has been told often enough. */
function correct(runner: Runner, code: string, problem: string): Ending | undefined {
  const { steps, draft, ending } = runner.state.run;
  if (ending || steps.filter((step) => step.type === "feedback").length >= MAX_CORRECTIONS) {
    return failure(code, problem);
  }
  if (draft) runner.append({ type: "text.reset" });
  runner.append({ type: "feedback", text: `${problem}\nCorrect this and try again.` });
  return undefined;
}
