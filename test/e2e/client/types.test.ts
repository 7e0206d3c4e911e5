import { spawnSync } from "node:child_process";
import { expect, test } from "vitest";
import { root } from "../../support/aliases.ts";

test.each([
  ["direct calls are typed from the services", "tsconfig.json"],
  ["the client needs only a browser's types", "tsconfig.dom.json"],
])("%s", (_claim, config) => {
  const args = [
    "node_modules/typescript/bin/tsc",
    "-p",
    `test/e2e/fixtures/client-types/${config}`,
  ];
  const { status, stdout } = spawnSync("node", args, { cwd: root, encoding: "utf8" });
  expect({ status, stdout }).toEqual({ status: 0, stdout: "" });
});
