import { Buffer } from "node:buffer";
import type { Tool } from "@modelcontextprotocol/server";
import { type Era, LIST_CACHING, SERVER_META } from "./protocol.ts";

const ROOM_FOR_ID = 256;

/**
 * Answers `tools/list` from bytes that are encoded once. Only the request's ID differs, so it is
 * written into their end. A `Response` takes its own copy at once, so answers cannot mix.
 */
export function listAnswerer(tools: Tool[], era: Era): (id: unknown) => Response {
  const modern = { resultType: "complete", ...LIST_CACHING, _meta: SERVER_META };
  const result = JSON.stringify({ tools, ...(era === "modern" && modern) });
  const start = `{"jsonrpc":"2.0","result":${result},"id":`;
  const length = Buffer.byteLength(start);
  const bytes = Buffer.from(start + " ".repeat(ROOM_FOR_ID));
  return (id) => {
    const end = `${JSON.stringify(id)}}`;
    const fits = end.length * 3 <= ROOM_FOR_ID;
    const body = fits
      ? bytes.subarray(0, length + bytes.write(end, length))
      : Buffer.concat([bytes.subarray(0, length), Buffer.from(end)]);
    return new Response(body, { headers: { "content-type": "application/json" } });
  };
}
