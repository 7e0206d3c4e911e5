import { ts } from "ts-json-schema-generator";
import { messageOf } from "../../api/errors.ts";
import { TOOL_NAME } from "../../api/names.ts";
import type { Effect, JsonSchema } from "../../api/types.ts";
import { compileSchema } from "../../schema/compile.ts";
import { type Callable, callablesOf } from "./callables.ts";
import { effectOf, paramProseOf, proseOf } from "./jsdoc.ts";
import { ABSENT } from "./json-types.ts";
import { isData, isToolposts, type Parameter, parametersOf } from "./parameters.ts";
import { Problem, placeOf } from "./problem.ts";
import { createSchemaWriter } from "./schema-writer.ts";
import { createTypeReader, membersOf } from "./type-reader.ts";

export interface GeneratedTool {
  name: string;
  description: string;
  effect: Effect;
  input: JsonSchema;
  output?: JsonSchema;
  returns?: string;
  callable: Callable;
  parameters: Parameter[];
  /** For a method that is not static. */
  constructorParameters?: Parameter[];
}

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
    const sameName = previous?.name === callable.name ? previous : undefined;
    if (sameName && isSame(sameName, callable)) continue;
    try {
      if (sameName) {
        throw new Problem(
          callable.node,
          `the name is also used at ${placeOf(root, sameName.node)}`,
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

/** Returns a function that describes a callable as a tool, or throws a `Problem`. */
function createToolReader(checker: ts.TypeChecker): (callable: Callable) => GeneratedTool {
  const inputs = createTypeReader(checker, "input");
  const outputs = createTypeReader(checker, "output");
  const writeInput = createSchemaWriter(inputs);
  const writeOutput = createSchemaWriter(outputs);

  function inputOf(signature: ts.Signature, parameters: Parameter[]): JsonSchema {
    const whole = parameters.find(({ source }) => source === "input");
    if (!whole) return writeInput(inputs.readFields(parameters.filter(isData)));
    const schema = { ...writeInput(inputs.read(whole.type, whole.place)), ...whole.annotations };
    const fields = (schema.properties ?? {}) as Record<string, JsonSchema>;
    for (const [name, field] of Object.entries(fields)) {
      const description = paramProseOf(signature, `${whole.name}.${name}`);
      if (description) fields[name] = { ...field, description };
    }
    return schema;
  }

  function outputOf(signature: ts.Signature, node: ts.Node): JsonSchema | undefined {
    const returned = signature.getReturnType();
    const type = checker.getAwaitedType(returned) ?? returned;
    const members = membersOf(type);
    if (members.every(({ flags }) => flags & (ABSENT | ts.TypeFlags.Never))) return undefined;
    if (members.some((member) => isToolposts(member.getSymbol()?.valueDeclaration, "Content"))) {
      return undefined;
    }
    const schema = writeOutput(outputs.read(type, { path: "result", node }));
    return Object.keys(schema).length > 0 ? schema : undefined;
  }

  function constructorOf({ owner }: Callable): Parameter[] | undefined {
    if (!owner || owner.isStatic) return undefined;
    const node = owner.symbol.valueDeclaration as ts.ClassDeclaration;
    const signature = onlySignature(
      checker.getTypeOfSymbol(owner.symbol).getConstructSignatures(),
      node,
      "its class",
    );
    const declaration = signature.declaration ?? node;
    if (
      ts.getCombinedModifierFlags(declaration) & ts.ModifierFlags.NonPublicAccessibilityModifier
    ) {
      throw new Problem(declaration, "its class has no public constructor");
    }
    const parameters = parametersOf(checker, signature, node);
    const needed = parameters.find((parameter) => isData(parameter) && !parameter.optional);
    if (needed) {
      const rule = "a constructor can be given only an Env or a ToolContext";
      throw new Problem(needed.place.node, `its class needs ${needed.name}, but ${rule}`);
    }
    return parameters.slice(0, parameters.findLastIndex((parameter) => !isData(parameter)) + 1);
  }

  return (callable) => {
    const { name, node, symbol } = callable;
    const constructorParameters = constructorOf(callable);
    const signature = onlySignature(callable.signatures, node, "it");
    if (signature.thisParameter && !callable.owner) throw new Problem(node, "it needs a `this`");
    const parameters = parametersOf(checker, signature, node);
    const tags = [...symbol.getJsDocTags(checker), ...signature.getJsDocTags()];
    return {
      name,
      description:
        proseOf(symbol.getDocumentationComment(checker)) ??
        proseOf(tags.find((tag) => tag.name === "description")?.text) ??
        proseOf(signature.getDocumentationComment(checker)) ??
        name,
      effect: effectOf(node),
      input: usable(inputOf(signature, parameters), node),
      output: usable(outputOf(signature, node), node),
      returns: proseOf(tags.find((tag) => /^returns?$/.test(tag.name))?.text),
      callable,
      parameters,
      constructorParameters,
    };
  };
}

function onlySignature(all: readonly ts.Signature[], node: ts.Node, subject: string): ts.Signature {
  const [signature, ...others] = all;
  if (!signature || others.length > 0) {
    throw new Problem(node, `${subject} is overloaded; export a wrapper with one signature`);
  }
  if (signature.typeParameters?.length) {
    throw new Problem(node, `${subject} is generic; export a wrapper with concrete types`);
  }
  return signature;
}

/** Catches here what would stop the Worker at its start, such as a broken `@pattern`. */
function usable<Schema extends JsonSchema | undefined>(schema: Schema, node: ts.Node): Schema {
  try {
    if (schema) compileSchema(schema, "input");
    return schema;
  } catch (error) {
    throw new Problem(node, `its schema cannot be used: ${messageOf(error)}`);
  }
}
