import type { ts } from "ts-json-schema-generator";
import { TOOL_NAME } from "../../api/names.ts";
import { type Callable, callablesOf } from "./callables.ts";
import { Problem, placeOf } from "./problem.ts";
import { createToolReader, type GeneratedTool } from "./tool-reader.ts";

interface Selection {
  root: string;
  files: string[];
  prefix: string;
  onProgress(message: string): void;
}

const MAX_PROBLEMS = 50;

/** The tools that the files hold, by name. Throws one error with the problems of them all. */
export function describeTools(program: ts.Program, selection: Selection): GeneratedTool[] {
  const { root, files, prefix, onProgress } = selection;
  onProgress("Finding the functions");
  const checker = program.getTypeChecker();
  const callables = files
    .flatMap((file) => callablesOf(checker, program.getSourceFile(file) as ts.SourceFile))
    .filter(({ name }) => name.startsWith(prefix))
    .sort((a, b) => Number(a.name > b.name) - Number(a.name < b.name));
  if (callables.length === 0) {
    const which = prefix && ` whose name starts with "${prefix}"`;
    throw new Error(`Found no exported function or public method${which}.`);
  }

  const readTool = createToolReader(checker);
  const tools: GeneratedTool[] = [];
  const problems: string[] = [];
  for (const [index, callable] of callables.entries()) {
    onProgress(`Describing function ${index + 1} of ${callables.length}`);
    const previous = callables[index - 1];
    const namesake = previous?.name === callable.name ? previous : undefined;
    if (namesake && isSame(namesake, callable)) continue;
    try {
      if (namesake) {
        throw new Problem(
          callable.node,
          `the name is also used at ${placeOf(root, namesake.node)}`,
        );
      }
      checkName(callable);
      tools.push(readTool(callable));
    } catch (error) {
      if (!(error instanceof Problem)) throw error;
      problems.push(`${placeOf(root, error.node)}: ${callable.name}: ${error.message}`);
    }
  }
  if (problems.length > 0) throw new Error(report(problems));
  return tools;
}

/** One function, reached through its own module and through another that exports it again. */
function isSame(a: Callable, b: Callable): boolean {
  return a.symbol === b.symbol && a.owner?.symbol === b.owner?.symbol;
}

function checkName({ name, node, exportName, owner }: Callable): void {
  if (name === "default" && exportName === "default" && !owner) {
    throw new Problem(node, "a default export needs a name to be a tool");
  }
  if (!TOOL_NAME.test(name) || name === "__proto__") {
    throw new Problem(node, "a tool's name is 1 to 128 ASCII letters, digits, _ or -");
  }
}

function report(problems: string[]): string {
  const more = problems.length - MAX_PROBLEMS;
  return [
    ...problems.slice(0, MAX_PROBLEMS),
    ...(more > 0 ? [`and ${more} more`] : []),
    "Nothing was written. To leave a function out, tag it @internal or use --prefix.",
  ].join("\n");
}
