import { ts } from "ts-json-schema-generator";
import { messageOf } from "../../api/errors.ts";
import type { Effect, JsonSchema } from "../../api/types.ts";
import { compileSchema } from "../../schema/compile.ts";
import type { Callable } from "./callables.ts";
import { effectOf, paramProseOf, proseOf } from "./jsdoc.ts";
import { isData, isToolposts, type Parameter, parametersOf } from "./parameters.ts";
import { ABSENT } from "./primitives.ts";
import { Problem } from "./problem.ts";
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

/** Returns a function that describes a callable as a tool, or throws a `Problem`. */
export function createToolReader(checker: ts.TypeChecker): (callable: Callable) => GeneratedTool {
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
