import * as model from "ts-json-schema-generator";
import { ts } from "ts-json-schema-generator";

export const ABSENT = ts.TypeFlags.Undefined | ts.TypeFlags.Void;
export const ANYTHING = ts.TypeFlags.Any | ts.TypeFlags.Unknown;

const NUMBER = String.raw`-?\d+(\.\d+)?([eE][+-]?\d+)?`;

/** The library's form of a type that has no types inside it. */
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
