// Runs at install time. Wrangler needs Node 22.19 or later, and npm scripts look in
// node_modules/.bin first, so a Node linked there serves all of them.
import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, rmSync, symlinkSync } from "node:fs";

const [major, minor] = process.versions.node.split(".").map(Number);

if (major < 22 || (major === 22 && minor < 19)) {
  if (!existsSync(".node/bin/node")) {
    const create = ["create", "-yq", "-p", "./.node", "--override-channels", "-c", "conda-forge"];
    if (spawnSync("micromamba", [...create, "nodejs=24"], { stdio: "inherit" }).status !== 0) {
      console.error(`Node ${process.versions.node} is too old. Install Node 24 (22.19 at least).`);
      process.exit(1);
    }
  }
  mkdirSync("node_modules/.bin", { recursive: true });
  rmSync("node_modules/.bin/node", { force: true });
  symlinkSync("../../.node/bin/node", "node_modules/.bin/node");
}
