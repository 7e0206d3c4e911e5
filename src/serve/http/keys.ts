import type { Context } from "hono";
import { KeyRequest, Rotation } from "../../api/requests.ts";
import type { NewKey } from "../../api/types.ts";
import type { KeyAddress } from "../../executor/callers/keys.ts";
import { readBody } from "../body.ts";
import { pageOf } from "../parameters.ts";
import type { RouteTable } from "../route.ts";

export const keyRoutes: RouteTable = ({ keys, limits }) => [
  {
    method: "POST",
    path: "/keys",
    operationId: "createKey",
    summary: "Make a key, which is shown only this once",
    body: KeyRequest,
    answer: "NewKey",
    handle: async (c, scope) =>
      secret(await keys.create(scope, await readBody(c, limits, KeyRequest))),
  },
  {
    method: "GET",
    path: "/keys",
    operationId: "listKeys",
    summary: "The keys that were made by API, by tenant and ID",
    parameters: ["tenant", "limit", "cursor"],
    answer: "KeyPage",
    handle: (c, scope) => keys.list(scope, c.req.query("tenant"), pageOf(c)),
  },
  {
    method: "POST",
    path: "/keys/:keyId/rotate",
    operationId: "rotateKey",
    summary: "Give a key a new value",
    parameters: ["tenant"],
    body: Rotation,
    answer: "NewKey",
    handle: async (c, scope) =>
      secret(await keys.rotate(scope, keyOf(c), await readBody(c, limits, Rotation))),
  },
  {
    method: "DELETE",
    path: "/keys/:keyId",
    operationId: "deleteKey",
    summary: "Withdraw a key for good",
    parameters: ["tenant"],
    answer: undefined,
    otherwise: "no content",
    async handle(c, scope) {
      await keys.withdraw(scope, keyOf(c));
      return new Response(null, { status: 204 });
    },
  },
];

function keyOf({ req }: Context): KeyAddress {
  return { id: req.param("keyId") as string, tenant: req.query("tenant") };
}

function secret(key: NewKey): Response {
  return Response.json(key, { headers: { "cache-control": "no-store" } });
}
