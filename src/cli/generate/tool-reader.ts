import { ts } from "ts-json-schema-generator";
import { messageOf } from "../../api/errors.ts";
import { TOOL_NAME } from "../../api/names.ts";
import type { Effect, JsonSchema } from "../../api/types.ts";
import { compileSchema } from "../../schema/compile.ts";
import { type Callable, callablesOf } from "./callables.ts";
import { effectOf, paramProseOf, proseOf } from "./jsdoc.ts";
import { ABSENT, membersOf } from "./json-types.ts";
import { type LeftOut, lineOf } from "./options.ts";
import { isData, isInjected, isToolposts, type Parameter, parametersOf } from "./parameters.ts";
import { Problem, placeOf } from "./problem.ts";
import { createSchemaWriter } from "./schema-writer.ts";
import { createTypeReader, leftOutCallback } from "./type-reader.ts";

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
  partsLeftOut: Problem[];
}

interface Selection {
  root: string;
  files: string[];
  prefix: string;
  onProgress(message: string): void;
}

/** The tools that the files hold, by name, and what could not be served. */
export function describeTools(
  program: ts.Program,
  { root, files, prefix, onProgress }: Selection,
): { tools: GeneratedTool[]; leftOut: LeftOut[] } {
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

  const tools: GeneratedTool[] = [];
  const leftOut: LeftOut[] = [];
  for (const [name, group] of Map.groupBy(callables, ({ name }) => name)) {
    onProgress(`Describing ${name}`);
    const leaveOut = (what: LeftOut["what"], { node, message }: Problem): number =>
      leftOut.push({ what, name, source: placeOf(root, node), reason: message });
    const servable = group
      .filter((callable) => callable === group.find((other) => isSame(callable, other)))
      .flatMap((callable) => {
        try {
          checkName(callable);
          return [readTool(checker, callable)];
        } catch (error) {
          const isProblem = error instanceof Problem;
          leaveOut("function", isProblem ? error : new Problem(callable.node, messageOf(error)));
          return [];
        }
      });
    const [only, ...others] = servable;
    if (only && others.length === 0) {
      tools.push(only);
      for (const part of only.partsLeftOut) leaveOut("part", part);
      continue;
    }
    // None of them is served, so that a new function never takes over an old one's calls.
    const places = servable.map(
      ({ callable }) => callable.owner?.symbol.name ?? placeOf(root, callable.node),
    );
    for (const { callable } of servable) {
      leaveOut(
        "function",
        new Problem(callable.node, `the name is also used elsewhere (${places.join(", ")})`),
      );
    }
  }
  if (tools.length > 0) return { tools, leftOut };
  throw new Error(
    [...leftOut.map(lineOf), "No function can be served, so nothing was written."].join("\n"),
  );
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

/** Throws a `Problem` if the function cannot be served. */
function readTool(checker: ts.TypeChecker, callable: Callable): GeneratedTool {
  const partsLeftOut: Problem[] = [];
  const onLeftOut = (part: Problem): number => partsLeftOut.push(part);
  const inputs = createTypeReader(checker, "input", onLeftOut);
  const outputs = createTypeReader(checker, "output", onLeftOut);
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
    if (members.some((member) => isToolposts(member.getSymbol()?.valueDeclaration, /^Content$/))) {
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
    return parameters.slice(0, parameters.findLastIndex(isInjected) + 1);
  }

  const { name, node, symbol } = callable;
  const constructorParameters = constructorOf(callable);
  const signature = onlySignature(callable.signatures, node, "it");
  if (signature.thisParameter && !callable.owner) throw new Problem(node, "it needs a `this`");
  const parameters = parametersOf(checker, signature, node);
  for (const { source, place } of parameters)
    if (source === "none") onLeftOut(leftOutCallback(place));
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
    partsLeftOut,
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
