import { cp } from "node:fs/promises";
import { afterAll, beforeAll, expect, test } from "vitest";
import { root } from "../../support/aliases.ts";
import { startWorker } from "../../support/worker.ts";
import { createProject } from "../fixtures/generate/project.ts";

const ENTRY = `import { createWorker } from "toolpost";
import services from "./tools/index.ts";

const { fetch, Session, Directory } = createWorker({ services, agents: [] });
export { Session, Directory };
export default { fetch };
`;

let project: Awaited<ReturnType<typeof createProject>>;
let worker: Awaited<ReturnType<typeof startWorker>>;

beforeAll(async () => {
  project = await createProject({ "worker.ts": ENTRY, "tools/index.ts": "export default [];\n" });
  for (const path of ["lib", "shared.ts"]) {
    await cp(`${root}test/e2e/fixtures/generate/${path}`, `${project.folder}/${path}`, {
      recursive: true,
    });
  }
  await project.configure();
  // Not named *.generated.ts, which the template's Biome skips.
  const generated = await project.cli("lib", "--out", "tools/shop.ts");
  expect(generated.code, generated.stderr).toBe(0);
  worker = await startWorker(`${project.folder}/worker.ts`, { vars: { CURRENCY: "EUR" } });
});

afterAll(async () => {
  await worker?.close();
  await project.remove();
});

const line = { sku: "tea", price: 300 };

test.each([
  ["total", { lines: [line, { ...line, note: null }] }, 1100],
  ["total", { lines: [line], shipping: 100, speed: "fast" }, 500],
  ["total", { lines: [], shipping: null }, 500],
  ["refund", { id: "ord_1", cents: 5 }, { by: "admin", cents: 5 }],
  ["forget", { _id: "a" }, null],
  ["count", { name: "a", children: [{ name: "b", children: [{ name: "c" }] }] }, 3],
  ["pay", { kind: "credit", cents: 1 }, "credit"],
  ["search", {}, { limit: 10 }],
  ["search", { limit: 1 }, { limit: 1 }],
  ["find", { name: "tea" }, { name: "tea", children: [{ name: "green" }] }],
  ["find", { name: "coffee" }, null],
  ["join", { separator: "-", words: ["a", "b"] }, "a-b"],
  ["join", { separator: "-" }, ""],
  ["locate", { point: [1, "a"], stock: { 7: true } }, [[1, "a"], { 7: true }]],
  ["repeat", { text: "ab" }, "abab"],
  ["ship", { sku: "tea", count: 2 }, { sku: "tea", count: 2, given: false }],
  ["whoami", {}, "admin"],
  ["twice", { value: 4 }, 8],
  ["price", { cents: 250 }, "2.5 EUR"],
  ["isOpen", {}, true],
  ["version", {}, 3],
  ["currency", {}, "EUR"],
])("%s(%j) answers", async (name, input, output) => {
  const { body } = await worker.api(`tools/shop.${name}`, input);
  expect(body).toMatchObject({ status: "ok" });
  expect(body.outputError).toBeUndefined();
  expect(body.output ?? null).toEqual(output);
});

test("a result loses the fields that its type does not have", async () => {
  expect((await worker.api("tools/shop.rows", {})).body.output).toEqual({
    payments: [
      { kind: "card", last4: "1234" },
      { kind: "credit", cents: 5 },
    ],
    byName: { tea: { name: "tea", children: [{ name: "green" }] } },
    raw: { name: "green", cost: 1 },
  });
});

test("content blocks pass through", async () => {
  const { body } = await worker.api("tools/shop.greet", { email: "a@example.com", tags: ["vip"] });
  expect(JSON.stringify(body.output)).toContain("Hello, a@example.com");
});

test.each([
  ["total", { lines: [], tip: 1 }, "tip"],
  ["total", { lines: [{ ...line, colour: "red" }] }, "colour"],
  ["total", { lines: [{ ...line, price: 0 }] }, "price"],
  ["total", { lines: [], speed: "warp" }, "speed"],
  ["total", {}, "lines"],
  ["refund", { id: "1", cents: 5 }, "id"],
  ["refund", { id: "ord_1", cents: 5, ctx: {} }, "ctx"],
  ["refund", { id: "ord_1", cents: 20_000 }, "Too much."],
  ["count", { name: "a", children: [{ name: "b", extra: 1 }] }, "extra"],
  ["pay", { kind: "card", last4: "1234", cents: 1 }, "cents"],
  ["locate", { point: [1, "a", true, 4], stock: {} }, "point"],
  ["locate", { point: [1, "a"], stock: { seven: true } }, "seven"],
  ["greet", { email: "a", tags: ["old"] }, "tags"],
  ["currency", { env: { CURRENCY: "USD" } }, "env"],
])("%s(%j) is refused", async (name, input, cause) => {
  const { body } = await worker.api(`tools/shop.${name}`, input);
  expect(body.error.message).toContain(cause);
});

test("the catalog has the public functions, with their comments and effects", async () => {
  const { tools } = (await worker.api("tools")).body;
  expect(Object.keys(tools).map((name) => name.replace("shop.", ""))).toEqual(
    "count currency find forget greet isOpen join locate pay price quote refund repeat rows search ship total twice version whoami".split(
      " ",
    ),
  );
  expect(tools["shop.total"]).toMatchObject({
    description: "Add up an order. See Line for its parts.",
    effect: "read",
    returns: { type: "number", description: "The total in cents." },
    parameters: {
      required: ["lines"],
      properties: {
        lines: {
          description: "What is in the basket.",
          items: { properties: { sku: { type: "string", description: "What was bought." } } },
        },
        shipping: { description: "The fee in cents.", default: 500 },
      },
    },
  });
  expect(tools["shop.refund"]).toMatchObject({
    effect: "write",
    parameters: { properties: { id: { description: "The order to refund." } } },
  });
  expect(tools["shop.forget"].effect).toBe("idempotent");
  expect(tools["shop.twice"].description).toBe("Double a number.");
  const source = await project.read("lib/shop.ts");
  expect(tools["shop.quote"].description).toBe(/"Quotes".*stay text\./.exec(source)[0]);
});

test("every format passes the template's lint and types", async () => {
  for (const format of ["list", "map"]) {
    const result = await project.cli("lib", "--format", format, "--out", `tools/${format}.ts`);
    expect(result.code, result.stderr).toBe(0);
  }
  const lint = await project.bin("biome", "check", "--error-on-warnings", "tools");
  expect(lint.code, lint.stderr).toBe(0);
  expect(lint.stderr).toContain("Checked 4 files");
  expect(await project.bin("tsc")).toMatchObject({ code: 0, stdout: "" });
});
