import { fork } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { parseArgs } from "node:util";
import { DEFAULT_BASE_PATH, SHARED_HOME } from "../../util/urls.ts";
import { devVarsPath, readVars, setVar } from "../dev-vars.ts";
import { findWranglerConfig, wranglerBin } from "../files.ts";
import { readConfig } from "../init/config-file.ts";
import { shellWord } from "../invocation.ts";
import { note } from "../output.ts";
import { DEV_SERVER_FILE, type DevServer } from "../target.ts";

type WranglerFlags = { env?: string; config: string; envFile?: string; protocol: string };
type Paths = { basePath: string; consolePath?: string };

const OFFLINE = { WRANGLER_SEND_METRICS: "false", CLOUDFLARE_CF_FETCH_ENABLED: "false" };
const THIS_MACHINE = /^(127\.0\.0\.1|0\.0\.0\.0|\[::1?\])$/;

/** Runs `wrangler dev` with `args`, and exits with its exit code. */
export async function dev(args: string[]): Promise<void> {
  const flags = wranglerFlags(args);
  const bin = wranglerBin();
  const secrets = flags.envFile ?? devVarsPath(dirname(flags.config), flags.env);
  const key = await ensureKey(secrets, "ADMIN_KEY");
  await ensureKey(secrets, "CONNECTIONS_KEY");

  const local = (await wouldSignInForAi(flags.config, args)) ? ["--local"] : [];
  const wrangler = fork(bin, ["dev", ...local, ...args], { env: { ...OFFLINE, ...process.env } });
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => wrangler.kill());
  if (process.env.npm_lifecycle_event) whenOrphaned(() => wrangler.kill());
  wrangler.on("message", async (message) => {
    const { event, ip, port } = JSON.parse(String(message));
    if (event !== "DEV_SERVER_READY") return;
    const url = `${flags.protocol}://${THIS_MACHINE.test(ip) ? "localhost" : ip}:${port}`;
    const paths = await pathsOf(url);
    const server: DevServer = { url, basePath: paths.basePath, env: flags.env };
    mkdirSync(dirname(DEV_SERVER_FILE), { recursive: true });
    writeFileSync(DEV_SERVER_FILE, JSON.stringify(server));
    process.on("exit", () => rmSync(DEV_SERVER_FILE, { force: true }));
    console.log(welcome(url, paths, key));
  });

  const [code] = await once(wrangler, "exit");
  process.exitCode = code ?? 1;
}

/** Wrangler connects an AI binding to the account unasked, where any other needs `remote = true`. */
async function wouldSignInForAi(config: string, args: string[]): Promise<boolean> {
  if (args.some((arg) => /^(-[lr]|--(no-)?(local|remote)(=.*)?)$/.test(arg))) return false;
  // Wrangler explains a file that cannot be read.
  const json = await readConfig(config).then(
    ({ data }) => JSON.stringify(data),
    () => "",
  );
  return json.includes('"ai":{') && !json.includes('"remote":true');
}

/** Killing `npm run dev` can end the shell between npm and us, with no signal to this process. */
function whenOrphaned(stop: () => void): void {
  const parent = process.ppid;
  const timer = setInterval(() => {
    if (process.ppid === parent) return;
    clearInterval(timer);
    stop();
  }, 200).unref();
}

/** The options that decide where wrangler finds secrets and how it is reached. */
function wranglerFlags(args: string[]): WranglerFlags {
  const type = "string";
  const { values } = parseArgs({
    args,
    strict: false,
    options: {
      env: { type, short: "e", default: process.env.CLOUDFLARE_ENV },
      config: { type, short: "c" },
      "env-file": { type },
      "local-protocol": { type },
    },
  }) as { values: Record<string, string | undefined> };
  return {
    env: values.env,
    config: values.config ?? findWranglerConfig() ?? "wrangler.toml",
    envFile: values["env-file"],
    protocol: values["local-protocol"] ?? "http",
  };
}

async function ensureKey(path: string, name: string): Promise<string> {
  const existing = (await readVars(path))[name]?.trim();
  if (existing) return existing;
  const key = randomBytes(32).toString("hex");
  await setVar(path, name, key);
  note(`Wrote a new ${name} to ${path}.`);
  return key;
}

/** The Worker's own account of its paths. Beside other routes, it gives that under a prefix. */
async function pathsOf(url: string): Promise<Paths> {
  for (const home of ["", SHARED_HOME]) {
    const health = await fetch(`${url}${home}/health`)
      .then((response) => response.json() as Promise<Partial<Paths> | null>)
      .catch(() => null);
    if (health?.basePath !== undefined) return { ...health, basePath: health.basePath };
  }
  return { basePath: DEFAULT_BASE_PATH };
}

function welcome(url: string, { basePath, consolePath }: Paths, key: string): string {
  const authorization = `Bearer ${key}`;
  const entry = { type: "http", url: `${url}/mcp`, headers: { Authorization: authorization } };
  const link = `${url}${consolePath}#key=${encodeURIComponent(key)}`;
  return `${consolePath ? `\nOpen the console:\n  ${link}\n` : ""}
List the tools:
  curl -H ${shellWord(`Authorization: ${authorization}`)} ${url}${basePath}/tools

Add the Worker to an MCP client:
  ${JSON.stringify({ mcpServers: { toolpost: entry } })}
`;
}
