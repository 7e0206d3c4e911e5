// Bundles src/console/ui into a tracked module, so that wrangler needs no build step.
// With --check it writes nothing, and fails if that module is stale.
import { createHash } from "node:crypto";
import { readFile, writeFile } from "node:fs/promises";
import { basename, extname } from "node:path";
import { fileURLToPath } from "node:url";
import { gzipSync } from "node:zlib";
import { build } from "esbuild";

const TYPES = { ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml" };
const target = new URL("../src/console/assets.generated.ts", import.meta.url);

const { outputFiles } = await build({
  absWorkingDir: fileURLToPath(new URL("../src/console/ui", import.meta.url)),
  entryPoints: [
    { in: "main.tsx", out: "app" },
    { in: "styles/index.css", out: "app" },
    { in: "icon.svg", out: "icon" },
  ],
  loader: { ".svg": "copy" },
  bundle: true,
  minify: true,
  format: "esm",
  target: ["chrome123", "firefox124", "safari17.5"],
  outdir: "out",
  write: false,
});

const files = outputFiles.map(({ path, text }) => ({
  name: basename(path),
  type: TYPES[extname(path)],
  text: text.replaceAll("\r\n", "\n"),
}));
const version = createHash("sha256").update(JSON.stringify(files)).digest("hex").slice(0, 12);
const header = `// Generated from src/console/ui by \`npm run build:console\`. Do not edit.
// It includes Preact, marked and eventsource-parser, each under the MIT licence.
export const version = "${version}";`;

if (!process.argv.includes("--check")) {
  // Compressed, they take less than half the room in the Worker's bundle.
  const packed = files.map(({ text, ...file }) => ({
    ...file,
    gzip: gzipSync(text, { level: 9 }).toString("base64"),
  }));
  await writeFile(target, `${header}\nexport const files = ${JSON.stringify(packed, null, 2)};\n`);
  for (const { name, gzip } of packed) console.log(`${name}: ${gzip.length} bytes in the Worker`);
} else if (!(await readFile(target, "utf8")).replaceAll("\r\n", "\n").startsWith(header)) {
  // Only the version is compared, since gzip's output differs between machines.
  console.error("src/console/assets.generated.ts is stale. Run `npm run build:console`.");
  process.exitCode = 1;
}
