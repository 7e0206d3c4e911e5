// `mcp: { search: true }`. Reads are called through one tool and changes through another, since a
// host decides by the tool whether to ask its user.

import type { CallToolResult, Tool } from "@modelcontextprotocol/server";
import { ApiError } from "../../api/errors.ts";
import { SEARCH_TOOLS } from "../../api/names.ts";
import type { Effect, JsonSchema } from "../../api/types.ts";
import type { Caller } from "../../auth/grants.ts";
import { type CatalogTool, hintsOf } from "../../catalog/compile-tool.ts";
import type { Executor } from "../../executor/executor.ts";
import type { Served } from "../../executor/served.ts";
import { resultOf } from "../../search/results.ts";
import {
  CALL_INPUT,
  describeSearch,
  readCall,
  readSearch,
  SEARCH_INPUT,
} from "../../search/stand-ins.ts";
import { refusalOf } from "./result.ts";

const CALL_READ = "callReadTool";
const CALL_CHANGE = "callChangeTool";

export function searchListings(tools: CatalogTool[]): Tool[] {
  const found = `Call a tool that ${SEARCH_TOOLS} has found`;
  const listed = [listing(SEARCH_TOOLS, "read", describeSearch(tools), SEARCH_INPUT)];
  if (tools.some(({ effect }) => effect === "read")) {
    listed.push(listing(CALL_READ, "read", `${found}, whose effect is "read".`, CALL_INPUT));
  }
  if (tools.some(({ effect }) => effect !== "read")) {
    const description = `${found}, whose effect is "write" or "idempotent". It changes something.`;
    listed.push(listing(CALL_CHANGE, "write", description, CALL_INPUT));
  }
  return listed;
}

function listing(name: string, effect: Effect, description: string, input: JsonSchema): Tool {
  const annotations = { destructiveHint: effect !== "read", ...hintsOf(effect) };
  return { name, description, inputSchema: input as Tool["inputSchema"], annotations };
}

export interface Asked {
  name: string;
  arguments?: Record<string, unknown>;
}

/** The call of a tool that a request stands for, or else how to answer it. Nothing is done yet. */
export function meantBy<Params extends Asked>(
  { executor, served }: { executor: Executor; served: Served },
  caller: Caller,
  params: Params,
): Params | { answer(): Promise<CallToolResult> } {
  if (!executor.mcp.search) return params;
  const refuse = (error: ApiError) => ({ answer: async () => refusalOf(error) });
  const invalid = (message: string) => refuse(new ApiError("invalid_input", message));

  if (params.name === SEARCH_TOOLS) {
    const asked = readSearch(params.arguments);
    if ("problem" in asked) return invalid(asked.problem);
    return {
      async answer() {
        const result = resultOf(await served.searchTools(caller, asked));
        return { content: [{ type: "text", text: JSON.stringify(result) }] };
      },
    };
  }
  if (params.name !== CALL_READ && params.name !== CALL_CHANGE) return params;
  const asked = readCall(params.arguments);
  if ("problem" in asked) return invalid(asked.problem);
  const tool = served.findTool(caller, asked.name);
  if (!tool) return refuse(served.whyNoTool(caller, asked.name));
  if (params.name === CALL_READ && tool.effect !== "read") {
    return invalid(`${tool.alias} makes a change, and was not called. Use ${CALL_CHANGE}.`);
  }
  return { ...params, name: tool.alias, arguments: asked.input };
}
