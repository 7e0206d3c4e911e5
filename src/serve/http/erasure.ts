import { checkEncoded } from "../parameters.ts";
import { json } from "../responses.ts";
import type { RouteTable } from "../route.ts";

export const erasureRoutes: RouteTable = ({ erase }) => [
  {
    method: "DELETE",
    path: "/calls/:callId",
    operationId: "deleteCall",
    summary: "Erase a direct call that has ended",
    answer: undefined,
    otherwise: "no content",
    async handle(c, scope) {
      await erase.call(scope, c.req.param("callId") as string);
      return new Response(null, { status: 204 });
    },
  },
  {
    method: "DELETE",
    path: "/owners/:ownerId",
    takesSlashes: true,
    operationId: "eraseOwner",
    summary: "Erase all that is stored of a caller, and say what had to be left",
    answer: "Erasure",
    async handle(c, scope) {
      checkEncoded("The owner", new URL(c.req.url).pathname.replace(/^.*?\/owners\//, ""));
      const erasure = await erase.owner(scope, c.req.param("ownerId") as string);
      return json(erasure, erasure.status === "erasing" ? 202 : 200);
    },
  },
];
