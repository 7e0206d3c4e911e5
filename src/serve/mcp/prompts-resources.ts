// Prompts and resources in MCP's terms, for the direct route and the SDK's server alike.

import type { ServerCapabilities } from "@modelcontextprotocol/server";
import { type ApiError, statusOf } from "../../api/errors.ts";
import type { View } from "../../executor/access.ts";
import type { Served } from "../../executor/served.ts";
import { INTERNAL_ERROR, INVALID_PARAMS } from "../json-rpc.ts";

export const LISTS = {
  "prompts/list": ({ prompts }: View) => ({
    prompts: prompts.map(({ alias, ...prompt }) => ({ ...prompt, name: alias })),
  }),
  "resources/list": ({ resources }: View) => ({ resources }),
  "resources/templates/list": ({ resourceTemplates }: View) => ({ resourceTemplates }),
};

/** Nothing changes without a deploy. */
export const UNCHANGING = { listChanged: false };

/** What the server advertises: prompts, resources and completion only if there are any. */
export function capabilitiesOf({ hasPrompts, hasResources }: Served): ServerCapabilities {
  return {
    tools: UNCHANGING,
    logging: {},
    prompts: hasPrompts ? UNCHANGING : undefined,
    resources: hasResources ? UNCHANGING : undefined,
    completions: hasPrompts || hasResources ? {} : undefined,
  };
}

/** Clients take an error whose data has a `uri` to mean that the resource does not exist. */
export function rpcErrorOf(
  error: ApiError,
  missing?: object,
): [code: number, message: string, data?: object] {
  return [
    statusOf(error) < 500 ? INVALID_PARAMS : INTERNAL_ERROR,
    `${error.code}: ${error.message}`,
    error.code === "not_found" ? missing : undefined,
  ];
}
