import { hash } from "node:crypto";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { Client as ClientV1 } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport as TransportV1 } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { CfWorkerJsonSchemaValidator } from "@modelcontextprotocol/sdk/validation/cfworker";
import { tool } from "toolpost";
import { onTestFinished } from "vitest";

export const CLIENTS = ["2026-07-28", "2025-11-25", "v1"];
const INFO = { name: "test", version: "1" };

export const read = (run, more = {}) =>
  tool({ description: "Reads.", effect: "read", run, ...more });
export const write = (run, more = {}) => read(run, { effect: "write", ...more });
export const textOf = ({ content }) => content.map(({ text }) => text).join("\n");

export const keyOf = (id) => `the-key-of-${id}-0123456789abcdefghij`;
export const withKeys = (grantsById) => ({
  API_KEYS: JSON.stringify(
    Object.entries(grantsById).map(([id, grants]) => ({
      id,
      grants,
      sha256: hash("sha256", keyOf(id)),
    })),
  ),
});

/** A real client that has listed the tools, after which it checks results against their schemas. */
export async function connect(
  worker,
  kind,
  { path = "/mcp", key = worker.key, headers = {}, ...options } = {},
) {
  const url = new URL(path, worker.url);
  const wire = {
    fetch: worker.fetch,
    requestInit: { headers: { authorization: `Bearer ${key}`, ...headers } },
  };
  const client =
    kind === "v1"
      ? new ClientV1(INFO, { jsonSchemaValidator: new CfWorkerJsonSchemaValidator() })
      : new Client(INFO, {
          versionNegotiation: { mode: kind === "2026-07-28" ? { pin: kind } : "legacy" },
          ...options,
        });
  await client.connect(
    new (kind === "v1" ? TransportV1 : StreamableHTTPClientTransport)(url, wire),
  );
  onTestFinished(() => client.close());
  const { tools } = await client.listTools();
  const call = (name, args = {}, { _meta, ...callOptions } = {}) =>
    client.callTool(
      { name, arguments: args, _meta },
      ...(kind === "v1" ? [undefined] : []),
      callOptions,
    );
  return { client, tools, call };
}

export const ENVELOPE = {
  "io.modelcontextprotocol/protocolVersion": "2026-07-28",
  "io.modelcontextprotocol/clientInfo": INFO,
  "io.modelcontextprotocol/clientCapabilities": { elicitation: {} },
};

/** A well-formed request of a revision, as `{ headers, body }`. */
export function requestOf(revision, method, params = {}) {
  const headers = {
    "mcp-protocol-version": revision,
    accept: "application/json, text/event-stream",
  };
  const body = { jsonrpc: "2.0", id: 1, method, params };
  if (revision !== "2026-07-28") return { headers, body };
  const name = params.name ?? params.uri;
  return {
    headers: { ...headers, "mcp-method": method, ...(name && { "mcp-name": name }) },
    body: { ...body, params: { ...params, _meta: { ...ENVELOPE, ...params._meta } } },
  };
}

/** The status, the notifications and the last message, whether they come as JSON or as a stream. */
export async function answerOf(response) {
  const text = await response.text();
  const isStream = response.headers.get("content-type") === "text/event-stream";
  const lines = isStream ? text.match(/(?<=^data: ).+/gm) : [text || "{}"];
  const notifications = lines.map((line) => JSON.parse(line));
  return { status: response.status, ...notifications.pop(), notifications };
}

export function post(worker, { headers, body }, key = worker.key) {
  return worker.fetch("/mcp", {
    method: "POST",
    headers: { authorization: `Bearer ${key}`, ...headers },
    body: typeof body === "string" ? body : JSON.stringify(body),
  });
}
