// Turns the checker's types into ts-json-schema-generator's. The library's own parser reads type
// syntax, so it misses inferred types and lets a `Date` pass for a string.
import * as model from "ts-json-schema-generator";
import { ts } from "ts-json-schema-generator";
import { annotationsOf } from "./jsdoc.ts";
import {
  ABSENT,
  ANYTHING,
  isCallback,
  isList,
  membersOf,
  patternOf,
  primitiveOf,
  whyNotJson,
} from "./json-types.ts";
import { isForeign, Problem } from "./problem.ts";

/** Where a type was met, for errors: `order.lines[].price`, and the nearest code of the user's. */
interface Place {
  path: string;
  node: ts.Node;
}

export interface Field {
  name: string;
  type: ts.Type;
  optional?: boolean;
  annotations: model.Annotations;
  place: Place;
}

export interface TypeReader {
  read(type: ts.Type, place: Place): model.BaseType;
  readFields(fields: Field[]): model.BaseType;
  /** What each reference stands for, by its ID. */
  definitions: Map<string, { name: string; type: model.BaseType }>;
}

const MAX_DEPTH = 200;

/**
 * Each object and array type is read once and then referred to, so types may be recursive. A reader
 * that has thrown holds half-read types, and must not be used again.
 */
export function createTypeReader(
  checker: ts.TypeChecker,
  io: "input" | "output",
  onLeftOut: (part: Problem) => void,
): TypeReader {
  const references = new Map<ts.Type, model.BaseType>();
  const definitions: TypeReader["definitions"] = new Map();
  let count = 0;
  let depth = 0;

  /** Outside an object's fields, JSON writes `undefined` as `null`. */
  function read(type: ts.Type, place: Place, absentIsNull = io === "output"): model.BaseType {
    const given = membersOf(type).filter(({ flags }) => absentIsNull || !(flags & ABSENT));
    const members = io === "input" ? sendable(given, place) : given;
    const isFlag = (member: ts.Type): boolean => (member.flags & ts.TypeFlags.BooleanLiteral) !== 0;
    const isBoolean = members.filter(isFlag).length > 1;
    const types = members.map((member) =>
      isBoolean && isFlag(member) ? new model.BooleanType() : readMember(member, place),
    );
    return new model.UnionType(types).normalize();
  }

  /** A function that takes `Date | string` can be served by taking only the string. */
  function sendable(members: ts.Type[], { path, node }: Place): ts.Type[] {
    const reasons = members.map((member) => whyNotJson(checker, unbranded(member)));
    const kept = members.filter((_, index) => !reasons[index]);
    if (kept.every(({ flags }) => flags & ts.TypeFlags.Null)) return members;
    for (const member of members.filter((_, index) => reasons[index])) {
      onLeftOut(new Problem(node, `${path} cannot be given as ${checker.typeToString(member)}`));
    }
    return kept;
  }

  function unbranded(type: ts.Type): ts.Type {
    return (type.isIntersection() && type.types.find((part) => !isPlainObject(part))) || type;
  }

  function readMember(member: ts.Type, place: Place): model.BaseType {
    const type = unbranded(member);
    const known = references.get(type);
    if (known) return known;
    const reason = whyNotJson(checker, type);
    if (reason) throw new Problem(place.node, `${place.path} ${reason}`);
    return primitiveOf(checker, type) ?? define(type, place);
  }

  function isPlainObject(type: ts.Type): boolean {
    return (type.flags & ts.TypeFlags.Object) !== 0 && !isList(checker, type);
  }

  function define(type: ts.Type, place: Place): model.BaseType {
    if (depth === MAX_DEPTH) {
      throw new Problem(place.node, `a type here nests more than ${MAX_DEPTH} levels deep`);
    }
    const id = String(count++);
    const reference = new model.ReferenceType();
    reference.setId(`#${id}`);
    reference.setName(id);
    references.set(type, reference);
    depth++;
    const symbol = type.aliasSymbol ?? type.getSymbol();
    const isNamed = symbol && !symbol.name.startsWith("__");
    const body = isList(checker, type) ? readList(type, place) : readObject(type, place);
    definitions.set(id, {
      name: isNamed ? symbol.name : "Shape",
      type: annotate(body, isNamed ? annotationsOf(checker, symbol) : {}),
    });
    depth--;
    return reference;
  }

  function readList(type: ts.Type, { path, node }: Place): model.BaseType {
    const items = checker.getTypeArguments(type as ts.TypeReference);
    const readItem = (item: ts.Type): model.BaseType => read(item, { path: `${path}[]`, node });
    if (!checker.isTupleType(type)) return new model.ArrayType(readItem(items[0] as ts.Type));
    const { elementFlags } = (type as ts.TupleTypeReference).target;
    if (elementFlags.slice(0, -1).includes(ts.ElementFlags.Rest)) {
      throw new Problem(node, `${path} is a tuple whose rest element is not its last`);
    }
    return new model.TupleType(
      elementFlags.map((flags, index) => {
        const item = readItem(items[index] as ts.Type);
        if (flags & ts.ElementFlags.Rest) return new model.RestType(new model.ArrayType(item));
        return flags & ts.ElementFlags.Optional ? new model.OptionalType(item) : item;
      }),
    );
  }

  function readObject(type: ts.Type, place: Place): model.BaseType {
    const fields = type
      .getProperties()
      .filter(({ escapedName }) => !String(escapedName).startsWith("__@"))
      .map((symbol) => ({
        name: symbol.name,
        type: checker.getTypeOfSymbol(symbol),
        // An `unknown` may be `undefined`, which JSON leaves out.
        optional:
          (symbol.flags & ts.SymbolFlags.Optional) !== 0 ||
          (io === "output" && (checker.getTypeOfSymbol(symbol).flags & ANYTHING) !== 0),
        annotations: annotationsOf(checker, symbol),
        place: {
          path: `${place.path}.${symbol.name}`,
          node: symbol.declarations?.find((node) => !isForeign(node)) ?? place.node,
        },
      }));
    const [index, ...others] = checker.getIndexInfosOfType(type);
    if (!index) return readFields(fields);
    const object = readFields(
      fields,
      read(index.type, { ...place, path: `${place.path}[]` }, false),
    );
    const isKeyed = fields.length + others.length === 0;
    const pattern = isKeyed && patternOf(index.keyType);
    return annotate(object, pattern ? { propertyNames: { pattern } } : {});
  }

  function readFields(fields: Field[], rest?: model.BaseType): model.BaseType {
    const properties = fields.flatMap(({ name, type, optional, annotations, place }) => {
      if (name === "__proto__") throw new Problem(place.node, "a field cannot be named __proto__");
      const mayBeAbsent = optional || membersOf(type).some(({ flags }) => flags & ABSENT);
      if (mayBeAbsent && isCallback(checker, type)) {
        onLeftOut(leftOutCallback(place));
        return [];
      }
      const value = read(type, place, false);
      if (value instanceof model.NeverType) return [];
      return new model.ObjectProperty(name, annotate(value, annotations), !mayBeAbsent);
    });
    return new model.ObjectType(`object-${count++}`, [], properties, rest ?? false);
  }

  return { read, readFields, definitions };
}

export function leftOutCallback({ path, node }: Place): Problem {
  return new Problem(node, `the optional ${path} is left out, as JSON cannot carry it`);
}

function annotate(type: model.BaseType, annotations: model.Annotations): model.BaseType {
  if (Object.keys(annotations).length === 0) return type;
  return new model.AnnotatedType(type, annotations, false);
}
