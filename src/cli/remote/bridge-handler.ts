import {
  createMcpHandler,
  METHOD_NOT_FOUND,
  type Progress,
  ProtocolError,
  Server,
  type Tool,
} from "@modelcontextprotocol/server";
import * as z from "zod";
import { messageOf } from "../../api/errors.ts";
import { LAUNCH } from "../../upstream/mcp/lock.ts";
import type { Child, Running } from "./child.ts";

/** The caller decides how long a call may take. This is the longest that a timer can be. */
const NO_TIMEOUT = 2 ** 31 - 1;
const RELAYED = /^(tools\/(list|call)|prompts\/(list|get)|resources\/(list|read|templates\/list))$/;

/** Serves one child to HTTP clients of both eras. */
export function handlerFor(child: Child): (request: Request) => Promise<Response> {
  return async (request) => {
    // 412 tells a Worker that its call did not run, and that it should look at the server afresh.
    let running: Running;
    try {
      running = await child.running();
    } catch (error) {
      return new Response(messageOf(error), { status: 412 });
    }
    if ((request.headers.get(LAUNCH) ?? running.digest) !== running.digest) {
      return new Response("The server's command line or files have changed.", { status: 412 });
    }
    return createMcpHandler(() => relayTo(running)).fetch(request);
  };
}

function relayTo({ client, digest }: Running): Server {
  const { tools, prompts, resources } = client.getServerCapabilities() ?? {};
  const server = new Server(client.getServerVersion() ?? { name: "", version: "" }, {
    instructions: client.getInstructions(),
    capabilities: {
      ...(tools && { tools: {} }),
      ...(prompts && { prompts: {} }),
      ...(resources && { resources: {} }),
      experimental: { [LAUNCH]: { digest } },
    },
  });
  server.fallbackRequestHandler = async ({ method, params }, { mcpReq }) => {
    if (!RELAYED.test(method)) throw new ProtocolError(METHOD_NOT_FOUND, "Method not found");
    const progressToken = params?._meta?.progressToken;
    const report = (update: Progress): Promise<void> =>
      mcpReq
        .notify({ method: "notifications/progress", params: { ...update, progressToken } })
        .catch(() => {});
    const result = await client.request({ method, params }, z.looseObject({}), {
      signal: mcpReq.signal,
      timeout: NO_TIMEOUT,
      onprogress: progressToken === undefined ? undefined : report,
    });
    if (method !== "tools/list" || !Array.isArray(result.tools)) return result;
    // Tasks are not relayed, so a tool that runs only as one could never be called.
    const isCallable = (tool: Tool): boolean => tool?.execution?.taskSupport !== "required";
    return { ...result, tools: result.tools.filter(isCallable) };
  };
  return server;
}
