// A run whose model is shown two tools in place of many. A search is answered as its turn is stored,
// and a call of what it found is stored as a call of that tool, so the loop knows of neither.

import { CALL_TOOL, SEARCH_TOOLS } from "../api/names.ts";
import type { Effect, JsonSchema } from "../api/types.ts";
import type { Caller } from "../auth/grants.ts";
import type { Outcome } from "../calls/outcome.ts";
import { runUserCode } from "../calls/user-code.ts";
import type { CatalogAgent, ToolContract } from "../catalog/agent.ts";
import type { CatalogTool } from "../catalog/compile-tool.ts";
import type { ModelLimits, RequestedCall } from "../models/provider.ts";
import { findTools, toolNamed } from "../search/find.ts";
import { hasChangedSince, resultOf } from "../search/results.ts";
import {
  CALL_INPUT,
  describeSearch,
  readCall,
  readSearch,
  SEARCH_INPUT,
} from "../search/stand-ins.ts";
import type { Awaitable } from "../util/time.ts";
import { tokensOfTools } from "./history/prompt.ts";
import type { RunJob } from "./job.ts";
import { contextOf } from "./setup.ts";

/** A call as it is to be stored. */
export interface PlannedCall extends RequestedCall {
  /** Absent if the run has no tool of that name. */
  target?: Pick<ToolContract, "tool" | "digest">;
  /** Set if it is answered already. */
  outcome?: Outcome;
  /** The model made it through `callTool`. */
  wrapped?: true;
}

/** The tools that a model is shown, and what its calls of them mean. */
export interface Offer {
  tools: ToolContract[];
  plan(call: RequestedCall): Promise<PlannedCall>;
}

/** By a run's own contracts. Providers cache what they make of a list by its identity. */
const shortLists = new WeakMap<ToolContract[], ToolContract[]>();

export function offerOf(
  job: RunJob,
  agent: CatalogAgent,
  owner: Caller,
  limits: ModelLimits,
): Offer {
  const contracts = job.contracts();
  const tokens = tokensOfTools(contracts);
  const isCrowded = agent.definition.search === undefined && tokens > limits.contextTokens / 4;
  if (job.state.search || isCrowded) {
    const tools = shortLists.getOrInsertComputed(contracts, () => shortListOf(job, agent));
    const searcher = { job, agent, owner, limits };
    if (job.state.search || tokensOfTools(tools) < tokens) {
      return { tools, plan: (call) => planWithSearch(searcher, call) };
    }
  }
  return {
    tools: contracts,
    plan: async (call) => ({ ...call, target: contractOf(job, call.name) }),
  };
}

function shortListOf(job: RunJob, { tools, inView, definition }: CatalogAgent): ToolContract[] {
  const { search } = job.state;
  // Which services a filter lets through is not known until it has been asked about their tools.
  const isKnown = ({ name }: CatalogTool): boolean =>
    (search && !definition.toolFilter) || !!contractOf(job, name);
  const standIn = (name: string, effect: Effect, description: string, parameters: JsonSchema) => ({
    name,
    tool: name,
    effect,
    description,
    parameters,
    digest: "",
  });
  return [
    standIn(SEARCH_TOOLS, "read", describeSearch(tools.values().filter(isKnown)), SEARCH_INPUT),
    standIn(CALL_TOOL, "write", `Call a tool that ${SEARCH_TOOLS} has found.`, CALL_INPUT),
    ...job.contracts().filter(({ tool }) => search || inView.has(tool)),
  ];
}

function contractOf(job: RunJob, name: string): ToolContract | undefined {
  return job.contracts().find((contract) => contract.name === name || contract.tool === name);
}

interface Searcher {
  job: RunJob;
  agent: CatalogAgent;
  owner: Caller;
  limits: ModelLimits;
}

type MayUse = (tool: CatalogTool) => Awaitable<boolean>;

/** It may ask the agent's `toolFilter`, so it runs as the user's code does. */
async function planWithSearch(searcher: Searcher, given: RequestedCall): Promise<PlannedCall> {
  const { job, agent, owner } = searcher;
  const call = unwrapped(given);
  const { toolFilter = () => true } = agent.definition;
  const answer = await runUserCode(
    contextOf(job, owner),
    (run) => {
      const mayUse: MayUse = ({ name, info }) =>
        job.state.search && !agent.inView.has(name)
          ? toolFilter(info, run)
          : !!contractOf(job, name);
      return (given.name === SEARCH_TOOLS ? search : callFound)(searcher, call, mayUse);
    },
    {
      subject: "The toolFilter function",
      timeoutMs: job.runtime.limits.toolTimeoutMs,
      cancel: job,
    },
  );
  if ("value" in answer) return answer.value;
  const { message } = "refusal" in answer ? answer.refusal : answer.noAnswer;
  return { ...call, outcome: failed("tool_filter_failed", `No tool could be had. ${message}`) };
}

function unwrapped(call: RequestedCall): PlannedCall {
  if (call.name !== CALL_TOOL) return call;
  const asked = readCall(call.input);
  if (!("problem" in asked)) return { ...call, ...asked, wrapped: true };
  const target = { tool: CALL_TOOL, digest: "" };
  return { ...call, target, problem: call.problem ?? asked.problem };
}

async function search(
  { job, agent, limits }: Searcher,
  call: PlannedCall,
  mayUse: MayUse,
): Promise<PlannedCall> {
  const target = { tool: SEARCH_TOOLS, digest: "" };
  const asked = readSearch(call.input);
  if ("problem" in asked) return { ...call, target, problem: call.problem ?? asked.problem };
  const found = await findTools(agent.tools, asked, mayUse);
  // A token is several characters, so this leaves most of a small context free.
  const maxChars = Math.min(limits.contextTokens, job.runtime.limits.resultChars) / 2;
  return { ...call, target, outcome: { status: "ok", output: resultOf(found, maxChars) } };
}

/** A tool that the run has no contract for is bound to the definition that the model last read. */
async function callFound(
  { job, agent }: Searcher,
  call: PlannedCall,
  mayUse: MayUse,
): Promise<PlannedCall> {
  if (call.target) return call;
  const contract = contractOf(job, call.name);
  if (contract) return { ...call, name: contract.name, target: contract };
  const tool = toolNamed(agent.tools, call.name);
  if (!tool || !(await mayUse(tool))) {
    const message = `There is no tool named "${call.name}". Find one with ${SEARCH_TOOLS}.`;
    return { ...call, outcome: failed("unknown_tool", message) };
  }
  const bound = { ...call, name: tool.alias, target: { tool: tool.name, digest: tool.digest() } };
  if (!hasChangedSince(searchResults(job), tool)) return bound;
  const message = `${tool.alias} has changed since you found it, and was not called. Search its name, and read it again.`;
  return { ...bound, outcome: failed("binding_changed", message) };
}

export function failed(code: string, message: string): Outcome {
  return { status: "error", error: { code, message } };
}

function searchResults(job: RunJob): string[] {
  return job
    .window()
    .entries.flatMap(({ message }) =>
      message.role === "tool" && message.name === SEARCH_TOOLS ? String(message.content) : [],
    );
}
