// A lending library's MCP server, written on the plain SDK. It knows nothing of Toolpost.
// It prints a line of JSON for each thing that happens.
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { setTimeout } from "node:timers/promises";
import { toNodeHandler } from "@modelcontextprotocol/node";
import { type CallToolResult, createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import * as z from "zod";

const { PORT = "0", LIBRARY_TOKEN, SHELF_MS = "20" } = process.env;
if (!LIBRARY_TOKEN) throw new Error("Set LIBRARY_TOKEN.");

const books = [
  { id: "B-1", title: "Tides of the North Sea", branch: "harbour" },
  { id: "B-2", title: "Reading Tides and Currents", branch: "harbour" },
  { id: "B-3", title: "Tides in Mountain Lakes", branch: "hillside" },
  { id: "B-4", title: "Keeping Bees", branch: "hillside" },
];
const reservations = new Map<unknown, string>();

const log = (event: object): void => console.log(JSON.stringify(event));
const say = (text: string): CallToolResult => ({ content: [{ type: "text", text }] });

function library(): McpServer {
  const server = new McpServer({ name: "library", version: "1.0.0" });

  server.registerPrompt(
    "librarian",
    { description: "How to brief a reader.", argsSchema: z.object({ reader: z.string() }) },
    ({ reader }) => {
      log({ event: "prompt", reader });
      const text = `You are a librarian. Search, then brief ${reader}. Say so if you are refused.`;
      return { messages: [{ role: "user", content: { type: "text", text } }] };
    },
  );

  server.registerTool(
    "search",
    {
      description: "Search the titles of the books at the reader's branch.",
      inputSchema: z.object({ query: z.string() }),
      annotations: { readOnlyHint: true },
    },
    async ({ query }, { mcpReq: { _meta: meta, signal } }) => {
      log({ event: "search", query, meta });
      if (/borrow/i.test(query)) return { ...say("Loan records are private."), isError: true };
      try {
        await setTimeout(Number(SHELF_MS), undefined, { signal });
      } catch (error) {
        log({ event: "cancelled", query });
        throw error;
      }
      const found = books
        .filter(({ branch }) => branch === (meta?.["library.example/branch"] ?? branch))
        .filter(({ title }) => title.toLowerCase().includes(query.toLowerCase()));
      return say(found.map(({ id, title }) => `${title} (${id})`).join("; ") || "No books.");
    },
  );

  server.registerTool(
    "reserve",
    { description: "Reserve a book.", inputSchema: z.object({ bookId: z.string() }) },
    ({ bookId }, { mcpReq }) => {
      const receipt = `Reserved ${bookId} as R-${reservations.size + 1}.`;
      reservations.set(mcpReq._meta?.["library.example/request"] ?? Symbol(), receipt);
      log({ event: "reserve", bookId });
      return say(receipt);
    },
  );

  server.registerTool(
    "receipt",
    {
      description: "Get the receipt of an earlier request to reserve.",
      inputSchema: z.object({ request: z.string() }),
      annotations: { readOnlyHint: true },
    },
    ({ request }) => {
      const receipt = reservations.get(request);
      return receipt ? say(receipt) : { ...say("No such request."), isError: true };
    },
  );
  return server;
}

const serve = toNodeHandler(createMcpHandler(library));
const http = createServer((request, response) => {
  if (request.headers.authorization === `Bearer ${LIBRARY_TOKEN}`) void serve(request, response);
  else response.writeHead(401).end();
});
http.listen(Number(PORT), "127.0.0.1", () => {
  log({ event: "listening", url: `http://127.0.0.1:${(http.address() as AddressInfo).port}/mcp` });
});
