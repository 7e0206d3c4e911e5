import { SdkHttpError } from "@modelcontextprotocol/client";
import { aliasOf, TOOL_NAME, TOOL_NAME_RULE } from "../../api/names.ts";
import { withoutSlips } from "../../schema/slips.ts";
import { type Endpoint, quotesSecret } from "../../upstream/endpoint.ts";
import { LOCK_VERSION, matches } from "../../upstream/lock.ts";
import { connect, list } from "../../upstream/mcp/connection.ts";
import { endSession } from "../../upstream/mcp/exchange.ts";
import { explain } from "../../upstream/mcp/failures.ts";
import {
  type Listed,
  type Lock,
  type LockedTool,
  lockPrompt,
  lockTool,
  type ServerIdentity,
} from "../../upstream/mcp/lock.ts";
import { checkParamHeaders } from "../../upstream/mcp/param-headers.ts";
import { checkContract } from "../locks/contract.ts";
import { localClashes, takenAliases } from "../locks/neighbours.ts";
import { localEndpoint, type Source } from "../locks/source.ts";
import { tokenFor } from "./sign-in.ts";

const TIMEOUT_MS = 60_000;

export interface Discovery {
  lock: Lock;
  /** What was left out and why, and what may stop the Worker. */
  warnings: string[];
}

/** Builds the lock that a server would have now. */
export async function discover(
  name: string,
  source: Source & Pick<Lock, "oauth">,
): Promise<Discovery> {
  const token = source.oauth ? await tokenFor(name, source) : undefined;
  const endpoint = await localEndpoint(name, source, token);
  const { server, tools, prompts } = await survey(name, endpoint);
  const warnings: string[] = [];

  function usable<Contract>(
    kind: string,
    entries: Listed[],
    taken: Set<string>,
    contractOf: (entry: Listed) => Contract,
  ): Record<string, Contract> {
    const kept = entries.toSorted(byName).flatMap((entry) => {
      try {
        if (!TOOL_NAME.test(entry.name) || entry.name === "__proto__") {
          throw new Error(TOOL_NAME_RULE);
        }
        const alias = aliasOf(`${name}.${entry.name}`);
        if (taken.has(alias)) throw new Error(`another ${kind} is already called ${alias}`);
        const contract = contractOf(entry);
        if (quotesSecret(contract, endpoint)) throw new Error("it quotes a secret");
        taken.add(alias);
        return [[entry.name, contract]];
      } catch (error) {
        const reason = explain(error, endpoint);
        warnings.push(`Left out the ${kind} ${JSON.stringify(entry.name)}: ${reason}.`);
        return [];
      }
    });
    return Object.fromEntries(kept);
  }

  const { only = ["*"] } = source;
  const wanted = tools.filter((tool) => only.some((pattern) => matches(pattern, tool.name)));
  for (const pattern of source.only ?? []) {
    if (!tools.some((tool) => matches(pattern, tool.name))) {
      warnings.push(`No tool matches ${JSON.stringify(pattern)}.`);
    }
  }
  const lock = {
    lockVersion: LOCK_VERSION,
    ...source,
    server,
    tools: usable("tool", wanted, await takenAliases(name, "tools"), (tool) =>
      checkedTool(name, tool),
    ),
    prompts: usable("prompt", prompts, await takenAliases(name, "prompts"), lockPrompt),
  };
  warnings.push(...(await localClashes(name, Object.keys(lock.tools))));
  return { lock, warnings };
}

async function survey(
  name: string,
  endpoint: Endpoint,
): Promise<{ server: ServerIdentity; tools: Listed[]; prompts: Listed[] }> {
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  try {
    const connection = await connect(endpoint, signal);
    const tools = await list(connection, "tools", signal);
    const prompts = await list(connection, "prompts", signal);
    await endSession(endpoint, connection);
    return { server: connection.server, tools, prompts };
  } catch (error) {
    const reason = signal.aborted ? "it did not answer in a minute" : explain(error, endpoint);
    throw new Error(`${name} cannot be reached: ${reason}${hintFor(error)}`);
  }
}

function hintFor(error: unknown): string {
  const status = error instanceof SdkHttpError ? error.status : 0;
  if (status === 401)
    return "\nGive it a credential with --bearer or --header, or sign in with --oauth.";
  if (status === 404 || status === 405) {
    return "\nThe URL must be a Streamable HTTP endpoint, which often ends in /mcp.";
  }
  return "";
}

function checkedTool(name: string, tool: Listed): LockedTool {
  if (Object(tool.execution).taskSupport === "required") throw new Error("it runs only as a task");
  const locked = lockTool(tool);
  checkContract(name, locked);
  checkParamHeaders(withoutSlips(locked.inputSchema));
  return locked;
}

function byName(a: Listed, b: Listed): number {
  return a.name < b.name ? -1 : Number(a.name > b.name);
}
