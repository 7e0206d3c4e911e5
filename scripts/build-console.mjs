// Bundles src/console/ui into a tracked module, so that wrangler needs no build step.
// It fails if a first screen is over its budget. With --check it writes nothing, and also fails if
// that module is stale.
import { createHash } from "node:crypto";
import { readFile, writeFile } from "node:fs/promises";
import { basename, extname } from "node:path";
import { fileURLToPath } from "node:url";
import { gzipSync } from "node:zlib";
import { build } from "esbuild";

const TYPES = { ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml" };
/** For the compressed files that are needed to show any one view. */
const FIRST_SCREEN_BYTES = 100_000;
const target = new URL("../src/console/assets.generated.ts", import.meta.url);

const { outputFiles, metafile } = await build({
  absWorkingDir: fileURLToPath(new URL("../src/console/ui", import.meta.url)),
  entryPoints: [
    { in: "main.tsx", out: "app" },
    { in: "styles/index.css", out: "app" },
    { in: "icon.svg", out: "icon" },
  ],
  loader: { ".svg": "copy" },
  bundle: true,
  splitting: true,
  entryNames: "[name]-[hash]",
  metafile: true,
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
const packed = files.map(({ text, ...file }) => ({ ...file, gzip: gzipSync(text, { level: 9 }) }));
const entries = Object.fromEntries(
  files
    .filter(({ name }) => /^(app|icon)-/.test(name))
    .map(({ name }) => [extname(name).slice(1), name]),
);

/** A file, and all that is loaded with it. */
const withImports = (name) => [
  name,
  ...metafile.outputs[`out/${name}`].imports
    .filter(({ kind }) => kind === "import-statement")
    .flatMap(({ path }) => withImports(basename(path))),
];

const isChecking = process.argv.includes("--check");
for (const { name: view } of files.filter(({ name }) => name.includes("-view-"))) {
  const needed = new Set([...Object.values(entries), view].flatMap(withImports));
  const bytes = packed.reduce(
    (sum, { name, gzip }) => sum + (needed.has(name) ? gzip.length : 0),
    0,
  );
  const size = `${view.split("-view-")[0]} as the first screen: ${bytes} bytes compressed`;
  if (bytes > FIRST_SCREEN_BYTES) fail(`${size}, which is over ${FIRST_SCREEN_BYTES}.`);
  else if (!isChecking) console.log(size);
}

const version = createHash("sha256").update(JSON.stringify(files)).digest("hex").slice(0, 12);
const header = `// Generated from src/console/ui by \`npm run build:console\`. Do not edit.
// It includes Preact, its signals, TanStack Query, Chart.js, marked, noble-hashes and
// eventsource-parser (MIT licence) and entities (BSD 2-Clause).
// Version ${version}`;

if (!isChecking) {
  // Compressed, they take less than half the room in the Worker's bundle.
  const stored = packed.map((file) => ({ ...file, gzip: file.gzip.toString("base64") }));
  const exported = Object.entries({ entries, files: stored }).map(
    ([name, value]) => `export const ${name} = ${JSON.stringify(value, null, 2)};\n`,
  );
  await writeFile(target, `${header}\n${exported.join("")}`);
} else if (!(await readFile(target, "utf8")).replaceAll("\r\n", "\n").startsWith(header)) {
  // Only the version is compared, since gzip's output differs between machines.
  fail("src/console/assets.generated.ts is stale. Run `npm run build:console`.");
}

function fail(message) {
  console.error(message);
  process.exitCode = 1;
}
