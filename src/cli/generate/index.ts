import { existsSync } from "node:fs";
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import { pathFrom } from "../files.ts";
import { listService } from "../listing.ts";
import { type GenerateOptions, type GenerateResult, type Target, targetOf } from "./options.ts";
import { placeOf } from "./problem.ts";
import { compile, findSources } from "./program.ts";
import { isGenerated, render } from "./render.ts";
import { describeTools } from "./tool-reader.ts";

export type { GenerateOptions, GenerateResult };

/**
 * Writes a service whose tools are the exported functions and class methods of `sources`. Those
 * that cannot be tools are in `leftOut`, with their reasons. If none can, it throws.
 *
 * @example
 * const { file, tools } = await generate({ sources: ["lib/billing.ts"] });
 */
export async function generate(options: GenerateOptions): Promise<GenerateResult> {
  const { prefix = "", onProgress = () => {} } = options;
  const root = resolve(options.root ?? ".");
  const files = findSources(root, options.sources);
  const target = targetOf(root, options);
  const file = pathFrom(root, target.file);
  const previous = await readGenerated(target.file, file);

  onProgress("Reading the sources and their imports");
  const program = compile(root, files);
  const { tools, leftOut } = describeTools(program, { root, files, prefix, onProgress });
  const code = render(tools, target, program.getCompilerOptions());
  const result: GenerateResult = {
    file,
    status: code === previous ? "unchanged" : options.check ? "stale" : "written",
    exportName: target.exportName,
    tools: tools.map(({ name, effect, callable }) => ({
      name: `${target.name}.${name}`,
      effect,
      source: placeOf(root, callable.node),
    })),
    leftOut,
    code,
  };
  if (options.check) return result;

  if (previous) await assertStillImportable(root, target, previous);
  const isService = target.format === "service";
  const lists = isService && options.list !== false && existsSync(resolve(root, "tools/index.ts"));
  const entry = { name: target.exportName, file: target.file };
  if (lists) await listService(root, entry, { dryRun: true });
  if (result.status === "written") {
    await mkdir(dirname(target.file), { recursive: true });
    await writeFile(target.file, code);
  }
  if (isService) result.listing = lists ? await listService(root, entry) : "unlisted";
  return result;
}

/** The last output, as it was before an editor or a checkout changed its line ends. */
async function readGenerated(path: string, shownAs: string): Promise<string | undefined> {
  if (!existsSync(path)) return undefined;
  const text = new TextDecoder().decode(await readFile(path)).replaceAll("\r\n", "\n");
  if (text === "" || isGenerated(text)) return text;
  throw new Error(`${shownAs} exists and was not generated. Choose another file with --out.`);
}

/** Replacing a listed service with another export would break tools/index.ts. */
async function assertStillImportable(
  root: string,
  target: Target,
  previous: string,
): Promise<void> {
  const [, name] = /^export const (\S+) = service\(/m.exec(previous) ?? [];
  if (!name || (name === target.exportName && target.format === "service")) return;
  const listing = listService(root, { name, file: target.file }, { dryRun: true });
  // It rejects a list that it cannot read, and such a list is the user's to keep right.
  if ((await listing.catch(() => undefined)) !== "present") return;
  throw new Error(
    `tools/index.ts lists ${name} from ${pathFrom(root, target.file)}, which this would replace. Remove it there first, or choose another --out.`,
  );
}
