import {
  type McpServer,
  ProtocolError,
  ProtocolErrorCode,
  type ServerContext,
} from "@modelcontextprotocol/server";
import { ApiError, statusOf } from "../../api/errors.ts";
import type { JsonObject } from "../../api/types.ts";
import type { Scope } from "../../catalog/context.ts";
import type { View } from "../../executor/access.ts";
import type { Reader, Served } from "../../executor/served.ts";
import { forwardable } from "../../upstream/mcp/meta.ts";
import { withSealedState } from "./request-state.ts";

/** Serves prompts, resources and completion, and advertises each only if there are any. */
export function servePromptsAndResources(
  { server }: McpServer,
  served: Served,
  scopeOf: (ctx: ServerContext) => Scope,
): void {
  const listFor = (ctx: ServerContext): View => served.view(scopeOf(ctx).caller);

  function reading<T>(
    ctx: ServerContext,
    read: (reader: Reader) => Promise<T>,
    about?: object,
  ): Promise<T> {
    const meta = forwardable((ctx.mcpReq._meta ?? {}) as JsonObject);
    const reader = { ...scopeOf(ctx), connection: ctx.mcpReq, meta, mcp: ctx };
    return read(reader).catch((error) => {
      throw error instanceof ApiError ? asProtocolError(error, about) : error;
    });
  }

  const fixed = { listChanged: false };
  server.registerCapabilities({ prompts: fixed, resources: fixed, completions: {} });

  server.setRequestHandler("prompts/list", (_request, ctx) => ({
    prompts: listFor(ctx).prompts.map(({ alias, ...prompt }) => ({ ...prompt, name: alias })),
  }));
  server.setRequestHandler("prompts/get", ({ params }, ctx) =>
    withSealedState(scopeOf(ctx), params, ctx, (verified) =>
      reading(verified, (reader) => served.getPrompt(reader, params.name, params.arguments)),
    ),
  );

  server.setRequestHandler("resources/list", (_request, ctx) => ({
    resources: listFor(ctx).resources,
  }));
  server.setRequestHandler("resources/templates/list", (_request, ctx) => ({
    resourceTemplates: listFor(ctx).resourceTemplates,
  }));
  server.setRequestHandler("resources/read", ({ params: { uri } }, ctx) =>
    reading(ctx, (reader) => served.readResource(reader, uri), { uri }),
  );
  // Updates are neither advertised nor sent, but some 2025 clients subscribe all the same.
  server.setRequestHandler("resources/subscribe", () => ({}));
  server.setRequestHandler("resources/unsubscribe", () => ({}));

  server.setRequestHandler("completion/complete", ({ params: { ref, argument, context } }, ctx) =>
    reading(ctx, (reader) => {
      const of = ref.type === "ref/prompt" ? { name: ref.name } : { uri: ref.uri };
      return served.complete(reader, of, argument, context?.arguments);
    }),
  );

  // Some clients ask for every list, and give up on the server after an error, so the handlers stay.
  const advertised = server.getCapabilities();
  if (!served.hasPrompts) delete advertised.prompts;
  if (!served.hasResources) delete advertised.resources;
  if (!served.hasPrompts && !served.hasResources) delete advertised.completions;
}

/** Clients take an error whose data has a `uri` to mean that the resource does not exist. */
export function asProtocolError(error: ApiError, missing?: object): ProtocolError {
  const { code, message } = error;
  return new ProtocolError(
    statusOf(error) < 500 ? ProtocolErrorCode.InvalidParams : ProtocolErrorCode.InternalError,
    `${code}: ${message}`,
    code === "not_found" ? missing : undefined,
  );
}
