import { spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { root } from "../../support/aliases.ts";

/** Runs the import check on a project of these files. */
function check(files) {
  const cwd = mkdtempSync(join(tmpdir(), "toolpost-imports-"));
  onTestFinished(() => rmSync(cwd, { recursive: true }));
  for (const [path, code] of Object.entries(files)) {
    mkdirSync(dirname(join(cwd, path)), { recursive: true });
    writeFileSync(join(cwd, path), `${code}\nexport type T = 1;\n`);
  }
  const script = join(root, "scripts/check-imports.mjs");
  const { status, stderr } = spawnSync(process.execPath, [script], { cwd, encoding: "utf8" });
  return { status, problems: stderr.split("\n").slice(0, -2).sort() };
}

test("imports that run downward pass, and so does text that only looks like one", () => {
  const files = {
    "src/index.ts": 'export * from "./worker.ts";',
    "src/worker.ts": 'import "./serve/http/a.ts";',
    "src/serve/http/a.ts": 'import "../b.ts"; import "../../util/c.ts";',
    "src/serve/b.ts": "",
    "src/util/c.ts": 'const sample = `\nimport "../index.ts";`;',
  };
  expect(check(files)).toEqual({ status: 0, problems: [] });
});

test("each way to break the order is named", () => {
  const files = {
    "src/util/up.ts": 'import type { T as U } from "../api/a.ts";',
    "src/api/a.ts": 'import type { T as U } from "./b.ts";',
    "src/api/b.ts": 'export type { T as U } from "./a.ts";',
    "src/calls/sideways.ts": 'await import("../models/m.ts");',
    "src/models/m.ts": "",
    "src/serve/shortcut.tsx": 'import "../sessions/s.ts";',
    "src/sessions/s.ts": "",
    "src/worker.ts": 'import "../tools/orders.ts";',
    "tools/orders.ts": "",
    "src/loose.ts": "",
    "src/new/folder.ts": "",
  };
  expect(check(files)).toEqual({
    status: 1,
    problems: [
      "A cycle: src/api/a.ts → src/api/b.ts → src/api/a.ts",
      "src/calls/sideways.ts may not import src/models/m.ts.",
      "src/loose.ts has no place in the order.",
      "src/new/folder.ts has no place in the order.",
      "src/serve/shortcut.tsx may not import src/sessions/s.ts.",
      "src/util/up.ts may not import src/api/a.ts.",
      "src/worker.ts may not import tools/orders.ts.",
    ],
  });
});
