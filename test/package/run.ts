// Follows docs/install.md from a tarball, from a git URL and in an existing Worker, each to a
// running Worker and passing tests, and then the tutorial. It installs from the registry, so it
// takes minutes.
import assert from "node:assert/strict";
import { mkdirSync, readFileSync } from "node:fs";
import { basename, delimiter, join } from "node:path";
import { unstable_readConfig } from "wrangler";
import { existingWorker } from "./existing-worker.ts";
import { copyRepository, remove, sh, startDev, tempDir, writeFiles } from "./project.ts";
import { followTutorial } from "./tutorial.ts";

// Without this repository's own programs, and so on the Node that the machine has.
const PATH = process.env.PATH.split(delimiter)
  .filter((folder) => !folder.includes("node_modules"))
  .join(delimiter);

const userFiles = {
  "pets.json": `{
  "openapi": "3.1.0",
  "info": { "title": "Pets", "version": "1" },
  "paths": { "/pets": { "get": { "operationId": "list", "responses": {} } } }
}
`,
  "lib/shipping.ts": `/**
 * What a parcel costs to send, in cents.
 * @effect read
 */
export function quote(grams: number, express = false): number {
  return grams * (express ? 4 : 2);
}

export function send(_address: string): void {}
`,
  "test/tools/shipping.test.ts": `import { testWorker } from "toolpost/testing";
import { expect, test } from "vitest";
import { shipping } from "../../tools/shipping.generated.ts";

test("quotes a parcel", async () => {
  const { api } = await testWorker({ services: [shipping] });
  const { body } = await api("tools/shipping.quote", { grams: 50 });
  expect(body).toMatchObject({ status: "ok", output: 100 });
});
`,
  // Each line is an error unless the package's types are found and are more than \`any\`.
  "tools/typed.ts": `import { tool } from "toolpost";
import { createClient } from "toolpost/client";
import { generate } from "toolpost/generate";
import { testWorker } from "toolpost/testing";
import type services from "./index.ts";

// @ts-expect-error
tool({ description: "Has no effect.", run: () => 1 });
// @ts-expect-error
createClient<typeof services>({ url: "" }).call("notes.greet", { name: 1 });
// @ts-expect-error
generate({ sources: 1 });
// @ts-expect-error
testWorker(1);
`,
  "use-library.mjs": `import { globSync } from "node:fs";
import { createClient } from "toolpost/client";
import { generate } from "toolpost/generate";

// Commands load these late, so a dependency that the package lacks would show late too.
for (const path of globSync("node_modules/toolpost/dist/cli/*/*.js")) await import(\`./\${path}\`);

const [url, key] = process.argv.slice(2);
const { status } = await generate({ sources: ["lib/shipping.ts"], check: true });
const { output } = await createClient({ url, key }).call("shipping.quote", { grams: 7 });
console.log(status, output);
`,
};

function shellIn(cwd) {
  return (line) => {
    console.log(`${basename(cwd)}$ ${line}`);
    return sh(line, { cwd, env: { PATH } });
  };
}

async function tryPackage(cwd, source) {
  mkdirSync(cwd);
  const $ = shellIn(cwd);
  const read = (path) => readFileSync(join(cwd, path), "utf8");
  const installedFrom = () => JSON.parse(read("package.json")).dependencies.toolpost;

  await $(`npm init -y && npm install ${source}`);
  const before = installedFrom();
  await $("npx --no toolpost init");
  assert.equal(installedFrom(), before);
  await $("npm install && npm test");

  writeFiles(cwd, userFiles);
  await $("npm run toolpost -- generate lib/shipping.ts && npm run toolpost -- new notes");
  await $("npm run toolpost -- import pets pets.json --url http://127.0.0.1:1");
  // A later install must leave the scripts on a Node that is new enough.
  await $("npm install eventsource-parser");
  const tests = await $("npm test -- --reporter=verbose");
  assert.match(tests, /✓.*shipping\.test\.ts/);
  assert.match(tests, /✓.*notes\.test\.ts/);
  await $("npm run lint && npm run types");
  const { observability } = unstable_readConfig({ config: join(cwd, "wrangler.toml") });
  assert.deepEqual(
    [observability.traces.enabled, observability.redact_query_string],
    [false, true],
  );

  await $("npm run deploy -- --dry-run --outdir dist --metafile dist/meta.json");
  checkBundle(Object.keys(JSON.parse(read("dist/meta.json")).inputs));

  console.log(`${basename(cwd)}$ npm run dev`);
  const dev = await startDev({ cwd, env: { PATH } });
  try {
    const { tools } = JSON.parse(await sh(dev.curl, { cwd }));
    assert.ok(tools["shipping.quote"] && tools["pets.list"]);
    const input = '{"grams":5,"express":true}';
    assert.equal(await $(`npm run -s toolpost -- call shipping.quote '${input}'`), "20\n");
    // The example agent gains a new service's reads, but no write and nothing that was imported.
    const { agents } = JSON.parse(await sh(dev.curl.replace(/tools$/, "agents"), { cwd }));
    assert.deepEqual(
      agents[0].tools.filter((name) => /^(shipping|pets)\./.test(name)),
      ["shipping.quote"],
    );
    const used = await sh(`npm exec -c "node use-library.mjs ${dev.url} ${dev.key}"`, {
      cwd,
      env: { PATH },
    });
    assert.equal(used, "unchanged 14\n");
  } finally {
    await dev.stop();
  }

  await $("rm tools/orders.ts tools/order-view.ts tools/text.ts tools/time.ts agents/support.ts");
  await $("rm test/tools/orders.test.ts test/tools/time.test.ts");
  writeFiles(cwd, {
    "tools/index.ts": 'import { notes } from "./notes.ts";\n\nexport default [notes];\n',
    "agents/index.ts": "export default [];\n",
    "wrangler.toml": read("wrangler.toml").replace(/^MODEL.*|^\[\[d1_databases\]\](\n.+)*/gm, ""),
  });
  await $("npm test && npm run types");
}

/** An older Worker on Hono 4, with a Durable Object, a migration and tests of its own. */
async function tryExistingWorker(cwd, tarball) {
  writeFiles(cwd, existingWorker);
  const $ = shellIn(cwd);

  await $(`npm install ${tarball} && npx --no toolpost init && npm install`);
  await $("npm run toolpost -- new notes");
  assert.match(await $("npm ls hono"), /^(?!.*hono@5).*hono@4/s);
  await $("npm run types");
  assert.match(await $("npm test"), /Tests +4 passed.*Tests +1 passed/s);
  await $("npm run deploy -- --dry-run");

  const dev = await startDev({ cwd, env: { PATH } }, ["toolpost", "--", "dev"]);
  try {
    assert.equal(await (await fetch(dev.url)).text(), "1 visit");
    assert.match(await (await fetch(dev.console)).text(), /<title>Toolpost/);
    const call = `call notes.greet '{"name":"Ada"}' --session stored`;
    assert.match(await $(`npm run -s toolpost -- ${call}`), /Hello, Ada!/);
  } finally {
    await dev.stop();
  }
}

/** Unlike `Promise.all`, waits for each to end, since their folders are then removed. */
async function all(promises) {
  for (const result of await Promise.allSettled(promises)) {
    if (result.status === "rejected") throw result.reason;
  }
}

function checkBundle(inputs) {
  assert.ok(inputs.includes("node_modules/toolpost/dist/index.js"));
  const unwanted =
    /toolpost\/dist\/(cli|testing)\/|node_modules\/(commander|typescript|ts-json-schema-generator|vitest)\//;
  assert.deepEqual(
    inputs.filter((path) => unwanted.test(path)),
    [],
  );
  const zods = new Set(inputs.flatMap((path) => /.*node_modules\/zod\//.exec(path) ?? []));
  assert.deepEqual([...zods], ["node_modules/zod/"]);
}

const temp = tempDir();
try {
  const clone = join(temp, "clone");
  copyRepository(clone);
  const $ = shellIn(clone);
  await $("git add . && git -c user.name=test -c user.email=test@example.com commit -qm test");

  const fromTarball = async () => {
    await $("npm ci");
    const tarball = (await $("npm pack --silent")).trim();
    await all([
      tryPackage(join(temp, "from-tarball"), join(clone, tarball)),
      tryExistingWorker(join(temp, "existing"), join(clone, tarball)),
    ]);
    await followTutorial(join(temp, "tutorial"), join(clone, tarball), { PATH });
  };
  await all([fromTarball(), tryPackage(join(temp, "from-git"), `git+file://${clone}`)]);
  console.log("All four work.");
} finally {
  remove(temp);
}
