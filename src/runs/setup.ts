// What an agent's functions say of one run: its instructions, and which tools it has. Each is asked
// once and stored, so that the start of the prompt is the same in every turn.

import type { Caller } from "../auth/grants.ts";
import { baseContext, runUserCode } from "../calls/user-code.ts";
import type { CatalogAgent, ToolContract } from "../catalog/agent.ts";
import type { RunContext } from "../catalog/context.ts";
import { ToolError } from "../catalog/tool.ts";
import type { RunJob } from "./job.ts";
import type { Ending, RunState, StoredRunEvent } from "./state.ts";

interface Question {
  option: string;
  /** What it gives, and the code of a run that fails for want of that. */
  what: string;
  code: string;
  ask(agent: CatalogAgent, run: RunContext, state: RunState): Promise<StoredRunEvent>;
}

const INSTRUCTIONS: Question = {
  option: "instructions",
  what: "instructions",
  code: "instructions_failed",
  async ask({ definition: { instructions: source } }, run) {
    const instructions = typeof source === "string" ? source : await source(run);
    if (typeof instructions !== "string") throw new ToolError("They are not text.");
    return { type: "run.instructed", instructions };
  },
};

const TOOL_FILTER: Question = {
  option: "toolFilter",
  what: "tools",
  code: "tool_filter_failed",
  async ask({ definition: { toolFilter }, tools, inView }, run, { search }) {
    // A run that searches asks about each of the others when it is found.
    const all = [...tools.values()].filter(({ name }) => !search || inView.has(name));
    const verdicts = await Promise.all(all.map(async ({ info }) => toolFilter?.(info, run)));
    return {
      type: "run.filtered",
      tools: all.filter((_, n) => verdicts[n]).map(({ name }) => name),
    };
  },
};

export function needsSetup(run: RunState, { definition }: CatalogAgent): boolean {
  return (
    run.instructions === undefined || (definition.toolFilter !== undefined && !run.allowedTools)
  );
}

/** Asks one of the functions, and stores its answer. Returns how the run ends if it gave none. */
export async function setUp(
  job: RunJob,
  agent: CatalogAgent,
  owner: Caller,
): Promise<Ending | undefined> {
  const { option, what, code, ask } =
    job.state.instructions === undefined ? INSTRUCTIONS : TOOL_FILTER;
  job.slice.spend();
  const answer = await runUserCode(contextOf(job, owner), (run) => ask(agent, run, job.state), {
    subject: `The ${option} function`,
    timeoutMs: job.runtime.limits.toolTimeoutMs,
    cancel: job,
  });
  if ("value" in answer) {
    if (!job.signal.aborted) job.append(answer.value);
    return undefined;
  }
  const cause = "refusal" in answer ? answer.refusal : answer.noAnswer;
  const hasOwnCode = "refusal" in answer && cause.code !== "tool_error";
  const message = `The agent's ${what} could not be had. ${cause.message}`;
  return { status: "failed", error: hasOwnCode ? { ...cause, message } : { code, message } };
}

/** Providers cache what they make of a list by its identity. */
const allowedLists = new WeakMap<Set<string>, ToolContract[]>();

export function allowedOf(contracts: ToolContract[], allowed: Set<string>): ToolContract[] {
  return allowedLists.getOrInsertComputed(allowed, () =>
    contracts.filter(({ tool }) => allowed.has(tool)),
  );
}

/** The run as an agent's functions see it, but for the `signal`. */
export function contextOf({ env, state }: RunJob, caller: Caller): Omit<RunContext, "signal"> {
  const { sessionId = "", runId = "", trace, context, meta } = state.origin;
  return { ...baseContext({ env, caller, trace }, meta), sessionId, runId, context };
}
