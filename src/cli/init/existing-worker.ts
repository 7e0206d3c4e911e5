// Adds Toolpost to a Worker that has code of its own.
import { dirname, normalize } from "node:path";
import { ts } from "ts-json-schema-generator";
import { importPath, linesAfter, readText } from "../files.ts";
import { serviceFiles } from "../project/new.ts";
import { insert, mentions, parseSource, withImport } from "../source.ts";
import { editConfig } from "./config-file.ts";
import type { Plan } from "./plan.ts";
import { completeWranglerConfig, type WranglerConfig } from "./wrangler.ts";

export const SET_UP = "toolpost.config.ts";
export const TEST_WORKER = "test/tools/worker.ts";

const SET_UP_TEXT = `import { createWorker } from "toolpost";
import services from "./tools/index.ts";

export const toolpost = createWorker({ services });

export const { Session: ToolpostSession, Directory: ToolpostDirectory } = toolpost;
`;

const BUILD_OUTPUT = /(^|[\\/])(\.[^./\\]|(dist|build|node_modules)[\\/])/;
const OUR_PATH =
  /["'`](\/(mcp|toolpost|agents\/api|oauth\/(authorize|token|register)|\.well-known\/oauth))\b/;

/** Returns the Worker's entry module, unless that is a build's output. */
export async function addToWorker(
  plan: Plan,
  config: WranglerConfig,
  can: { useZod: boolean; test: boolean },
): Promise<string | undefined> {
  const list = await readText("tools/index.ts");
  if (list !== undefined && !/\bexport\s+default\b/.test(list)) {
    throw new Error(
      "Toolpost lists its services in tools/index.ts. Move yours, then run init again.",
    );
  }
  completeWranglerConfig(plan, config);

  plan.create(SET_UP, SET_UP_TEXT);
  if (list === undefined && can.useZod) {
    plan.create(
      "tools/index.ts",
      'import { hello } from "./hello.ts";\n\nexport default [hello];\n',
    );
    for (const [path, text] of Object.entries(serviceFiles("hello", "hello"))) {
      if (can.test || !path.startsWith("test/")) plan.create(path, text);
    }
  } else {
    plan.create("tools/index.ts", "export default [];\n");
  }

  const main = normalize(config.data.main ?? "worker.ts");
  // A Worker of static assets alone has no module yet.
  if (!config.data.main) editConfig(plan, config, [{ verb: "set", path: ["main"], value: main }]);
  const text = (await readText(main)) ?? (config.data.main ? undefined : "export default {};\n");
  const entry = text === undefined || BUILD_OUTPUT.test(main) ? undefined : main;
  if (entry && text !== undefined) await connect(plan, entry, text);
  else
    plan.todo.push(`In the source of ${main}, add:\n  ${[...linesFor("."), WRAPPED].join("\n  ")}`);

  if (can.test) plan.create(TEST_WORKER, testWorker(entry));
  return entry;
}

const WRAPPED = "export default toolpost.alongside(<your default export>);";

function linesFor(entry: string): [string, string] {
  const from = JSON.stringify(entry === "." ? `./${SET_UP}` : importPath(entry, SET_UP));
  return [
    `import { toolpost } from ${from};`,
    `export { ToolpostDirectory, ToolpostSession } from ${from};`,
  ];
}

/** Has the entry module export the Durable Objects, and pass Toolpost its requests. */
async function connect(plan: Plan, entry: string, text: string): Promise<void> {
  const source = parseSource(entry, text);
  const handler = source.statements.find(ts.isExportAssignment)?.expression;
  if (!ts.isExternalModule(source)) {
    throw new Error(
      `${entry} has no exports. Durable Objects need a Worker in the ES module format.`,
    );
  }
  const [importLine, exportLine] = linesFor(entry);
  let edited = text;

  if (!mentions(source, "toolpost")) {
    const clash = await pathInUse(entry);
    if (handler && !clash) {
      edited = insert(insert(text, handler.end, ")"), handler.getStart(), "toolpost.alongside(");
      edited = withImport(entry, edited, importLine);
      plan.change(entry, edited, "pass the default export through toolpost.alongside()");
    } else {
      const first = clash ? `${clash}, which Toolpost would take. Move that route. Then in` : "In";
      plan.todo.push(`${first} ${entry}, add:\n  ${importLine}\n  ${WRAPPED}`);
    }
  }
  if (!mentions(source, "ToolpostSession")) {
    plan.change(entry, edited + linesAfter(edited, ["", exportLine]), "export the Durable Objects");
  }
}

/** A sign that the Worker already serves one of Toolpost's paths. */
async function pathInUse(entry: string): Promise<string | undefined> {
  const extensions = [".ts", ".tsx", ".mts", ".js", ".jsx", ".mjs"];
  const skipped = ["**/*.d.ts", "**/*.test.*", "**/*.spec.*", "dist", "build"];
  for (const file of ts.sys.readDirectory(dirname(entry), extensions, skipped, ["**/*"])) {
    const [, path] = OUR_PATH.exec(ts.sys.readFile(file) ?? "") ?? [];
    if (path) return `${file} has the path ${path}`;
  }
  return undefined;
}

function testWorker(entry: string | undefined): string {
  const own = entry && `export * from ${JSON.stringify(importPath(TEST_WORKER, entry))};\n`;
  return `// The Worker that these tests run in. Each test brings its own services, through testWorker().
export { Directory as ToolpostDirectory, Session as ToolpostSession } from "toolpost/testing";
${own ?? ""}export default {};
`;
}
