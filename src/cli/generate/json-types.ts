import * as model from "ts-json-schema-generator";
import { ts } from "ts-json-schema-generator";
import { isForeign } from "./problem.ts";

export const ABSENT = ts.TypeFlags.Undefined | ts.TypeFlags.Void;
export const ANYTHING = ts.TypeFlags.Any | ts.TypeFlags.Unknown;

const NUMBER = String.raw`-?\d+(\.\d+)?([eE][+-]?\d+)?`;

/** ts-json-schema-generator's form of a primitive or a literal type. */
export function primitiveOf(checker: ts.TypeChecker, type: ts.Type): model.BaseType | undefined {
  const { flags } = type;
  const literal = literalOf(checker, type);
  if (literal !== undefined) return new model.LiteralType(literal);
  if (flags & ts.TypeFlags.TemplateLiteral) {
    return new model.AnnotatedType(new model.StringType(), { pattern: patternOf(type) }, false);
  }
  if (flags & ts.TypeFlags.StringLike) return new model.StringType();
  if (flags & ts.TypeFlags.NumberLike) return new model.NumberType();
  if (flags & (ts.TypeFlags.Null | ABSENT)) return new model.NullType();
  if (flags & ANYTHING) return new model.AnyType();
  if (flags & ts.TypeFlags.Never) return new model.NeverType();
  if (flags & ts.TypeFlags.NonPrimitive) return new model.ObjectType("object", [], [], true);
  return undefined;
}

export function literalOf(checker: ts.TypeChecker, type: ts.Type): model.LiteralValue | undefined {
  if (type.isStringLiteral() || type.isNumberLiteral()) return type.value;
  if (type.flags & ts.TypeFlags.BooleanLiteral) return checker.typeToString(type) === "true";
  return undefined;
}

/** The text that a number or a template literal type allows, as a regular expression. */
export function patternOf(type: ts.Type): string | undefined {
  if (type.flags & ts.TypeFlags.Number) return `^${NUMBER}$`;
  if (!(type.flags & ts.TypeFlags.TemplateLiteral)) return undefined;
  const { texts, types } = type as ts.TemplateLiteralType;
  const gaps = types.map(({ flags }) => (flags & ts.TypeFlags.Number ? NUMBER : "[\\s\\S]*"));
  const parts = texts.map((text) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  return `^${parts.map((part, index) => part + (gaps[index] ?? "")).join("")}$`;
}

const ADVICE = new Map([
  ["Date", "use an ISO 8601 string"],
  ["Map", "use a Record"],
  ["Set", "use an array"],
  ["Uint8Array", "use a base64 string"],
  ["ArrayBuffer", "use a base64 string"],
  ["URL", "use a string"],
  ["Promise", "await it first"],
]);

/** Why JSON cannot carry this type, judged without looking at the types inside it. */
export function whyNotJson(checker: ts.TypeChecker, type: ts.Type): string | undefined {
  if (type.flags & ts.TypeFlags.Any && isUnresolved(type)) {
    return "has a type that cannot be resolved; check its name and its import";
  }
  const cannot = (reason: string): string =>
    `has the type ${checker.typeToString(type)}, which cannot cross JSON: ${reason}`;
  if (type.flags & ts.TypeFlags.BigIntLike) return cannot("use a number or a string");
  if (type.flags & ts.TypeFlags.ESSymbolLike) return cannot("use a string");
  if (!(type.flags & (ts.TypeFlags.Object | ts.TypeFlags.Intersection))) return undefined;
  if (isList(checker, type)) return undefined;

  if (isFunction(type)) {
    return cannot("it is a function");
  }
  const symbol = type.getSymbol();
  const parts = type.isIntersection() ? type.types : [type];
  const isInstance =
    isBuiltInError(type) ||
    parts.some((part) => (part.getSymbol()?.flags ?? 0) & ts.SymbolFlags.Class);
  const method = type
    .getProperties()
    .find(({ flags }) => flags & ts.SymbolFlags.Method && !(flags & ts.SymbolFlags.Optional));
  if (!isInstance && !method) return undefined;
  return cannot(
    ADVICE.get(symbol?.name ?? "") ??
      (isInstance ? "it is a class instance; use a plain object" : "it has methods"),
  );
}

/** A callback, a set of them such as a logger, or a signal: how to do the work, not its data. */
export function isCallback(checker: ts.TypeChecker, given: ts.Type): boolean {
  const holdsFunction = (type: ts.Type): boolean =>
    membersOf(checker.getNonNullableType(type)).every(isFunction);
  const type = checker.getNonNullableType(given);
  const symbol = type.getSymbol();
  if (holdsFunction(type) || symbol?.name === "AbortSignal") return true;
  // A value such as a `Date` may have nothing but methods too.
  const hasConstructor = (symbol?.flags ?? 0) & (ts.SymbolFlags.Variable | ts.SymbolFlags.Class);
  if (!(type.flags & ts.TypeFlags.Object) || hasConstructor) return false;
  const fields = type.getProperties();
  return (
    fields.length > 0 && fields.every((field) => holdsFunction(checker.getTypeOfSymbol(field)))
  );
}

export function membersOf(type: ts.Type): ts.Type[] {
  return type.isUnion() ? type.types : [type];
}

function isFunction(type: ts.Type): boolean {
  const isUntyped = type.getSymbol()?.name === "Function" && type.getProperty("bind") !== undefined;
  return isUntyped || type.getCallSignatures().length + type.getConstructSignatures().length > 0;
}

/** The language's `Error` and what extends it, whose fields JSON drops. A user's `Error` is data. */
function isBuiltInError(type: ts.Type): boolean {
  const stack = type.getProperty("stack")?.declarations?.[0];
  return (
    stack !== undefined &&
    isForeign(stack) &&
    ts.getNameOfDeclaration(stack.parent as ts.Declaration)?.getText() === "Error"
  );
}

export function isList(checker: ts.TypeChecker, type: ts.Type): boolean {
  return checker.isArrayType(type) || checker.isTupleType(type);
}

/** A type that could not be resolved is an `any`, which only its internal name tells from others. */
function isUnresolved(type: ts.Type): boolean {
  return ["error", "unresolved"].includes(Reflect.get(type, "intrinsicName"));
}
