import { existsSync } from "node:fs";
import { afterEach, beforeEach, describe, expect, test } from "vitest";
import { endpointOf } from "../../../src/upstream/endpoint.ts";
import { createProject } from "../fixtures/remote/project.ts";
import { startUpstream, TOKEN } from "../fixtures/remote/upstream.ts";

const object = (properties = {}, rest = {}) => ({ type: "object", properties, ...rest });
const toolNamed = (name, rest = {}) => ({
  name,
  description: name,
  inputSchema: object(),
  ...rest,
});

let project: ReturnType<typeof createProject>;
let upstream: Awaited<ReturnType<typeof startUpstream>>;

beforeEach(async () => {
  project = createProject();
  project.write(".dev.vars", `DOCS_TOKEN=${TOKEN}\n`);
  upstream = await startUpstream(
    "modern",
    [
      toolNamed("search", {
        inputSchema: object({ a: { type: "string" }, b: {} }, { required: ["a", "b"] }),
        annotations: { readOnlyHint: true },
      }),
      toolNamed("pages.put", { annotations: { idempotentHint: true } }),
      toolNamed("pages.delete"),
    ],
    [{ name: "brief", arguments: [{ name: "topic", required: true }] }],
  );
});

afterEach(async () => {
  await upstream.stop();
  project.remove();
});

const add = (...options) => addAs("docs", ...options);
const addAs = (name, ...options) =>
  project.cli(["add", name, upstream.url, "--bearer", "DOCS_TOKEN", ...options]);

describe("add", () => {
  test("writes the same lock for a server of any era, and ends its session", async () => {
    const locks = [];
    for (const era of ["modern", "legacy", "stateless"]) {
      upstream.era = era;
      expect(await addAs(era)).toMatchObject({ code: 0, stderr: "" });
      locks.push(project.read(`tools/${era}.lock.json`));
    }
    expect(new Set(locks).size).toBe(1);
    expect(locks[0]).not.toContain(TOKEN);
    expect(project.lock("modern")).toMatchObject({
      url: upstream.url,
      headers: { authorization: "Bearer {{DOCS_TOKEN}}" },
      server: { name: "upstream", version: "1.0.0" },
      tools: { search: { digest: expect.stringMatching(/^\w{32}$/) } },
      prompts: { brief: { arguments: [{ name: "topic", required: true }] } },
    });
    expect(project.read("tools/index.ts")).toContain("export default [modern, legacy, stateless];");
    expect(upstream.sessions.size).toBe(0);
    expect(upstream.methods()).not.toContain("GET");
  });

  test("shows the server's hints, and applies them only when told to", async () => {
    const { stdout } = await add();
    expect(stdout).toMatch(/docs\.search +write +\(the server hints: read\)/);
    expect(project.read("tools/docs.ts")).toContain('    // search: { effect: "read" },');

    const trusted = await addAs("my-docs", "--trust-hints", "--json", "--tools", "search,pages.p*");
    expect(JSON.parse(trusted.stdout).tools).toEqual([
      { name: "pages.put", effect: "idempotent", hint: "idempotent" },
      { name: "search", effect: "read", hint: "read" },
    ]);
    const module = project.read("tools/my-docs.ts");
    expect(module).toContain('export const myDocs = remote("my-docs"');
    expect(module).toContain('\n    "pages.put": { effect: "idempotent" },');
  });

  test.each([500, 403, 200])("initializes a server that meets the probe with %i", async (code) => {
    upstream.era = "legacy";
    upstream.intercept = ({ method }, response) =>
      method === "server/discover" && response.writeHead(code).end("What?");
    expect((await add()).code).toBe(0);
  });

  test("leaves out each unusable tool with a warning, and keeps the server's text inert", async () => {
    const hostile = '*/ `\u202e\u001b[2J "); process.exit(); //';
    upstream.tools.push(
      toolNamed(hostile),
      toolNamed("pages_put"),
      toolNamed("dangling", { inputSchema: object({ a: { $ref: "#/$defs/missing" } }) }),
      toolNamed("scalar", { inputSchema: { type: "string" } }),
      toolNamed("garbage", { inputSchema: "none" }),
      toolNamed("header", { inputSchema: object({ a: { type: "array", "x-mcp-header": "A" } }) }),
      toolNamed("wordy", { description: hostile }),
      { name: "bare" },
    );
    const { code, stdout, stderr } = await add();
    expect(code).toBe(0);
    expect(stderr.match(/^Left out the tool/gm)).toHaveLength(6);
    const { tools } = project.lock("docs");
    expect(Object.keys(tools)).toEqual(["bare", "pages.delete", "pages.put", "search", "wordy"]);
    expect(tools.wordy.description).toBe(hostile);
    const shown = stdout + stderr + project.read("tools/docs.lock.json");
    for (const control of ["\u202e", "\u001b"]) expect(shown).not.toContain(control);
    expect(project.read("tools/docs.ts")).not.toContain("process.exit");
  });

  test("leaves out a tool that would clash with another service's", async () => {
    upstream.tools.push(toolNamed("put"));
    upstream.prompts.push({ name: "pages.brief" });
    await add();
    const { stderr } = await addAs("docs_pages");
    expect(stderr).toContain("another tool is already called docs_pages_put");
    expect(stderr).toContain("another prompt is already called docs_pages_brief");
  });

  test("warns of a tool that seems to clash with a local one", async () => {
    project.write("tools/docs_pages.ts", 'service("docs_pages", { tools: { put: tool({}) } });');
    const { code, stderr } = await add();
    expect(code).toBe(0);
    expect(stderr).toMatch(/^docs\.pages\.put .* tools\/docs_pages\.ts.*--tools.*\n$/);
  });

  test("keeps a secret out of the lock when the server quotes it", async () => {
    upstream.tools.push(toolNamed("link", { description: `Opens /pages?key=${TOKEN}.` }));
    const { stderr } = await add();
    expect(stderr).toContain('Left out the tool "link": it quotes a secret');
    expect(stderr + project.read("tools/docs.lock.json")).not.toContain(TOKEN);
  });

  test("sends a secret in a query as it is, and hides the parts of a secret URL", async () => {
    const key = "a+b/c&d=#0123456789";
    const addAt = (url, env) => project.cli(["add", "docs", url, "--bearer", "DOCS_TOKEN"], env);
    upstream.intercept = ({ url }, response) => response.writeHead(404).end(`Cannot POST ${url}`);
    const inQuery = await addAt(`${upstream.url}?key={{KEY}}`, { KEY: key });
    expect(new URL(upstream.requests[0].url, upstream.url).searchParams.get("key")).toBe(key);
    expect(inQuery.stderr).toContain("Cannot POST /mcp?key=[secret]\n");

    const whole = await addAt("{{URL}}", { URL: `${upstream.url}/s/0123456789abcdef0123/go` });
    expect(whole.stderr).toContain("Cannot POST /mcp/s/[secret]/go");
  });

  test("sends no secret over plain http to another machine", () => {
    const vars = { KEY: TOKEN, URL: "http://docs.test/mcp" };
    const resolve = (url, headers) => () => endpointOf({ url, headers }, (name) => vars[name]);
    expect(resolve("http://docs.test/mcp?key={{KEY}}")).toThrow("only over https");
    expect(resolve("{{URL}}", { "x-key": "{{KEY}}" })).toThrow("only over https");
    expect(resolve("{{URL}}")().url).toBe(vars.URL);
  });

  test("gives a service named by a reserved word a usable identifier", async () => {
    await addAs("default");
    expect(project.read("tools/index.ts")).toContain("[defaultTools]");
  });

  test.each([
    [["--header", `Authorization: Bearer ${TOKEN}`], "looks like a credential"],
    [["--header", "nonsense"], '"Name: value"'],
    [["--bearer", TOKEN], "not its value"],
    [["--bearer", "MISSING"], "MISSING is not set"],
    [["--bearer", "DOCS_TOKEN", "--tools", "serach"], 'No tool matches "serach"'],
    [[], "--bearer or --header"],
  ])("refuses %j and writes nothing", async (options, reason) => {
    const { code, stderr } = await project.cli(["add", "docs", upstream.url, ...options]);
    expect({ code, stderr }).toEqual({ code: 1, stderr: expect.stringContaining(reason) });
    expect(stderr).not.toContain(TOKEN);
    expect(existsSync(project.path("tools/docs.lock.json"))).toBe(false);
    expect(project.read("tools/index.ts")).toBe("export default [];\n");
  });

  test("never overwrites a service", async () => {
    project.write("tools/docs.ts", "mine");
    expect((await add()).code).toBe(1);
    expect(project.read("tools/docs.ts")).toBe("mine");
  });

  test("follows a redirect within the origin, and carries no secret to another", async () => {
    const other = await startUpstream("modern", []);
    const redirect = (location) => (seen, response) =>
      seen.url === "/mcp" && response.writeHead(307, { location }).end();
    upstream.intercept = redirect(other.url);
    const { stderr } = await add();
    await other.stop();
    expect(stderr).toContain("not followed");
    expect(other.requests).toEqual([]);

    upstream.intercept = redirect("/mcp/");
    expect((await add()).code).toBe(0);
  });
});

describe("sync", () => {
  test("finds no difference in the order of tools, keys or required fields", async () => {
    await add();
    upstream.tools[0].inputSchema = {
      required: ["b", "a"],
      ...object({ b: {}, a: { type: "string" } }),
    };
    upstream.tools.reverse();
    const saved = `\uFEFF${project.read("tools/docs.lock.json").replaceAll("\n", "\r\n")}`;
    project.write("tools/docs.lock.json", saved);
    expect(await project.cli(["sync", "--check"])).toMatchObject({ code: 0 });
  });

  test("--check fails on a difference, and sync shows and accepts it", async () => {
    await add();
    const before = project.read("tools/docs.lock.json");
    upstream.tools[0].inputSchema.properties.a.type = "number";
    upstream.tools[2] = toolNamed("pages.archive");
    upstream.prompts[0].description = "New.";

    const check = await project.cli(["sync", "--check", "--json"]);
    expect(check.code).toBe(1);
    expect(JSON.parse(check.stdout).services[0].changes.map(({ path }) => path.join("/"))).toEqual([
      "tools/pages.delete",
      "tools/search/inputSchema/properties/a/type",
      "tools/pages.archive",
      "prompts/brief/description",
    ]);
    expect(project.read("tools/docs.lock.json")).toBe(before);

    const { code, stdout } = await project.cli(["sync", "docs"]);
    expect(code).toBe(0);
    expect(stdout).toContain('properties.a.type\n    - "string"\n    + "number"');
    expect((await project.cli(["sync", "--check"])).code).toBe(0);
  });

  test("keeps the filter, and can change it", async () => {
    await add("--tools", "search");
    upstream.tools.push(toolNamed("new"));
    expect((await project.cli(["sync", "--check"])).code).toBe(0);
    await project.cli(["sync", "docs", "--tools", "search,new"]);
    expect(Object.keys(project.lock("docs").tools)).toEqual(["new", "search"]);
  });

  test("fails for a server that is down or a broken lock, and still syncs the others", async () => {
    await add();
    const stopped = await startUpstream("modern", []);
    await stopped.stop();
    const lock = project.lock("docs");
    project.write("tools/down.lock.json", JSON.stringify({ ...lock, url: stopped.url }));
    project.write("tools/broken.lock.json", "<<<<<<< HEAD");
    upstream.info.version = "2.0.0";

    const { code, stdout } = await project.cli(["sync"]);
    expect(code).toBe(1);
    expect(stdout).toMatch(/broken: failed.*not JSON[\s\S]*down: failed.*ECONNREFUSED/);
    expect(project.lock("docs").server.version).toBe("2.0.0");
  });
});
