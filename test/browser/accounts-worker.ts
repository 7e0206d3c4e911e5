// People sign in at one issuer, and connect their accounts for a service behind another.
import { agent, connection, createWorker, service, TokenRefused, tool } from "toolpost";
import * as z from "zod";

const notes = service("notes", {
  connection: connection("notes", {
    type: "oauth",
    issuer: "{{NOTES_ISSUER}}",
    clientId: "worker",
    clientSecret: "{{NOTES_SECRET}}",
    scopes: ["openid", "offline_access"],
  }),
  tools: {
    add: tool({
      description: "Add a note.",
      input: z.object({ text: z.string() }),
      effect: "write",
      async run({ text }, { env, token }) {
        const headers = { authorization: `Bearer ${token}` };
        const response = await fetch(env.NOTES_URL, { method: "POST", headers, body: text });
        if (response.status === 401) throw new TokenRefused();
        return response.json();
      },
    }),
  },
});

const writer = agent("writer", { instructions: "Help.", model: "offline/demo", tools: [notes] });

const worker = createWorker({
  services: [notes],
  agents: [writer],
  auth: {
    jwt: (env) => ({
      issuer: env.COMPANY_ISSUER,
      audience: "https://tools.example.com",
      tenant: ({ org }) => org,
      grants: ({ role }) => (role === "staff" ? ["call:notes.*", "run:writer"] : []),
      signIn: { clientId: "worker", clientSecret: env.COMPANY_SECRET },
    }),
  },
});

export class Session extends worker.Session {
  /** What SQL cannot read of an object's storage, for the test that searches it. */
  values() {
    return JSON.stringify([...this.ctx.storage.kv.list()]);
  }
}

export const { Directory } = worker;
export default { fetch: worker.fetch };
