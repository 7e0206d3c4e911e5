import { existsSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, beforeEach, describe, expect, onTestFinished, test } from "vitest";
import { createTestHarness, unstable_readConfig } from "wrangler";
import { remove, tempDir, toolpost, writeFiles } from "../../package/project.ts";
import { aliases, root } from "../../support/aliases.ts";
import { ADMIN_KEY } from "../../support/worker.ts";

let cwd = "";
beforeEach(() => {
  cwd = tempDir();
});
afterEach(() => remove(cwd));

const dependencies = { toolpost: "file:../toolpost-0.1.0.tgz" };
const read = (path) => readFileSync(join(cwd, path), "utf8");
const init = (...args) => toolpost(["init", ...args], { cwd });

describe("in a project without a Worker", () => {
  test("replaces the placeholders of npm init, and a second time changes nothing", async () => {
    const scripts = { test: 'echo "Error: no test specified" && exit 1' };
    const manifest = { name: "@Shop/Tools", type: "commonjs", scripts, dependencies };
    writeFiles(cwd, { "package.json": JSON.stringify(manifest) });
    expect(await init()).toMatchObject({ code: 0 });
    expect(JSON.parse(read("package.json"))).toMatchObject({
      type: "module",
      scripts: { test: "vitest run", dev: "toolpost dev" },
      dependencies,
    });
    expect(read("vitest.config.ts")).toBe(readFileSync(join(root, "vitest.config.ts"), "utf8"));
    expect(read("tsconfig.json")).not.toContain("src");
    expect(JSON.parse((await init("--json")).stdout)).toMatchObject({
      written: [],
      todo: [],
    });
  });

  test("once Toolpost is set up, examples that were deleted stay deleted", async () => {
    writeFiles(cwd, {
      "package.json": JSON.stringify({ dependencies }),
      "wrangler.toml": readFileSync(join(root, "examples/wrangler.toml")),
    });
    const { written } = JSON.parse((await init("--json")).stdout);
    expect(written).toContain("test/worker.ts");
    expect(written.filter((path) => /^worker|tools|agents/.test(path))).toEqual([]);
  });

  test("keeps the user's work, and says what is left to do", async () => {
    const manifest = { scripts: { test: "jest" }, dependencies: { ...dependencies, vitest: "5" } };
    const theirs = {
      "worker.ts": "// mine",
      "scripts/ensure-node.mjs": "// mine",
      "lib/old.js": "",
    };
    writeFiles(cwd, {
      ...theirs,
      "package.json": `\uFEFF${JSON.stringify(manifest, null, "\t").replaceAll("\n", "\r\n")}`,
      ".gitignore": "node_modules/\r\nmine",
    });
    const { stdout } = await init();

    for (const [path, text] of Object.entries(theirs)) expect(read(path)).toBe(text);
    expect(existsSync(join(cwd, "vitest.config.mts"))).toBe(true);
    expect(read(".gitignore")).toMatch(/^node_modules\/\r\nmine\r\n.*\r\n\.dev\.vars\r\n/s);
    expect(read("package.json")).toMatch(/^\{\r\n\t"/);
    const after = JSON.parse(read("package.json"));
    expect(after).toMatchObject(manifest);
    expect([after.type, after.devDependencies.vitest]).toEqual([undefined, undefined]);
    expect(stdout).toMatch(/"test" script should run: vitest run.*your scripts.ensure-node/s);
  });

  test("refuses a folder that does not depend on the package", async () => {
    expect(await init()).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("no package.json here"),
    });
    writeFileSync(join(cwd, "package.json"), "{}");
    const { code, stderr } = await init();
    expect([code, stderr]).toEqual([1, expect.stringContaining("does not depend on toolpost")]);
    expect(readdirSync(cwd)).toEqual(["package.json"]);
  });
});

describe("in an existing Worker", () => {
  const ENTRY = `/// <reference types="node" />
export class Session {}
export default { fetch: (request) => new Response(\`mine: \${new URL(request.url).pathname}\`) };
`;
  const SETTINGS = { name: "shop", main: "src/index.js", compatibility_date: "2026-12-01" };
  const TOP = `name = "shop" # the name
main = "src/index.js"
compatibility_date = "2023-01-01" # old
`;
  const LAYOUTS = {
    "wrangler.jsonc": `{
	"name": "shop", // the name
	"main": "src/index.js",
	"compatibility_date": "2023-01-01", // old
	"durable_objects": { "bindings": [{ "name": "CARTS", "class_name": "Session" }] },
	"kv_namespaces": [
		{ "binding": "CACHE", "id": "1" } // cache
	],
	"migrations": [{ "tag": "v1", "new_classes": ["Session"] }],
	"env": { "staging": { "compatibility_flags": ["nodejs_als"] } }, /* last */
}`,
    "tables/wrangler.toml": `${TOP}
[[durable_objects.bindings]]
name = "CARTS"
class_name = "Session"

[[kv_namespaces]]
binding = "CACHE"
id = "1" # cache

[[migrations]]
tag = "v1"
new_classes = ["Session"]

[env.staging]
compatibility_date = "2025-01-01"
# last`,
    "lists/wrangler.toml": `${TOP}compatibility_flags = []
migrations = [{ tag = "v1", new_classes = ["Session"] }]
durable_objects = { bindings = [{ name = "CARTS", class_name = "Session" }] }
kv_namespaces = [
  { binding = "CACHE", id = "1" } # cache
]

[env.staging.vars]
A = "1" # last
`,
  };

  /** Runs init on a small Worker, and gives what it reports. */
  async function initWith(files, manifest = {}) {
    writeFiles(cwd, {
      "package.json": JSON.stringify({ dependencies, ...manifest }),
      "src/index.js": ENTRY,
      ...files,
    });
    return JSON.parse((await init("--json")).stdout);
  }
  const config = (more) => ({ "wrangler.json": JSON.stringify({ ...SETTINGS, ...more }) });
  const asWranglerReads = (name, env) => unstable_readConfig({ config: join(cwd, name), env });

  test.each(Object.keys(LAYOUTS))("%s gains what it needs, and loses nothing", async (layout) => {
    const name = layout.split("/").at(-1);
    const before = `\uFEFF${LAYOUTS[layout].replaceAll("\n", "\r\n")}`;
    expect((await initWith({ [name]: before })).todo).toEqual([]);

    const after = read(name);
    expect(after).toMatch(/^\uFEFF.*the name\r.*old\r.*"1"[ },]* (#|\/\/) cache\r.*last/s);
    expect(after).not.toMatch(/[^\r]\n/);
    for (const env of [undefined, "staging"]) {
      const settings = asWranglerReads(name, env);
      expect(settings.compatibility_flags).toEqual(
        expect.arrayContaining(["nodejs_compat", "enable_request_signal", "enable_weak_ref"]),
      );
      const objects = settings.durable_objects.bindings.map((binding) => binding.name);
      expect(objects).toEqual([...(env ? [] : ["CARTS"]), "SESSIONS", "DIRECTORY"]);
      expect(settings.kv_namespaces.at(-1).binding).toBe("OAUTH_KV");
      expect(settings.migrations.map(({ tag }) => tag)).toEqual(["v1", "toolpost-2"]);
    }
    expect(JSON.parse((await init("--json")).stdout)).toMatchObject({ written: [], todo: [] });
  });

  test("on the oldest date, it serves Toolpost's paths and keeps the others", async () => {
    symlinkSync(join(root, "node_modules"), join(cwd, "node_modules"));
    await initWith(
      config({ compatibility_date: "2022-01-01", alias: aliases, vars: { ADMIN_KEY } }),
    );
    expect(read("src/index.js")).toMatch(/^\/\/\/ <reference/);
    const harness = createTestHarness({ workers: [{ configPath: join(cwd, "wrangler.json") }] });
    onTestFinished(() => harness.close());
    const { url } = await harness.listen();
    const ask = (path, init) => fetch(new URL(path, url), init).then((answer) => answer.text());

    for (const path of ["/", "/health", "/mcpx"]) expect(await ask(path)).toBe(`mine: ${path}`);
    expect(await ask("/toolpost")).toContain('src="/toolpost/console/app-');
    expect(await ask("/.well-known/oauth-authorization-server")).toContain("token_endpoint");
    const headers = { authorization: `Bearer ${ADMIN_KEY}`, "idempotency-key": "stored" };
    const greet = () =>
      ask("/agents/api/v1/tools/hello.greet", { method: "POST", headers, body: '{"name":"Ada"}' });
    expect(JSON.parse(await greet()).output).toEqual({ greeting: "Hello, Ada!" });
    expect(JSON.parse(await ask("/agents/api/v1/sessions", { headers })).sessions).toEqual([]);
  });

  test("a Worker that uses exports gets no migration, and a new date no flag", async () => {
    await initWith(config({ exports: { Session: { type: "durable-object", storage: "sqlite" } } }));
    const { exports, migrations, compatibility_flags } = asWranglerReads("wrangler.json");
    expect(Object.keys(exports)).toEqual(["Session", "ToolpostSession", "ToolpostDirectory"]);
    expect([migrations, compatibility_flags]).toEqual([[], []]);
  });

  test("its own tests and compiler go on working", async () => {
    const vitest = "export default {};";
    const tsconfig = '{ "compilerOptions": { "module": "es2022", "moduleResolution": "node" } }';
    const files = { "vitest.config.mts": vitest, "tsconfig.json": `// Mine\n${tsconfig}` };
    await initWith({ ...config(), ...files }, { scripts: { test: "vitest run" } });
    expect(read("vitest.config.mts")).toBe(vitest);
    expect(read("vitest.tools.config.mts")).toContain('"./wrangler.json"');
    expect(read("vitest.tools.config.mts")).toContain("remoteBindings: false");
    expect(JSON.parse(read("package.json")).scripts.test).toBe(
      'npm run test:tools && vitest run --exclude "test/tools/**"',
    );
    expect(JSON.parse(read("tsconfig.json").replace("// Mine", "")).compilerOptions).toMatchObject({
      allowImportingTsExtensions: true,
      module: "esnext",
      moduleResolution: "bundler",
    });
    expect(readdirSync(cwd)).not.toContain(".github");
  });

  test("a route of its own is never taken over", async () => {
    const { todo } = await initWith({
      ...config(),
      "src/routes/ai.js": 'app.post("/mcp", serve);',
    });
    expect(todo).toEqual([expect.stringContaining("src/routes/ai.js has the path /mcp")]);
    expect(read("src/index.js")).not.toContain("alongside");
    expect(read("src/index.js")).toContain("export { ToolpostDirectory, ToolpostSession }");
  });

  test("it names what it cannot change, and writes nothing that would fail", async () => {
    const { todo, written } = await initWith(
      {
        ...config({ main: "dist/index.js", secrets: { required: ["DB_URL"] } }),
        "dist/index.js": ENTRY,
        "node_modules/zod/package.json": '{ "version": "3.25.76" }',
        "node_modules/vitest/package.json": '{ "version": "3.2.4" }',
      },
      { devDependencies: { zod: "^3", vitest: "~3.2.0" } },
    );
    expect(todo.join("\n")).toMatch(/zod@latest vitest@latest.*ADMIN_KEY.*source of dist.index/s);
    expect(written.filter((path) => /hello|test|dist/.test(path))).toEqual([]);
    expect(read("package.json")).not.toContain("vitest-plugin");
  });

  test.each([
    [config({ kv_namespaces: [{ binding: "SESSIONS" }] }), "the binding name SESSIONS"],
    [config({ pages_build_output_dir: "out" }), "A Pages project"],
    [{ "wrangler.toml": "name = " }, "on line 1"],
    [config({ compatibility_date: "01/02/2025" }), "compatibility_date must be"],
    [{ ...config(), "src/index.js": 'addEventListener("fetch", serve);' }, "ES module format"],
    [{ ...config(), "tools/index.ts": "export const build = 1;" }, "Move yours"],
  ])("refusal %# names its cause, and writes nothing", async (files, cause) => {
    expect((await initWith(files)).error.message).toContain(cause);
    expect(existsSync(join(cwd, "toolpost.config.ts"))).toBe(false);
    for (const [path, text] of Object.entries(files)) expect(read(path)).toBe(text);
  });
});
