import { execFile } from "node:child_process";
import { writeFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { promisify } from "node:util";
import { root, runtime, scratch } from "./project.ts";

const bundles = new Map<string, Promise<string>>();

interface BundleOptions {
  minify?: boolean;
  /** The checkout whose source is `toolpost`. */
  library?: string;
}

/** The file that `wrangler deploy` would upload for `main`, a path from the project's root. */
export function bundle(
  main: string,
  { minify = true, library = root }: BundleOptions = {},
): Promise<string> {
  const key = `${main} ${minify} ${library}`;
  const built =
    bundles.get(key) ??
    wrangler(main, ["deploy", "--dry-run", "--outdir", "."], { minify, library }).then(
      ({ folder }) => join(folder, basename(main).replace(/\.ts$/, ".js")),
    );
  bundles.set(key, built);
  return built;
}

/** Runs a wrangler command on `main`, in a folder of its own. */
export async function wrangler(
  main: string,
  args: string[],
  { minify = true, library = root }: BundleOptions = {},
): Promise<{ folder: string; stdout: string }> {
  const folder = scratch();
  const config = {
    name: "bench",
    main: join(root, main),
    minify,
    alias: {
      toolpost: join(library, "src/index.ts"),
      "cloudflare:email": join(root, "bench/peers/email.ts"),
    },
    ...runtime,
  };
  await writeFile(join(folder, "wrangler.json"), JSON.stringify(config));
  const cli = join(root, "node_modules/wrangler/bin/wrangler.js");
  const { stdout } = await promisify(execFile)(process.execPath, [cli, ...args], { cwd: folder });
  return { folder, stdout };
}
