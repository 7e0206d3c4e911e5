import { ts } from "ts-json-schema-generator";
import { annotationsOf } from "./jsdoc.ts";
import { ABSENT, isCallback, isList, literalOf, membersOf } from "./json-types.ts";
import { isForeign, Problem } from "./problem.ts";
import type { Field } from "./type-reader.ts";

export interface Parameter extends Field {
  /** Where its argument comes from: a field of the input, all of it, the pipeline, or nowhere. */
  source: "field" | "rest" | "input" | "ctx" | "env" | "none";
}

export function parametersOf(
  checker: ts.TypeChecker,
  signature: ts.Signature,
  owner: ts.Node,
): Parameter[] {
  const parameters = signature.parameters
    .flatMap((symbol) => unpack(checker, symbol))
    .map(({ symbol, type, optional, isRest }, index): Parameter => {
      const declaration = symbol?.valueDeclaration as ts.ParameterDeclaration | undefined;
      const node = declaration && !isForeign(declaration) ? declaration : owner;
      const name = nameOf(declaration) ?? `arg${index + 1}`;
      const annotations = annotationsOf(checker, symbol);
      const fallback = defaultOf(checker, declaration?.initializer, type);
      if (fallback !== undefined) annotations.default = fallback;
      const mayBeAbsent = optional || membersOf(type).some(({ flags }) => flags & ABSENT);
      const given = mayBeAbsent && isCallback(checker, type) ? "none" : "field";
      const source = isRest ? "rest" : (injected(checker, name, type) ?? given);
      return {
        name,
        type,
        optional: mayBeAbsent,
        annotations,
        place: { path: name, node },
        source,
      };
    });
  const [only, ...others] = parameters.filter(isData);
  if (only?.source === "field" && others.length === 0 && canBeInput(checker, only)) {
    only.source = "input";
  }
  return parameters;
}

export function isData({ source }: Parameter): boolean {
  return source === "field" || source === "rest" || source === "input";
}

export function isInjected({ source }: Parameter): boolean {
  return source === "ctx" || source === "env";
}

interface Slot {
  symbol?: ts.Symbol;
  type: ts.Type;
  optional: boolean;
  isRest: boolean;
}

/** A wrapper such as `logged(refund)` has one rest parameter, a tuple of the real ones. */
function unpack(checker: ts.TypeChecker, symbol: ts.Symbol): Slot[] {
  const type = checker.getTypeOfSymbol(symbol);
  const node = symbol.valueDeclaration;
  const isDeclared = node !== undefined && ts.isParameter(node);
  const isRest = isDeclared && node.dotDotDotToken !== undefined;
  if (!isRest || !checker.isTupleType(type)) {
    const optional = isRest || (isDeclared && Boolean(node.questionToken ?? node.initializer));
    return [{ symbol, type, optional, isRest }];
  }
  const { elementFlags, labeledElementDeclarations } = (type as ts.TupleTypeReference).target;
  const items = checker.getTypeArguments(type as ts.TypeReference);
  if (elementFlags.includes(ts.ElementFlags.Rest)) {
    throw new Problem(node, `...${symbol.name} mixes fixed and rest parameters; write them out`);
  }
  return elementFlags.map((flags, index) => {
    const label = labeledElementDeclarations?.[index];
    return {
      symbol: label && checker.getSymbolAtLocation(label.name),
      type: items[index] as ts.Type,
      optional: flags === ts.ElementFlags.Optional,
      isRest: false,
    };
  });
}

/** Free text is not shown to callers: a default such as `token = TOKEN` may be a secret. */
function defaultOf(checker: ts.TypeChecker, node: ts.Node | undefined, type: ts.Type): unknown {
  const value = node && literalOf(checker, checker.getTypeAtLocation(node));
  const isChoice = membersOf(type).some((member) => literalOf(checker, member) === value);
  return typeof value !== "string" || isChoice ? value : undefined;
}

/** A destructured parameter has only the name that a `@param` gives it. */
function nameOf(node: ts.ParameterDeclaration | undefined): string | undefined {
  if (!node) return undefined;
  const name = ts.isIdentifier(node.name) ? node.name : ts.getJSDocParameterTags(node)[0]?.name;
  return name && ts.isIdentifier(name) ? name.text : undefined;
}

function injected(
  checker: ts.TypeChecker,
  name: string,
  given: ts.Type,
): "ctx" | "env" | undefined {
  const type = checker.getNonNullableType(given);
  if (!(type.flags & (ts.TypeFlags.Object | ts.TypeFlags.Intersection))) return undefined;
  const fields = type.getProperties();
  // By its fields, so that `Pick<ToolContext, "env">` counts too. Some of them are inherited.
  const isContext = ({ declarations }: ts.Symbol): boolean =>
    isToolposts(declarations?.[0]?.parent, /^(Base|Read|Run|Tool)Context$/);
  if (fields.length > 0 && fields.every(isContext)) return "ctx";
  const symbol = type.aliasSymbol ?? type.getSymbol();
  const typeName = symbol ? checker.getFullyQualifiedName(symbol) : "";
  const isBindings = /^(global\.)?(Cloudflare\.)?Env$/.test(typeName);
  return isBindings || (name === "env" && /(Env|Bindings)$/.test(typeName)) ? "env" : undefined;
}

/** Whether this declares a type of the library's with such a name, and not a user's namesake. */
export function isToolposts(node: ts.Node | undefined, name: RegExp): boolean {
  if (!node || !(ts.isInterfaceDeclaration(node) || ts.isClassDeclaration(node))) return false;
  const { fileName } = node.getSourceFile();
  return (
    name.test(node.name?.text ?? "") && /\/catalog\/(context|content)(\.d)?\.ts$/.test(fileName)
  );
}

/** An object can be the whole input, unless it is optional with required fields: `{}` would fail. */
function canBeInput(checker: ts.TypeChecker, { type, optional }: Parameter): boolean {
  const isObject = (part: ts.Type): boolean =>
    part.isIntersection()
      ? part.types.every(isObject)
      : (part.flags & ts.TypeFlags.Object) !== 0 && !isList(checker, part);
  const isOptional = ({ flags }: ts.Symbol): boolean => (flags & ts.SymbolFlags.Optional) !== 0;
  const members = membersOf(type).filter(({ flags }) => !(flags & ABSENT));
  return (
    members.length > 0 &&
    members.every(
      (member) => isObject(member) && (!optional || member.getProperties().every(isOptional)),
    )
  );
}
