import { once } from "node:events";
import { createServer } from "node:http";

/**
 * The world outside the Worker: POST /<name> is one effect under that name, and GET /<prefix> gives
 * the count of each name that starts so. `onEffect` may hold the answer back.
 */
export async function startLedger(onEffect = async (_name) => {}) {
  const counts = new Map();
  const server = createServer(async (request, response) => {
    const name = decodeURIComponent(request.url.slice(1));
    if (request.method === "POST") {
      counts.set(name, (counts.get(name) ?? 0) + 1);
      await onEffect(name);
    }
    const matching = [...counts].filter(([key]) => key.startsWith(name));
    response.end(JSON.stringify(Object.fromEntries(matching)));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    counts,
    close() {
      server.closeAllConnections();
      server.close();
    },
  };
}

export default async function setup(project) {
  const ledger = await startLedger();
  project.provide("ledgerUrl", ledger.url);
  return ledger.close;
}
