import {
  type McpServer,
  ProtocolError,
  ProtocolErrorCode,
  type ServerContext,
} from "@modelcontextprotocol/server";
import { ApiError, statusOf } from "../../api/errors.ts";
import type { JsonObject } from "../../api/types.ts";
import type { Scope } from "../../calls/request.ts";
import type { Reader } from "../../material/consult.ts";
import { complete, getPrompt, readResource } from "../../material/read.ts";
import type { Listing, Shelf } from "../../material/shelf.ts";
import { forwardable } from "../../upstream/mcp/meta.ts";
import { withSignedState } from "./request-state.ts";

/** Offers prompts, resources and completion, each only if the shelf has any. */
export function serveMaterial(
  { server }: McpServer,
  shelf: Shelf,
  scopeOf: (ctx: ServerContext) => Scope,
): void {
  const listFor = (ctx: ServerContext): Listing => shelf.list(scopeOf(ctx).caller);

  function reading<T>(
    ctx: ServerContext,
    read: (reader: Reader) => Promise<T>,
    about?: object,
  ): Promise<T> {
    const { signal, _meta = {} } = ctx.mcpReq;
    const reader = { ...scopeOf(ctx), signal, meta: forwardable(_meta as JsonObject), mcp: ctx };
    return Promise.try(read, reader).catch((error) => {
      throw error instanceof ApiError ? asProtocolError(error, about) : error;
    });
  }

  if (shelf.hasPrompts) {
    server.registerCapabilities({ prompts: { listChanged: false } });
    server.setRequestHandler("prompts/list", (_request, ctx) => ({
      prompts: listFor(ctx).prompts.map(({ alias, ...prompt }) => ({ ...prompt, name: alias })),
    }));
    server.setRequestHandler("prompts/get", ({ params }, ctx) =>
      withSignedState(scopeOf(ctx), params, ctx, (verified) =>
        reading(verified, (reader) => getPrompt(shelf, reader, params.name, params.arguments)),
      ),
    );
  }

  if (shelf.hasResources) {
    server.registerCapabilities({ resources: { listChanged: false } });
    server.setRequestHandler("resources/list", (_request, ctx) => ({
      resources: listFor(ctx).resources,
    }));
    server.setRequestHandler("resources/templates/list", (_request, ctx) => ({
      resourceTemplates: listFor(ctx).resourceTemplates,
    }));
    server.setRequestHandler("resources/read", ({ params: { uri } }, ctx) =>
      reading(ctx, (reader) => readResource(shelf, reader, uri), { uri }),
    );
    // Updates are neither advertised nor sent, but some 2025 clients subscribe all the same.
    server.setRequestHandler("resources/subscribe", () => ({}));
    server.setRequestHandler("resources/unsubscribe", () => ({}));
  }

  if (shelf.hasPrompts || shelf.hasResources) {
    server.registerCapabilities({ completions: {} });
    server.setRequestHandler("completion/complete", ({ params: { ref, argument, context } }, ctx) =>
      reading(ctx, (reader) => {
        const material =
          ref.type === "ref/prompt"
            ? shelf.prompt(reader.caller, ref.name)
            : shelf.resource(reader.caller, ref.uri);
        return complete(shelf, reader, material, argument, context?.arguments);
      }),
    );
  }
}

/** Clients take an error whose data has a `uri` to mean that the resource does not exist. */
function asProtocolError({ code, message }: ApiError, missing?: object): ProtocolError {
  return new ProtocolError(
    statusOf(code) < 500 ? ProtocolErrorCode.InvalidParams : ProtocolErrorCode.InternalError,
    `${code}: ${message}`,
    code === "not_found" ? missing : undefined,
  );
}
