// Serves a bundle with the bare workerd binary. The Worker can reach 127.0.0.1 and nothing else.
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { copyFileSync, mkdirSync, openSync, readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { createInterface } from "node:readline";
import type { Readable } from "node:stream";
import { runtime, scratch } from "./project.ts";

const WORKERD: string = createRequire(import.meta.url)("workerd").default;

export const ADMIN_KEY = "admin-key-for-benchmarks-0123456789abcdef";

export interface WorkerdOptions {
  vars?: Record<string, string>;
  /** Durable Object classes by binding. They store to disk. */
  objects?: Record<string, string>;
  /** A module that takes the bundle's place as the entry, and imports it as `worker.js`. */
  wrapper?: string;
  /** The `host:port` of a stand-in for `OAUTH_KV`. */
  kv?: string;
  heapLimitMb?: number;
  inspect?: boolean;
}

export interface Workerd {
  url: string;
  pid: number;
  inspectorPort: number;
  /** What the process has written to stderr. Its stdout, with the Worker's log lines, is dropped. */
  errors(): string;
  /** `kill -9`, then a new process on the same port and storage. */
  crash(): Promise<void>;
  stop(): Promise<void>;
}

export const TOOLPOST_OBJECTS = { SESSIONS: "Session", DIRECTORY: "Directory" };

const running = new Set<ChildProcess>();
process.prependListener("exit", () => {
  for (const child of running) child.kill("SIGKILL");
});

export async function startWorkerd(script: string, options: WorkerdOptions = {}): Promise<Workerd> {
  const folder = scratch();
  mkdirSync(join(folder, "storage"));
  copyFileSync(script, join(folder, "worker.js"));
  if (options.wrapper) copyFileSync(options.wrapper, join(folder, "wrapper.js"));
  writeFileSync(join(folder, "config.capnp"), configOf(options));
  const stderr = openSync(join(folder, "stderr"), "a");
  let child: ChildProcess;

  async function launch(address: string): Promise<void> {
    const args = ["serve", "config.capnp", "--control-fd=3", `--socket-addr=http=${address}`];
    if (options.inspect) args.push("--inspector-addr=127.0.0.1:0");
    child = spawn(WORKERD, args, { cwd: folder, stdio: ["ignore", "ignore", stderr, "pipe"] });
    running.add(child);
    server.pid = child.pid as number;
    let awaited = options.inspect ? 2 : 1;
    for await (const line of createInterface(child.stdio[3] as Readable)) {
      const { event, port } = JSON.parse(line);
      if (event === "listen") server.url = `http://127.0.0.1:${port}`;
      else server.inspectorPort = port;
      if (--awaited === 0) return;
    }
    throw new Error(`workerd did not start:\n${server.errors()}`);
  }

  const server: Workerd = {
    url: "",
    pid: 0,
    inspectorPort: 0,
    errors: () => readFileSync(join(folder, "stderr"), "utf8"),
    async crash() {
      await server.stop();
      await launch(new URL(server.url).host);
    },
    async stop() {
      running.delete(child);
      if (child.kill("SIGKILL")) await once(child, "exit");
    },
  };
  await launch("127.0.0.1:0");
  return server;
}

function configOf({ vars, objects = {}, wrapper, kv, heapLimitMb }: WorkerdOptions): string {
  const text = JSON.stringify;
  const modules = [...(wrapper ? ["wrapper.js"] : []), "worker.js"].map(
    (name) => `(name = "${name}", esModule = embed "${name}")`,
  );
  const bindings = [
    ...Object.entries({ ADMIN_KEY, ...vars }).map(
      ([name, value]) => `(name = "${name}", text = ${text(value)})`,
    ),
    ...Object.entries(objects).map(
      ([name, type]) => `(name = "${name}", durableObjectNamespace = "${type}")`,
    ),
    ...(kv ? ['(name = "OAUTH_KV", kvNamespace = "kv")'] : []),
  ];
  const classes = Object.values(objects).map(
    (type) => `(className = "${type}", uniqueKey = "${type}", enableSql = true)`,
  );
  return `using Workerd = import "/workerd/workerd.capnp";
const config :Workerd.Config = (
  v8Flags = ${text(heapLimitMb ? [`--max-old-space-size=${heapLimitMb}`] : [])},
  sockets = [(name = "http", http = (), service = "main")],
  services = [
    (name = "main", worker = (
      modules = [${modules}],
      compatibilityDate = "${runtime.compatibility_date}",
      compatibilityFlags = ${text(runtime.compatibility_flags)},
      bindings = [${bindings}],
      durableObjectNamespaces = [${classes}],
      durableObjectStorage = (localDisk = "storage"),
    )),
    (name = "storage", disk = (path = "storage", writable = true)),
    (name = "internet", network = (allow = ["127.0.0.1/32"])),
    ${kv ? `(name = "kv", external = (address = "${kv}", http = ())),` : ""}
  ],
);`;
}
