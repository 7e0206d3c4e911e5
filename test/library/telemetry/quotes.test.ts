import { service } from "toolpost";
import { scriptedModel, testWorker } from "toolpost/testing";
import { expect, onTestFinished, test, vi } from "vitest";
import * as z from "zod";
import { withTools } from "../support.ts";

const PRIVATE = { who: "Zoë.Quist@example.org", card: "4242 4242 4242 4242", pin: 90817 };

function quote(value) {
  throw new Error(`Rejected: ${JSON.stringify(value)}`);
}

function exceptions() {
  const spy = vi.spyOn(console, "error").mockImplementation(() => {});
  onTestFinished(() => spy.mockRestore());
  return () => spy.mock.calls.map(([line]) => JSON.parse(line).error);
}

const once = { retry: { attempts: 1 } };
const call = ["tools/s.t", PRIVATE];
const run = (fields) => ["runs", { agent: "a", input: "Go.", ...fields }];
const docs = service("docs", {
  prompts: { p: { description: "d", input: z.object({ who: z.string() }), get: quote } },
  resources: { r: { description: "d", uri: "docs://{who}", read: quote } },
});

test.each([
  ["a read", { ...once, run: quote }, {}, call],
  ["a write", { effect: "write", run: quote }, {}, call],
  [
    "a tool that escapes it",
    { ...once, run: ({ card }) => quote(new URLSearchParams({ card }).toString()) },
    {},
    call,
  ],
  ["a tool that shouts it", { ...once, run: ({ who }) => quote(who.toUpperCase()) }, {}, call],
  ["a schema", { input: z.looseObject({}).refine(quote) }, {}, call],
  ["an approval rule", { approval: quote }, {}, call],
  ["an after hook", { run: () => PRIVATE }, { hooks: { afterToolCall: quote } }, ["tools/s.t", {}]],
  ["a prompt", {}, { services: [docs] }, [`prompts?name=docs.p&who=${PRIVATE.who}`]],
  ["a resource", {}, { services: [docs] }, [`resources?uri=docs://${PRIVATE.who}`]],
  [
    "instructions",
    {},
    { agent: { instructions: ({ context }) => quote(context) }, model: scriptedModel([]) },
    run({ context: PRIVATE }),
  ],
  [
    "a provider",
    {},
    { model: scriptedModel(({ messages }) => quote(messages)) },
    run({ input: PRIVATE.who }),
  ],
])(
  "the exception of %s is logged without the data that it quotes",
  async (_, fields, options, request) => {
    const logged = exceptions();
    const { api } = await testWorker(withTools({ t: { run: () => 1, ...fields } }, options));
    await api(...request);
    const [text] = logged();
    expect(text).toMatch(/^Error: Rejected: .*\[data\].*\n {4}at .*quote/);
    expect(
      logged()
        .map((one) => one.split("\n")[0])
        .join(),
    ).not.toMatch(/zoë|quist|4242|90817/i);
  },
);

test("the excerpt of a JSON error, and the end of a long message, are left out too", async () => {
  const logged = exceptions();
  const tools = {
    parse: { ...once, run: ({ text }) => JSON.parse(text) },
    long: { ...once, run: quote },
  };
  const { api } = await testWorker(withTools(tools));
  await api("tools/s.parse", { text: "card 4242424242424242 and so on, for a while" });
  await api("tools/s.long", { text: "4242".repeat(100_000) });
  expect(logged().map((text) => text.split("\n")[0])).toEqual([
    "SyntaxError: Unexpected token 'c', [data] is not valid JSON",
    'Error: Rejected: {"text":"…',
  ]);
});
