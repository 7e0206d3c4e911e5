import { ts } from "ts-json-schema-generator";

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
  if (type.flags & ts.TypeFlags.Any && isError(type)) {
    return "has a type that cannot be resolved; check its name and its import";
  }
  const cannot = (reason: string): string =>
    `has the type ${checker.typeToString(type)}, which cannot cross JSON: ${reason}`;
  if (type.flags & ts.TypeFlags.BigIntLike) return cannot("use a number or a string");
  if (type.flags & ts.TypeFlags.ESSymbolLike) return cannot("use a string");
  if (!(type.flags & (ts.TypeFlags.Object | ts.TypeFlags.Intersection))) return undefined;
  if (isList(checker, type)) return undefined;

  if (type.getCallSignatures().length + type.getConstructSignatures().length > 0) {
    return cannot("it is a function");
  }
  const symbol = type.getSymbol();
  const parts = type.isIntersection() ? type.types : [type];
  const isInstance =
    symbol?.name === "Error" ||
    parts.some((part) => (part.getSymbol()?.flags ?? 0) & ts.SymbolFlags.Class);
  const method = type.getProperties().find(({ flags }) => flags & ts.SymbolFlags.Method);
  if (!isInstance && !method) return undefined;
  return cannot(
    ADVICE.get(symbol?.name ?? "") ??
      (isInstance ? "it is a class instance; use a plain object" : "it has methods"),
  );
}

export function isList(checker: ts.TypeChecker, type: ts.Type): boolean {
  return checker.isArrayType(type) || checker.isTupleType(type);
}

/** The checker stands in an `any` of its own for what it could not resolve. */
function isError(type: ts.Type): boolean {
  return ["error", "unresolved"].includes(Reflect.get(type, "intrinsicName"));
}
