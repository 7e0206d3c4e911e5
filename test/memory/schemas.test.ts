import { describe, expect, test } from "vitest";
import { underCap } from "./harness.ts";

/** Just under the limit on a body. */
const FULL = 4_100_000;
/** Parsing and copying the widest body takes over a second by itself. */
const MAX_CPU_MS = 4000;

const nest = (depth, leaf, wrap) => Array.from({ length: depth }).reduce(wrap, leaf);
const filled = (item, size = FULL) => `[${Array(Math.floor(size / (item.length + 1))).fill(item)}]`;
const keyed = (prefix, item, count) =>
  `{${Array.from({ length: count }, (_, n) => `"${prefix}${n.toString(36)}":${item}`)}}`;
const node = (content) => `{"type":"cell","content":${content}}`;
const doc = (depth, leaf) => nest(depth, leaf, (inner) => node(`[${inner}]`));
const not = (depth, leaf) => nest(depth, leaf, (inner) => `{"not":${inner}}`);

const OK = /"status":"ok"/;
const TOO_MUCH = /too much work/;
const TOO_MANY = /"code":"too_large"/;
const either = (...patterns) => new RegExp(patterns.map(({ source }) => source).join("|"));

/** Each is a name, a tool, its argument as JSON, and what the answer must say. */
const CASES = [
  ["a deep document", "tagged", () => doc(30, '{"type":"item","text":"x"}'), OK],
  ["a deep document under a plain union", "untagged", () => doc(30, '{"type":"item"}'), OK],
  ["a bad leaf in a document", "untagged", () => doc(30, '{"type":"item","text":1}'), /\.text: /],
  ["a large document", "tagged", () => node(filled(doc(3, '{"type":"item"}'))), OK],
  [
    "a large document under a plain union",
    "untagged",
    () => node(filled(doc(3, '{"type":"item"}'))),
    OK,
  ],
  [
    "a document of bad leaves",
    "untagged",
    () => node(filled(node(filled('{"type":1}', 120)))),
    /content\[0\]/,
  ],
  ["branches that share a field", "filter", () => not(60, '"x"'), OK],
  ["a bad leaf under them", "filter", () => not(60, "1"), /not\.not/],
  [
    "many chains of them",
    "filter",
    () => `{"all":${filled(not(50, '"x"'), FULL / 2)}}`,
    either(OK, TOO_MUCH),
  ],
  [
    "a tree of bad leaves",
    "tree",
    () => nest(17, "1", (t) => `{"left":${t},"right":${t}}`),
    /left\.left/,
  ],
  [
    "a recursive intersection",
    "both",
    () => nest(60, '{"n":true}', (t) => `{"next":${t}}`),
    /next\.n: /,
  ],
  ["a million failing checks", "words", () => filled('""'), /v\[0\]: /],
  ["a million passing checks", "words", () => filled('"a"'), OK],
  ["a record of bad values", "record", () => keyed("k", '""', 360_000), /v\.k0: /],
  ["a record of bad keys", "record", () => keyed("x", '""', 360_000), /v\.x0: /],
  [
    "unknown fields under an intersection",
    "closed",
    () => keyed("x", "0", 400_000),
    either(OK, /unknown field/, TOO_MUCH),
  ],
  ["rows to coerce", "rows", () => filled('{"id":"1"}'), either(OK, /v\[0\]\.id: /)],
  ["empty rows", "rows", () => filled("{}"), TOO_MANY],
  ["as many rows as are allowed", "rows", () => filled("{}".padEnd(8)), OK],
  [
    "sparse keys as text",
    "lists",
    () => JSON.stringify([filled('{"999":0}', FULL / 2)]),
    /v\[0\]: /,
  ],
  ["rows as text", "rows", () => JSON.stringify(filled("{}")), /v: /],
  [
    "lists as texts",
    "lists",
    () =>
      filled(
        JSON.stringify(
          filled(
            nest(30, "", (t) => `[${t}]`),
            1000,
          ),
        ),
      ),
    /v\[\d+\]: /,
  ],
  ["two million scalars under a union", "scalars", () => filled("1"), OK],
  ["any JSON, nested", "json", () => filled(nest(60, "", (t) => `[${t}]`)), TOO_MANY],
  [
    "any JSON, with many shapes",
    "json",
    () => `[${Array.from({ length: 100_000 }, (_, n) => `{"k${n.toString(36)}":0}`)}]`,
    either(OK, TOO_MUCH),
  ],
  ["an async refinement on each item", "awaited", () => filled('"a"'), either(OK, TOO_MUCH)],
];

const letters = (count) => "a".repeat(count);
const PLAIN_CASES = [
  ["a pattern that backtracks", "sentence", () => `"${letters(40)}!"`, /v: must match/],
  ["the same on a full body", "sentence", () => `"${letters(FULL)}!"`, /v: must match/],
  ["a lookahead that backtracks", "password", () => `"${letters(5000)}!"`, /v: must match/],
  ["a file in base64", "base64", () => `"${letters(FULL)}"`, OK],
  ["nested counts", "counted", () => `"${letters(5000)}"`, TOO_MUCH],
  ["many long counts", "manyCounted", () => `"${letters(FULL)}"`, TOO_MUCH],
  ["a long host", "formats", () => `{"url":"http://${letters(60)}:8080/x"}`, OK],
  ["a file as a URI", "formats", () => `{"uri":"data:image/png;base64,${letters(FULL)}"}`, OK],
  ["many unique items", "unique", () => `[${Array.from({ length: 500_000 }, (_, n) => n)}]`, OK],
  [
    "unique items, nested",
    "unique",
    () => nest(60, `"${letters(FULL)}"`, (t) => `[${t},0]`),
    either(OK, TOO_MUCH),
  ],
  ["references that multiply", "diamonds", () => '{"a":null}', OK],
  ["the same over a number", "diamonds", () => "1", TOO_MUCH],
];

async function expectAnswer(post, tool, argument, expected) {
  const { text, cpuMs } = await post(`tools/${tool}`, `{"v":${argument}}`);
  expect(text.slice(0, 5000)).toMatch(expected);
  expect(cpuMs).toBeLessThan(MAX_CPU_MS);
}

describe.each(["zod-in", "zod-out", "json-in", "json-out"])("%s", (service) => {
  test.each(CASES)("%s", (_name, tool, argument, expected) =>
    underCap("schemas", ({ post }) =>
      expectAnswer(post, `${service}.${tool}`, argument(), expected),
    ),
  );
});

test.each(PLAIN_CASES)("%s", (_name, tool, argument, expected) =>
  underCap("schemas", ({ post }) => expectAnswer(post, `plain.${tool}`, argument(), expected)),
);

test("no format is slow on any of the texts that trouble one", () =>
  underCap("schemas", async ({ post }) => {
    const formats =
      `date-time duration uri uri-reference iri uri-template url email idn-email hostname
      idn-hostname ipv6 regex json-pointer`.split(/\s+/);
    for (const piece of ["a", "a:", "/", "%41", "é", "{a", "\\p{L}", "1."]) {
      for (const size of [40, 4000, FULL / 2]) {
        const text = `http://${piece.repeat(size / piece.length)}\0`;
        const fields = size > 4000 ? [["uri"], ["iri"], ["url"], ["regex"]] : [formats];
        for (const names of fields) {
          const argument = JSON.stringify(Object.fromEntries(names.map((name) => [name, text])));
          await expectAnswer(post, "plain.formats", argument, /"status":/);
        }
      }
    }
  }));

test.each([
  ["plain.diamonds", 1],
  ["plain.counted", letters(30_000)],
])("a full batch of calls to %s that each use up their budget", (method, v) =>
  underCap("schemas", async ({ post }) => {
    const batch = Array.from({ length: 128 }, (_, id) => ({
      jsonrpc: "2.0",
      id,
      method,
      params: { v },
    }));
    const { text, cpuMs } = await post("execute", batch);
    expect(JSON.parse(text).filter(({ error }) => TOO_MUCH.test(error.message))).toHaveLength(128);
    expect(cpuMs).toBeLessThan(MAX_CPU_MS);
  }),
);

test("trees of ever new shapes leave nothing behind", () =>
  underCap("schemas", async ({ post, keptMb }) => {
    const treeOf = (n) =>
      Array.from({ length: 50 }).reduce(
        (inner, _, depth) => ({ [(n >> (depth % 13)) & 1 ? "left" : "right"]: inner }),
        {},
      );
    const send = async (from) => {
      const batch = Array.from({ length: 100 }, (_, id) => {
        const method = id % 2 ? "zod-in.tree" : "json-in.tree";
        return { jsonrpc: "2.0", id, method, params: { v: treeOf(from + id) } };
      });
      const answers = JSON.parse((await post("execute", batch)).text);
      expect(answers.map(({ result }) => result)).toEqual(Array(100).fill("taken"));
    };
    await send(0);
    const before = await keptMb();
    for (let from = 100; from < 7000; from += 100) await send(from);
    expect((await keptMb()) - before).toBeLessThan(3);
  }));
