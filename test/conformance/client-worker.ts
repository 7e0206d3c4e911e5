// The Worker as an MCP client: a remote service for each auth scenario, as `toolpost add --oauth`
// writes it. A scenario's server is known only once it runs, so its variables are set by request.
import { env } from "cloudflare:workers";
import { connection, createWorker, remote } from "toolpost";
import { LOCK_VERSION } from "../../src/upstream/lock.ts";
import { lockTool } from "../../src/upstream/mcp/lock.ts";

/** What a user adds to the file, where a scenario says that the client is known beforehand. */
const CLIENTS = {
  pre_registration: {
    clientId: "{{pre_registration_client_id}}",
    clientSecret: "{{pre_registration_client_secret}}",
    issuer: "{{pre_registration_issuer}}",
  },
  // The Worker's own document is at its own address, and this scenario accepts only this one.
  basic_cimd: { clientId: "https://conformance-test.local/client-metadata.json" },
};

const services = env.SERVICES.map((name) => {
  const lock = {
    lockVersion: LOCK_VERSION,
    url: `{{${name}_url}}`,
    server: { name: "conformance-mock-server", version: "1.0.0" },
    tools: { "test-tool": lockTool({ name: "test-tool", inputSchema: { type: "object" } }) },
    prompts: {},
  };
  const account = connection(name, { type: "mcp", url: lock.url, ...CLIENTS[name] });
  return remote(name, { lock, connection: account });
});

const worker = createWorker({ services });

/** Locally, the Worker and its objects share an isolate, and so this. */
const variables = { ...env };

export class Session extends worker.Session {
  constructor(ctx) {
    super(ctx, variables);
  }
}

export const { Directory } = worker;

export default {
  async fetch(request, _env, ctx) {
    if (!request.url.endsWith("/variables")) return worker.fetch(request, variables, ctx);
    Object.assign(variables, Object.fromEntries(await request.json()));
    return new Response();
  },
};
