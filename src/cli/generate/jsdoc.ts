import { type Annotations, BasicAnnotationsReader, ts } from "ts-json-schema-generator";
import type { Effect } from "../../api/types.ts";
import { EFFECTS } from "../../catalog/compile-tool.ts";
import { isForeign, Problem } from "./problem.ts";

/** `@effect`, and its likely misspellings: `@Effect`, `@effects`, `@efect`, `@affect`, `@effet`. */
const EFFECT_TAG = /^[ae]f+[cekt]{2,4}s?$/i;

/** The tags that become JSON Schema keywords, by the type of value that each needs. */
const KEYWORDS = new Map<string, string>([
  ...[
    ...["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"],
    ...["minLength", "maxLength", "minItems", "maxItems"],
  ].map((keyword) => [keyword, "number"] as const),
  ["pattern", "string"],
  ["format", "string"],
  ["uniqueItems", "boolean"],
]);

const tagReader = new BasicAnnotationsReader();

/** Only the function's own comment counts: an override does not inherit a promise to be safe. */
export function effectOf(node: ts.Node): Effect {
  const [tag, second] = ts
    .getJSDocTags(node)
    .filter(({ tagName }) => EFFECT_TAG.test(tagName.text));
  if (!tag) return "write";
  if (second) throw new Problem(second, "it has more than one @effect");
  if (tag.tagName.text.toLowerCase() !== "effect") {
    throw new Problem(tag, `@${tag.tagName.text} is not a tag; write @effect`);
  }
  const [word = ""] = (ts.getTextOfJSDocComment(tag.comment) ?? "").trim().split(/\s/);
  const effect = EFFECTS.find((known) => known === word.toLowerCase());
  if (!effect) throw new Problem(tag, `@effect is read, idempotent or write, not "${word}"`);
  return effect;
}

/** The text of a comment, without the dash that may follow a parameter's name. */
export function proseOf(parts: ts.SymbolDisplayPart[] | undefined): string | undefined {
  const text = (parts ?? []).map((part) => (part.kind === "link" ? "" : part.text)).join("");
  return text.replace(/^- (?!.*\n- )/s, "").trim() || undefined;
}

/** The `@param` tag for `name`, which may be dotted: `options.limit`. */
export function paramProseOf(signature: ts.Signature, name: string): string | undefined {
  const tag = signature
    .getJsDocTags()
    .find((tag) => tag.name === "param" && tag.text?.[0]?.text === name);
  return proseOf(tag?.text?.slice(2));
}

/** The description and constraints of a type, a property or a parameter. */
export function annotationsOf(checker: ts.TypeChecker, symbol: ts.Symbol | undefined): Annotations {
  const node = symbol?.declarations?.[0];
  // A package's comment on `Partial` or `Array` says nothing about the user's data.
  if (!symbol || !node || (isForeign(node) && !(symbol.flags & ts.SymbolFlags.Property))) return {};
  const annotations = annotationsOf(checker, aliasOf(checker, node));
  const description = proseOf(symbol.getDocumentationComment(checker));
  if (description) annotations.description = description;
  for (const [keyword, value] of Object.entries(tagReader.getAnnotations(node) ?? {})) {
    const expected = KEYWORDS.get(keyword);
    if (expected && typeof value !== expected) {
      throw new Problem(node, `@${keyword} takes only a ${expected}, not ${JSON.stringify(value)}`);
    }
    if (expected || keyword === "default") annotations[keyword] = value;
  }
  return annotations;
}

/** The `Cents` of `price: Cents`. The checker keeps no trace of an alias for a primitive. */
function aliasOf(checker: ts.TypeChecker, node: ts.Declaration): ts.Symbol | undefined {
  const { type } = node as { type?: ts.TypeNode };
  if (!type || !ts.isTypeReferenceNode(type)) return undefined;
  const primitive = ts.TypeFlags.StringLike | ts.TypeFlags.NumberLike;
  if (!(checker.getTypeFromTypeNode(type).flags & primitive)) return undefined;
  const symbol = checker.getSymbolAtLocation(type.typeName);
  return symbol && symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol;
}
