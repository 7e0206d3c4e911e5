import { hash } from "node:crypto";
import { existsSync, readdirSync, readFileSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { afterEach, beforeEach, describe, expect, test, vi } from "vitest";
import { readDevVars, setVar } from "../../../src/cli/dev-vars.ts";
import { listService } from "../../../src/cli/listing.ts";
import { DEV_SERVER_FILE, resolveTarget } from "../../../src/cli/target.ts";
import { remove, run, tempDir, toolpost, writeFiles } from "../../package/project.ts";
import { root } from "../../support/aliases.ts";

let cwd = "";
beforeEach(() => {
  cwd = tempDir();
});
afterEach(() => {
  remove(cwd);
  vi.unstubAllEnvs();
});

const read = (path) => readFileSync(join(cwd, path), "utf8");
const cli = (...args) => toolpost(args, { cwd });
function installBiome() {
  symlinkSync(join(root, "node_modules"), join(cwd, "node_modules"));
  writeFiles(cwd, {
    "biome.json": readFileSync(join(root, "biome.json")),
    ".gitignore": "node_modules\n",
  });
}
const biome = (...paths) =>
  run(join(root, "node_modules/.bin/biome"), ["check", "--error-on-warnings", ...paths], { cwd });

describe("listing a service", () => {
  const list = (name, options) => listService(cwd, { name, file: `tools/${name}.ts` }, options);
  const index = 'import { time } from "./time.ts";\n\nexport default [time];\n';

  test.each([
    ["an empty list", "export default [];\n"],
    ["one line", index],
    ["a package's import", 'import { time } from "elsewhere";\n\nexport default [time];\n'],
    ["comments", index.replace("[time]", "[\n  time, // [sic]\n  // old,\n]")],
  ])("stays as Biome wants it, from %s to a long list", async (_, source) => {
    installBiome();
    writeFiles(cwd, { "tools/index.ts": source });
    const names = ["notes", "zebra", "a10", "a9", "Mail", "a_b", "a", "b".repeat(60), "last"];
    for (const name of names) expect(await list(name)).toBe("listed");
    for (const name of names) expect(await list(name)).toBe("present");
    expect(await biome("tools/index.ts")).toMatchObject({ code: 0 });
  });

  test("keeps a byte order mark, CRLF and comments", async () => {
    const saved = (text) => `\uFEFF${text.replaceAll("\n", "\r\n")}`;
    const comment = "// export default [notes];\n";
    const before = `import { a } from './a' // first\n${comment}export default [\n  a // last\n]`;
    writeFiles(cwd, { "tools/index.ts": saved(before) });
    await list("notes");
    expect(read("tools/index.ts")).toBe(
      saved(
        `import { a } from './a' // first\nimport { notes } from "./notes.ts";\n` +
          `${comment}export default [\n  a, // last\n  notes,\n]`,
      ),
    );
  });

  test.each([
    ["a list in a variable", "const all = [];\nexport default all;\n"],
    ["a list that is filtered", "export default [a].filter(Boolean);\n"],
    ["a name that is taken", 'import { notes } from "./other.ts";\nexport default [notes];\n'],
    ["UTF-16", Buffer.from(`\uFEFF${index}`, "utf16le")],
  ])("says what to add to %s, and changes nothing", async (_, source) => {
    writeFiles(cwd, { "tools/index.ts": source });
    await expect(list("notes")).rejects.toThrow('import { notes } from "./notes.ts";');
    expect(readFileSync(join(cwd, "tools/index.ts"))).toEqual(Buffer.from(source));
  });

  test.each([
    ["[time]", "[time, notes]"],
    ["[time,] as const", "[time, notes] as const"],
    ['[pick(["]"])] satisfies Service[]', '[pick(["]"]), notes] satisfies Service[]'],
  ])("without Biome, %s only gains its entry", async (before, after) => {
    writeFiles(cwd, { "tools/index.ts": index.replace("[time]", before) });
    await list("notes");
    expect(read("tools/index.ts")).toContain(`notes.ts";\n\nexport default ${after};`);
  });

  test("a dry run writes nothing", async () => {
    writeFiles(cwd, { "tools/index.ts": index });
    expect(await list("notes", { dryRun: true })).toBe("listed");
    expect(read("tools/index.ts")).toBe(index);
  });
});

describe(".dev.vars", () => {
  test.each([
    ["A=1", "A=1\nKEY=new\n"],
    ["\uFEFFA=1\r\n", "\uFEFFA=1\r\nKEY=new\r\n"],
    ["\uFEFFKEY=\r\nA=1\r\n", "\uFEFFKEY=new\r\nA=1\r\n"],
    ["# KEY=old\nMY_KEY=1\n", "# KEY=old\nMY_KEY=1\nKEY=new\n"],
    ["export KEY = old # why\n", "export KEY =new # why\n"],
    ["KEY='[\n  1\n]'\nA=1\n", "KEY=new\nA=1\n"],
  ])("setting a variable in %j keeps the rest", async (before, after) => {
    writeFiles(cwd, { ".dev.vars": before });
    await setVar(join(cwd, ".dev.vars"), "KEY", "new");
    expect(read(".dev.vars")).toBe(after);
    expect((await readDevVars(cwd)).KEY).toBe("new");
  });

  test("another variable's value is never edited", async () => {
    const before = 'NOTE="first\nKEY=inside\n"\n';
    writeFiles(cwd, { ".dev.vars": before });
    await expect(setVar(join(cwd, ".dev.vars"), "KEY", "new")).rejects.toThrow("Set this in it");
    expect(read(".dev.vars")).toBe(before);
  });

  test("the local key goes only to this machine", async () => {
    vi.stubEnv("TOOLPOST_URL", "");
    vi.stubEnv("TOOLPOST_KEY", "");
    writeFiles(cwd, {
      ".dev.vars": "ADMIN_KEY=local\n",
      [DEV_SERVER_FILE]: '{ "url": "http://localhost:9000" }',
    });
    expect(await resolveTarget({}, cwd)).toEqual({ url: "http://localhost:9000", key: "local" });
    const keyFor = async (url) => (await resolveTarget({ url }, cwd)).key;
    expect(await keyFor("http://127.0.0.1:1/")).toBe("local");
    expect(await keyFor("https://tools.example")).toBeUndefined();
    expect(await keyFor("https://localhost.example")).toBeUndefined();
    vi.stubEnv("TOOLPOST_KEY", "given");
    expect(await keyFor("https://tools.example")).toBe("given");
    await expect(keyFor("localhost:9000")).rejects.toThrow("must start with https://");
  });
});

describe("keys", () => {
  test("are created, listed and removed, and only their hashes are kept", async () => {
    const made = await cli("keys", "create", "ci", "--grant", "call:orders.*,audit", "run:support");
    const grants = ["call:orders.*", "audit", "run:support"];
    const key = made.stdout.trim();
    expect(read(".dev.vars")).not.toContain(key);
    expect(statSync(join(cwd, ".dev.vars")).mode & 0o077).toBe(0);

    await cli("keys", "create", "a@b.example", "--grant", "*");
    expect((await cli("keys")).stdout).toMatch(/^ci +call:orders\.\* audit run:support\na@b/);
    expect((await cli("keys", "remove", "a@b.example")).code).toBe(0);
    const value = JSON.parse((await cli("keys", "value", "--file", ".dev.vars")).stdout);
    expect(value).toEqual([{ id: "ci", sha256: hash("sha256", key), grants }]);
  });

  test("are added to a .env, which a new .dev.vars would hide", async () => {
    writeFiles(cwd, { ".env": "OPENAI_API_KEY=kept\n" });
    await cli("keys", "create", "ci", "--grant", "audit");
    expect(readdirSync(cwd)).toEqual([".env"]);
    expect(read(".env")).toMatch(/^OPENAI_API_KEY=kept\nAPI_KEYS=/);
  });

  describe("upload", () => {
    // Keeps each environment's secret in a file, as `wrangler secret` keeps it in an account.
    const wrangler = `const fs = require("node:fs");
      const file = process.argv.includes("staging") ? "staging-secret" : "secret";
      if (process.argv[3] === "put") fs.writeFileSync(file, fs.readFileSync(0));
      else console.log(JSON.stringify(fs.existsSync(file) ? [{ name: "API_KEYS" }] : []));`;
    const create = (id, ...args) => cli("keys", "create", id, "--grant", "audit", ...args);
    const uploaded = (file = "secret") => JSON.parse(read(file)).map(({ id }) => id);
    beforeEach(() => writeFiles(cwd, { "node_modules/wrangler/bin/wrangler.js": wrangler }));

    test("sends the deployed keys, and never the local ones", async () => {
      await create("local");
      expect((await cli("keys", "upload")).code).toBe(1);
      expect(existsSync(join(cwd, "secret"))).toBe(false);

      await create("ci", "--file", "production.keys");
      await cli("keys", "upload", "--env", "staging");
      expect(uploaded("staging-secret")).toEqual(["ci"]);
      expect((await cli("keys", "value")).stdout.trim()).toBe(read("staging-secret"));
    });

    test("replaces keys that came from elsewhere only when told to", async () => {
      writeFiles(cwd, { secret: '[{"id":"theirs"}]' });
      await create("ci", "--file", "production.keys");
      expect((await cli("keys", "upload")).stderr).toContain("already has API_KEYS");
      expect(uploaded()).toEqual(["theirs"]);

      await cli("keys", "upload", "--replace");
      await create("bot", "--file", "production.keys");
      await cli("keys", "upload");
      expect(uploaded()).toEqual(["ci", "bot"]);
    });
  });

  const taken = `API_KEYS='[{"id":"ci","sha256":"00","grants":[]}]'\n`;
  test.each([
    [["create", "admin", "--grant", "audit"], "An ID is", taken],
    [["create", "a b", "--grant", "audit"], "An ID is", taken],
    [["create", "ci", "--grant", "audit"], "already a key", taken],
    [["create", "b", "--grant", "orders.*"], "is not a grant", taken],
    [["create", "b", "--grant", `call:${"x".repeat(5200)}`], "5 KB", taken],
    [["create", "b"], "--grant", taken],
    [["remove", "b"], "no key", taken],
    [["create", "b", "--grant", "audit"], "is not JSON", "API_KEYS=[oops\n"],
    [["value"], "production.keys has no API_KEYS", taken],
  ])("refusal %# names its cause, as JSON too", async (args, cause, before) => {
    writeFiles(cwd, { ".dev.vars": before });
    const { code, stdout } = await cli("keys", ...args, "--json");
    expect([code, JSON.parse(stdout).error.message]).toEqual([1, expect.stringContaining(cause)]);
    expect(read(".dev.vars")).toBe(before);
  });
});

describe("new", () => {
  test("writes what passes the linter, whatever the name", async () => {
    installBiome();
    writeFiles(cwd, { "tools/index.ts": "export default [];\n" });
    for (const name of ["gift-cards", "delete", "z", "test", "x".repeat(30)]) {
      expect(await cli("new", name)).toMatchObject({ code: 0 });
    }
    expect(read("tools/gift-cards.ts")).toContain('const giftCards = service("gift-cards"');
    expect(await biome("tools", "test")).toMatchObject({ code: 0 });
  });

  test.each([
    ["../up", "export default [];", "cannot name a service"],
    ["index", "export default [];", "tools/index.ts already exists"],
    ["notes", "export default all;", "Add `import"],
  ])("refuses %s, and writes nothing", async (name, index, cause) => {
    writeFiles(cwd, { "tools/index.ts": index });
    const { code, stderr } = await cli("new", name);
    expect([code, stderr]).toEqual([1, expect.stringContaining(cause)]);
    expect(readdirSync(cwd, { recursive: true })).toEqual(["tools", "tools/index.ts"]);
  });
});
