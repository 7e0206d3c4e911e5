// A run whose model is shown two tools in place of many. A search is answered as its turn is stored,
// and a call of what it found is stored as a call of that tool, so the loop knows of neither.

import { CALL_TOOL, SEARCH_TOOLS } from "../api/names.ts";
import type { Outcome } from "../calls/outcome.ts";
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
import { tokensOfTools } from "./history/prompt.ts";
import type { RunJob } from "./job.ts";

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

export function offerOf(job: RunJob, agent: CatalogAgent, { contextTokens }: ModelLimits): Offer {
  const contracts = job.contracts();
  const contractOf = (name: string): ToolContract | undefined =>
    contracts.find((contract) => contract.name === name || contract.tool === name);
  const mayUse = (tool: CatalogTool): boolean => !!job.state.search || !!contractOf(tool.name);
  const shortList = (): ToolContract[] =>
    shortLists.getOrInsertComputed(contracts, () => [
      ...standIns([...agent.tools.values()].filter(mayUse)),
      ...contracts.filter(({ tool }) => job.state.search || agent.inView.has(tool)),
    ]);
  const tokens = tokensOfTools(contracts);
  const isCrowded = agent.definition.search === undefined && tokens > contextTokens / 4;
  if (!job.state.search && !(isCrowded && tokensOfTools(shortList()) < tokens)) {
    return { tools: contracts, plan: async (call) => ({ ...call, target: contractOf(call.name) }) };
  }

  async function search(call: RequestedCall): Promise<PlannedCall> {
    const target = { tool: SEARCH_TOOLS, digest: "" };
    const asked = readSearch(call.input);
    if ("problem" in asked) return { ...call, problem: call.problem ?? asked.problem, target };
    const found = await findTools(agent.tools, asked, mayUse);
    // About a sixth of the context.
    const output = resultOf(found, Math.min(contextTokens, job.runtime.limits.resultChars) / 2);
    return { ...call, target, outcome: { status: "ok", output } };
  }

  /** A tool that the run has no contract for is bound to the definition that the model last read. */
  function callFound(call: PlannedCall): PlannedCall {
    const contract = contractOf(call.name);
    if (contract) return { ...call, name: contract.name, target: contract };
    const tool = toolNamed(agent.tools, call.name);
    if (!tool || !mayUse(tool)) {
      const message = `There is no tool named "${call.name}". Find one with ${SEARCH_TOOLS}.`;
      return { ...call, outcome: { status: "error", error: { code: "unknown_tool", message } } };
    }
    const bound = { ...call, name: tool.alias, target: { tool: tool.name, digest: tool.digest() } };
    if (!hasChangedSince(searchResults(job), tool)) return bound;
    const message = `${tool.alias} has changed since you found it, and was not called. Search its name, and read it again.`;
    return { ...bound, outcome: { status: "error", error: { code: "binding_changed", message } } };
  }

  return {
    tools: shortList(),
    async plan(call) {
      if (call.name === SEARCH_TOOLS) return search(call);
      if (call.name !== CALL_TOOL) return callFound(call);
      const asked = readCall(call.input);
      if (!("problem" in asked)) return callFound({ ...call, ...asked, wrapped: true });
      const problem = call.problem ?? asked.problem;
      return { ...call, problem, target: { tool: CALL_TOOL, digest: "" } };
    },
  };
}

function standIns(tools: CatalogTool[]): ToolContract[] {
  const call = `Call a tool that ${SEARCH_TOOLS} has found.`;
  return [
    { name: SEARCH_TOOLS, description: describeSearch(tools), parameters: SEARCH_INPUT },
    { name: CALL_TOOL, description: call, parameters: CALL_INPUT },
  ].map((shown) => {
    const effect = shown.name === CALL_TOOL ? "write" : "read";
    return { ...shown, tool: shown.name, effect, digest: "" };
  });
}

function searchResults(job: RunJob): string[] {
  return job
    .window()
    .entries.flatMap(({ message }) =>
      message.role === "tool" && message.name === SEARCH_TOOLS ? String(message.content) : [],
    );
}
