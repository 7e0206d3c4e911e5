type Entries = Record<string, string>;

export interface Manifest {
  name?: string;
  type?: string;
  engines?: Entries;
  scripts?: Entries;
  dependencies?: Entries;
  devDependencies?: Entries;
  peerDependencies?: Entries;
}

const NPM_INIT_TEST = /^echo "Error: no test specified"/;
const TOOLCHAIN = [
  "@biomejs/biome",
  "@cloudflare/vitest-plugin",
  "@cloudflare/workers-types",
  "@types/node",
  "typescript",
  "vitest",
  "wrangler",
];

/** The user's package.json with what it lacks of the package's, and what is left to do by hand. */
export function completeManifest(
  theirs: Manifest,
  ours: Manifest,
  { hasCode }: { hasCode: boolean },
): { manifest: Manifest; todo: string[] } {
  const scripts = { ...theirs.scripts };
  if (NPM_INIT_TEST.test(scripts.test ?? "")) delete scripts.test;
  const todo = [];
  for (const [name, script] of Object.entries(scriptsFrom(ours))) {
    scripts[name] ??= script;
    if (!scripts[name].includes(script)) todo.push(`Your "${name}" script should run: ${script}`);
  }

  const present = { ...theirs.dependencies, ...theirs.devDependencies };
  const completed = (entries: Entries | undefined, names: string[]): Entries => {
    const ranges = { ...ours.peerDependencies, ...ours.devDependencies };
    const missing = Object.entries(ranges).filter(
      ([name]) => names.includes(name) && !present[name],
    );
    const all = [...Object.entries(entries ?? {}), ...missing];
    return Object.fromEntries(all.sort(([a], [b]) => a.localeCompare(b, "en")));
  };

  const manifest = {
    ...theirs,
    // With no code yet, "commonjs" is only the placeholder that `npm init` writes.
    type: hasCode ? theirs.type : "module",
    engines: { ...ours.engines, ...theirs.engines },
    scripts,
    dependencies: completed(theirs.dependencies, ["zod"]),
    devDependencies: completed(theirs.devDependencies, TOOLCHAIN),
  };
  return { manifest, todo };
}

/** The clone's scripts, without the steps that concern the library's own source. */
function scriptsFrom({ scripts = {} }: Manifest): Entries {
  return Object.fromEntries(
    ["prepare", "dev", "deploy", "toolpost", "test", "lint", "types"].map((name) => [
      name,
      (scripts[name] ?? "").replace("node src/cli/main.ts", "toolpost").replace(/ && .*/, ""),
    ]),
  );
}
