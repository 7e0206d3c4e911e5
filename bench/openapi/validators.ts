// Two mock servers that read a document for themselves, and refuse a request that breaks it.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { type Listener, listen } from "../harness/http.ts";
import { scratch } from "../harness/project.ts";
import { installed, requireOutside } from "./outside.ts";

export const VALIDATORS = { Prism: startPrism, "express-openapi-validator": startExpress };

/** A copy in which each operation needs no credential and has one empty response. */
export function requestsOf(path: string): string {
  const { paths, openapi, info, components } = JSON.parse(readFileSync(path, "utf8"));
  for (const operation of Object.values<object>(paths).flatMap((item) => Object.values(item))) {
    if (!operation.responses) continue;
    for (const key of Object.keys(operation)) if (key.startsWith("x-")) delete operation[key];
    Object.assign(operation, {
      servers: undefined,
      callbacks: undefined,
      security: [],
      responses: { 204: { description: "" } },
    });
  }
  // Prism does not finish reading the cycles in Stripe's schemas, so those that are now unused go.
  const schemas: Record<string, unknown> = {};
  const document = { openapi, info, paths, components: { ...components, schemas, responses: {} } };
  const used = new Set<unknown>([document]);
  for (const node of used) {
    for (const [, name = ""] of JSON.stringify(node).matchAll(
      /"#\/components\/schemas\/([^"/]+)/g,
    )) {
      schemas[name] = components.schemas[name];
      used.add(schemas[name]);
    }
  }
  const text = JSON.stringify(document);
  if (/"\$ref":"[^#]/.test(text)) throw new Error(`A validator would fetch a $ref of ${path}.`);
  const copy = join(scratch(), "document.json");
  writeFileSync(copy, text);
  return copy;
}

async function startPrism(document: string): Promise<Listener> {
  const free = await listen(() => {});
  free.close();
  const args = [
    "mock",
    document,
    "-h",
    "127.0.0.1",
    "-p",
    new URL(free.url).port,
    "--multiprocess=false",
  ];
  const cli = installed("@stoplight/prism-cli/dist/index.js");
  const child = spawn(process.execPath, [cli, ...args], { stdio: ["ignore", "pipe", "inherit"] });
  process.on("exit", () => child.kill());
  for await (const line of createInterface(child.stdout)) {
    if (!line.includes("Prism is listening")) continue;
    setImmediate(() => child.stdout.resume());
    return { url: free.url, close: () => child.kill() };
  }
  throw new Error("Prism did not start.");
}

interface Answer {
  status(code: number): { end(text?: string): void };
}

async function startExpress(apiSpec: string): Promise<Listener> {
  const express = requireOutside("express");
  const { middleware } = requireOutside("express-openapi-validator");
  const server = express()
    .set("query parser", "extended")
    .use(express.json({ strict: false }), express.urlencoded({ extended: true }), express.text())
    .use(
      middleware({
        apiSpec,
        validateApiSpec: false,
        formats: { decimal: true, "repo.nwo": true, "unix-time": true },
        validateSecurity: false,
        validateRequests: { coerceTypes: true },
      }),
    )
    .use((_request: unknown, answer: Answer) => answer.status(204).end())
    .use((error: Error & { status?: number }, _request: unknown, answer: Answer, _next: unknown) =>
      answer.status(error.status ?? 400).end(error.message),
    )
    .listen(0, "127.0.0.1");
  await once(server, "listening");
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    close: () => server.close().closeAllConnections(),
  };
}
