import { randomBytes, timingSafeEqual } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { basename } from "node:path";
import { toNodeHandler } from "@modelcontextprotocol/node";
import { sha256 } from "../../util/hash.ts";
import { devVarsPath, readVars, setVar } from "../dev-vars.ts";
import { commandLine } from "../invocation.ts";
import { note, print } from "../output.ts";
import { handlerFor } from "./bridge-handler.ts";
import { childOf } from "./child.ts";
import { readLaunches } from "./mcp-json.ts";

const TOKEN = "BRIDGE_TOKEN";
const MIN_TOKEN_LENGTH = 16;

/** Runs until it is signalled, and returns once every child's process group has ended. */
export async function bridge(
  names: string[],
  options: { config: string; port: number; json?: boolean },
): Promise<void> {
  if (process.platform === "win32") throw new Error("The bridge needs process groups: use WSL.");
  const servers = (await readLaunches(options.config, names)).map((launch) => {
    const child = childOf(launch);
    const path = `/mcp/${encodeURIComponent(launch.name)}`;
    return { name: launch.name, path, child, handle: handlerFor(child) };
  });
  const token = await tokenOf();

  async function fetch(request: Request): Promise<Response> {
    if (request.headers.has("origin")) return refusal(403, "The bridge is not for browsers.");
    if (!presents(request, token)) return refusal(401, `Send ${TOKEN} as a bearer token.`);
    const path = new URL(request.url).pathname.replace(/\/+$/, "");
    const server = servers.find((candidate) => candidate.path === path);
    if (server) return server.handle(request);
    return refusal(404, `The servers are at ${servers.map(({ path }) => path).join(", ")}.`);
  }

  const http = createServer(toNodeHandler({ fetch }));
  try {
    await once(http.listen(options.port, "127.0.0.1"), "listening").catch((error) => {
      throw new Error(`The bridge cannot listen (${error.code}). Choose another --port.`);
    });
    const origin = `http://127.0.0.1:${(http.address() as AddressInfo).port}`;
    const ready = await Promise.all(
      servers.map(async ({ name, path, child }) => {
        const { digest } = await child.running();
        return { name, url: origin + path, digest };
      }),
    );
    const signalled = Promise.race(["SIGINT", "SIGTERM", "SIGHUP"].map((s) => once(process, s)));
    const lines = ready.map(({ name, url, digest }) => {
      const service = name.replace(/[^\w-]+/g, "_").replace(/^[^A-Za-z]+/, "") || "server";
      const command = commandLine(`add ${service} ${url} --bearer ${TOKEN}`);
      return `${name} is at ${url} (digest ${digest})\n  ${command}`;
    });
    print(options, { servers: ready }, lines.join("\n"));
    await signalled;
  } finally {
    http.close();
    http.closeAllConnections();
    await Promise.all(servers.map(({ child }) => child.stop()));
  }
}

/** A new token goes into .dev.vars, where `add` and a local Worker both find it. */
async function tokenOf(): Promise<string> {
  const path = devVarsPath(process.cwd());
  const known = (process.env[TOKEN] || (await readVars(path))[TOKEN])?.trim();
  if (known && known.length >= MIN_TOKEN_LENGTH) return known;
  if (known) throw new Error(`${TOKEN} must have at least ${MIN_TOKEN_LENGTH} characters.`);
  const token = randomBytes(32).toString("base64url");
  await setVar(path, TOKEN, token);
  note(`Added ${TOKEN} to ${basename(path)}. If the dev server is running, restart it.`);
  return token;
}

function presents(request: Request, token: string): boolean {
  const given = /^Bearer +(.+)$/i.exec(request.headers.get("authorization") ?? "")?.[1] ?? "";
  return timingSafeEqual(Buffer.from(sha256(given)), Buffer.from(sha256(token)));
}

function refusal(status: number, message: string): Response {
  return new Response(message, { status });
}
