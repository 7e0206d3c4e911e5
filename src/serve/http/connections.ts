import { ConnectionTokens } from "../../api/requests.ts";
import { readBody } from "../body.ts";
import type { RouteTable } from "../route.ts";

export const connectionRoutes: RouteTable = ({ connections, limits }) => [
  {
    method: "GET",
    path: "/connections",
    operationId: "listConnections",
    summary: "The connections that the caller's tools need, and which of them it has made",
    answer: "ConnectionList",
    handle: async (_c, scope) => ({ connections: await connections.list(scope) }),
  },
  {
    method: "PUT",
    path: "/connections/:name",
    operationId: "connect",
    summary: "Store the caller's token for a connection. The calls that waited for it go on",
    body: ConnectionTokens,
    answer: undefined,
    otherwise: "no content",
    async handle(c, scope) {
      const tokens = await readBody(c, limits, ConnectionTokens);
      await connections.put(scope, c.req.param("name") as string, tokens);
      return new Response(null, { status: 204 });
    },
  },
  {
    method: "DELETE",
    path: "/connections/:name",
    operationId: "disconnect",
    summary: "Forget the caller's token for a connection, and revoke it where that is possible",
    answer: undefined,
    otherwise: "no content",
    async handle(c, scope) {
      await connections.remove(scope, c.req.param("name") as string);
      return new Response(null, { status: 204 });
    },
  },
];
