import { existsSync } from "node:fs";
import { describe, expect, onTestFinished, test } from "vitest";
import { generate } from "../../../src/cli/generate/index.ts";
import { lineOf } from "../../../src/cli/generate/options.ts";
import { createProject } from "../fixtures/generate/project.ts";

const MATH = `/**
 * Add two numbers,
 * exactly.
 * @param a The first,
 * on two lines.
 * @effect read
 */
export function add(a: number, b: number) { return a + b; }
export const reset = () => {};
`;

async function setUp(files) {
  const project = await createProject({
    // The smallest standard library that the sources need, because it loads fastest.
    "tsconfig.json": `{ "compilerOptions": { "lib": ["es2020"], "allowImportingTsExtensions": true } }`,
    ...files,
  });
  onTestFinished(project.remove);
  const run = (options) => generate({ root: project.folder, sources: ["math.ts"], ...options });
  return { ...project, generate: run };
}

/** The descriptions of the functions in `source`, by name. */
async function describeSource(source, files) {
  const project = await setUp({ "math.ts": source, ...files });
  const { file } = await project.generate({ format: "map" });
  return (await import(`${project.folder}/${file}`)).math;
}

describe("the command", () => {
  test("writes, lists and checks a service", async () => {
    const project = await setUp({ "math.ts": MATH, "tools/index.ts": "export default [];\n" });
    const missing = await project.cli("math.ts", "--check");
    expect(missing).toMatchObject({ code: 1, stderr: expect.stringContaining("out of date") });
    expect(existsSync(`${project.folder}/tools/math.generated.ts`)).toBe(false);

    expect(JSON.parse((await project.cli("math.ts", "--json")).stdout)).toEqual({
      file: "tools/math.generated.ts",
      status: "written",
      exportName: "math",
      listing: "listed",
      leftOut: [],
      tools: [
        { name: "math.add", effect: "read", source: "math.ts:8" },
        { name: "math.reset", effect: "write", source: "math.ts:9" },
      ],
    });
    expect(await project.read("tools/index.ts")).toContain("export default [math];");
    expect((await project.cli("math.ts", "--check")).code).toBe(0);
  });

  test("says what it left out, and writes the rest", async () => {
    const rest = "export const now = () => new Date();\nexport function go(done?: () => void) {}";
    const project = await setUp({ "math.ts": MATH + rest });
    const { code, stdout, stderr } = await project.cli("math.ts");
    expect([code, stdout.match(/math\.\w+$/gm)]).toEqual([
      0,
      ["math.add", "math.go", "math.reset"],
    ]);
    expect(stderr).toContain("Left out:\n  math.ts:10: now: result has the type Date");
    expect(stderr).toContain("Served in part:\n  math.ts:11: go: the optional done is left out");
  });

  test("exits with 1 and the reason when nothing can be served", async () => {
    const project = await setUp({ "math.ts": "export const now = () => new Date();" });
    const { code, stderr } = await project.cli("math.ts");
    expect(code).toBe(1);
    expect(stderr).toContain("math.ts:1: now: result has the type Date, which cannot cross JSON");
  });
});

describe("files", () => {
  test("a byte order mark and CRLF change nothing, in the source or the output", async () => {
    const asOnWindows = (text) => `\uFEFF${text.replaceAll("\n", "\r\n")}`;
    const project = await setUp({ "math.ts": MATH });
    const { code, file } = await project.generate();
    await project.write("math.ts", asOnWindows(MATH));
    await project.write(file, asOnWindows(code));
    expect(await project.generate({ check: true })).toMatchObject({ status: "unchanged", code });
    await project.write("math.ts", MATH.replace("b: number", "b: 1"));
    expect((await project.generate({ check: true })).status).toBe("stale");
    expect(await project.read(file)).toBe(asOnWindows(code));
  });

  test("a file that was not generated is kept", async () => {
    const project = await setUp({ "math.ts": MATH, "tools/mine.ts": "// Mine.\n" });
    for (const out of ["tools/mine.ts", "math.ts"]) {
      const before = await project.read(out);
      await expect(project.generate({ out })).rejects.toThrow("was not generated");
      expect(await project.read(out)).toBe(before);
    }
  });

  test("nothing is written when the service cannot be listed", async () => {
    const project = await setUp({ "math.ts": MATH, "tools/index.ts": "export default all();" });
    await expect(project.generate()).rejects.toThrow("import { math }");
    expect(existsSync(`${project.folder}/tools/math.generated.ts`)).toBe(false);
    expect((await project.generate({ list: false })).listing).toBe("unlisted");
  });

  test("a listed service is not replaced by another export", async () => {
    const project = await setUp({ "math.ts": MATH, "tools/index.ts": "export default [];" });
    const { file: out, code } = await project.generate();
    for (const change of [{ const: "sums" }, { format: "list" }]) {
      await expect(project.generate({ out, ...change })).rejects.toThrow("lists math from");
    }
    expect(await project.read(out)).toBe(code);
  });

  test("a folder gives each function once, without tests or earlier output", async () => {
    const project = await setUp({
      "my-lib/index.ts": `export * from "./deep/math.ts"; export type { b } from "../b.ts";`,
      "b.ts": "export function b() {}",
      "my-lib/deep/math.ts": MATH,
      "my-lib/last.ts": "export default function last() {}",
      "my-lib/math.test.ts": "export function helper() {}",
      "my-lib/node_modules/x/index.ts": "export function foreign() {}",
    });
    const options = { sources: ["my-lib/"], out: "my-lib/my-tools.ts" };
    const { tools, exportName } = await project.generate(options);
    expect(tools.map(({ name }) => name)).toEqual([
      "my-tools.add",
      "my-tools.last",
      "my-tools.reset",
    ]);
    expect(exportName).toBe("myTools");
    const sources = ["my-lib/last.ts", "my-lib/index.ts", "my-lib"];
    expect((await project.generate({ ...options, sources })).status).toBe("unchanged");
  });

  test("prefix picks functions, and const names a list", async () => {
    const project = await setUp({ "math.ts": `${MATH}export function bad(at: Date) {}` });
    const result = await project.generate({ prefix: "ad", const: "specs", format: "list" });
    const { specs } = await import(`${project.folder}/${result.file}`);
    expect(specs).toMatchObject([{ name: "add", description: "Add two numbers,\nexactly." }]);
    expect(result.listing).toBeUndefined();
  });

  test.each([
    [{ sources: ["nowhere"] }, "nowhere does not exist"],
    [{ sources: ["tsconfig.json"] }, "is not a TypeScript module"],
    [{ prefix: "zz" }, 'starts with "zz"'],
    [{ const: "class" }, "cannot be an export's name"],
    [{ const: "a; b" }, "cannot be an export's name"],
    [{ name: "a.b" }, "cannot name a service"],
    [{ out: "tools" }, "--out names a TypeScript module"],
    [{ format: "yaml" }, "service, list, map"],
  ])("%j is refused", async (options, message) => {
    const project = await setUp({ "math.ts": MATH });
    await expect(project.generate(options)).rejects.toThrow(message);
  });
});

describe("types", () => {
  test("enums, utility types, generics, namesakes and ambient types", async () => {
    const { f, g } = await describeSource(
      `import type { Item as Other } from "./other.ts";
      enum Size { Small = "s", Large = "l" }
      enum Level { Low, High }
      interface Item { id: string; secret: string }
      interface Page<T> { items: T[] }
      export function f(size: Size, level: Level | null, page: Page<Omit<Item, "secret">>, zone: Zone) {}
      export function g(a: Item, b: Item, c: Other, d: Other) {}`,
      { "other.ts": "export interface Item { n: number }", "zone.d.ts": "type Zone = 'eu';" },
    );
    const closed = { type: "object", additionalProperties: false };
    const item = { ...closed, properties: { id: { type: "string" } }, required: ["id"] };
    expect(f.parameters.properties).toEqual({
      size: { type: "string", enum: ["s", "l"] },
      level: { type: ["null", "number"], enum: [null, 0, 1] },
      page: {
        ...closed,
        properties: { items: { type: "array", items: item } },
        required: ["items"],
      },
      zone: { type: "string", const: "eu" },
    });
    expect(g.parameters.properties.c).toEqual({ $ref: "#/$defs/Item-2" });
    expect(g.parameters.$defs["Item-2"].required).toEqual(["n"]);
    expect(g.parameters.$defs.Item.required).toEqual(["id", "secret"]);
  });

  test("a type that is shared at every level is written once", async () => {
    const levels = Array.from(
      { length: 40 },
      (_, n) => `interface T${n + 1} { a: T${n}; b: T${n} }`,
    );
    const { f } = await describeSource(
      `interface T0 { n: number }\n${levels.join("\n")}\nexport function f(t: T40) {}`,
    );
    expect(Object.keys(f.parameters.$defs)).toHaveLength(40);
  });

  test("a user's own ToolContext or Env is data", async () => {
    const { f } = await describeSource(`interface ToolContext { a: 1 }
      type Env = "test" | "live";
      export function f(ctx: ToolContext, env: Env) {}`);
    expect(f.parameters.required).toEqual(["ctx", "env"]);
  });

  test("the Worker's Env is no part of the input, under any name", async () => {
    const { f } = await describeSource("export function f(a: Env, b: Cloudflare.Env, n: 1) {}", {
      "env.d.ts": `declare namespace Cloudflare { interface Env { KEY: string } }
        interface Env extends Cloudflare.Env {}`,
    });
    expect(Object.keys(f.parameters.properties)).toEqual(["n"]);
  });

  test("a default is shown unless it is free text", async () => {
    const { f } = await describeSource(`const TOKEN = "hush";
      export function f(token = TOKEN, order: "up" | "down" = "up", all = false) {}`);
    expect(f.parameters.properties).toMatchObject({
      order: { default: "up" },
      all: { default: false },
    });
    expect(JSON.stringify(f)).not.toContain("hush");
  });

  test("an override does not inherit an effect", async () => {
    const { f } = await describeSource(`class A {\n/** @effect read */\nf() {} }
      export class B extends A { f() {} }`);
    expect(f.effect).toBe("write");
  });

  test("a user's own Error is data", async () => {
    const { f } = await describeSource(`interface Error { code: string; stack?: string }
      export function f(error: Error): { errors: Error[] } { return { errors: [error] }; }`);
    expect(f.parameters.required).toEqual(["code"]);
    expect(f.returns.properties.errors.items.required).toEqual(["code"]);
  });

  test("optional callbacks, and choices that JSON lacks, are no part of the input", async () => {
    const { f, g } = await describeSource(`interface Logger { info(text: string): void }
      interface Options { n: number; onDone?(): void; retry?: (() => void) | null; log?: Logger }
      export function f(options: Options, then?: Function) {}
      export function g(at: Date | string, delay?: number | (() => number)) {}`);
    expect(Object.keys(f.parameters.properties)).toEqual(["n"]);
    expect(g.parameters.properties).toEqual({ at: { type: "string" }, delay: { type: "number" } });
  });

  test("each function that is left out has its file, line and reason", async () => {
    const cases = [
      ["export function a(at: Date) {}", "a: at has the type Date, .*ISO 8601"],
      ["export function b(x: { m: Map<string, 1>[] }) {}", "b: x.m\\[\\] has the type Map"],
      ["export async function c() { return { n: 1n }; }", "c: result.n has the type bigint"],
      ["export function d(done: () => void) {}", "d: done .*it is a function"],
      ["class P { x = 1 } export const e = () => new P();", "e: result .*class instance"],
      ["export function f(s?: null | symbol) {}", "f: s has the type symbol"],
      ["export function g<T>(x: T) {}", "g: it is generic"],
      [
        "export function h(x: 1): 1; export function h(x: 2): 2; export function h(x) { return x }",
        "h: it is overloaded",
      ],
      ["export function i(x: Missing) {}", "i: x has a type that cannot be resolved"],
      ["/** @effect raed */ export function j() {}", 'j: @effect is .* not "raed"'],
      ["/** @efect read */ export function k() {}", "k: @efect is not a tag"],
      ["export class L { constructor(key: string) {} l() {} }", "l: its class needs key"],
      ["export function* m() { yield 1; }", "m: result has the type Generator"],
      ["type N<T> = { n: N<T[]> }; export function n(x: N<1>) {}", "n: .*nests more than"],
      ["export function o(/** @pattern ( */ x: string) {}", "o: its schema cannot be used"],
      ["export function p(/** @minimum one */ x: number) {}", "p: @minimum takes only a number"],
      ["export class Q { q() {} } export function q() {}", "q: the name is also used"],
      ["export function $r() {}", "\\$r: a tool's name"],
      ["export function s(x: { p: Promise<1> }) {}", "s: x.p has the type Promise"],
      ["export const t = () => new TypeError();", "t: result has the type TypeError"],
      ["export function u(before?: Date) {}", "u: before has the type Date"],
      ["export function v(...steps: (() => void)[]) {}", "v: steps.. .*it is a function"],
      // A cycle that fails after its other half has been read.
      ["type W = { x: X; at: Date }; export function w(w: W) {}", "w: w.at has the type Date"],
      ["export default () => 1;", "default: a default export needs a name"],
    ];
    const project = await setUp({
      "math.ts": [
        ...cases.map(([source]) => source),
        "type X = { w?: W }; export function x(x: X) {}",
        "export class Y { constructor(key: string) {} y() {} } export function y() {}",
        `import type { Event } from "./event.ts"; export function z(event: Event) {}`,
      ].join("\n"),
      "event.ts": "export interface Event {\n  at: Date;\n}",
    });
    const { tools, leftOut } = await project.generate();
    expect(tools.map(({ name }) => name)).toEqual(["math.y"]);
    const message = leftOut.map(lineOf).join("\n");
    for (const [index, [, reason]] of cases.entries()) {
      expect.soft(message).toMatch(new RegExp(`^math.ts:${index + 1}: ${reason}`, "m"));
    }
    expect(message).toContain("event.ts:2: z: event.at has the type Date");
  });

  test("a syntax error stops it", async () => {
    const project = await setUp({ "math.ts": "\nexport function f(a: {) {}" });
    await expect(project.generate()).rejects.toThrow(/^math.ts:2: /);
  });
});
