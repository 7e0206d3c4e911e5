import { ts } from "ts-json-schema-generator";
import { isForeign } from "./problem.ts";

/** An exported function, or a public method of an exported class. */
export interface Callable {
  name: string;
  symbol: ts.Symbol;
  node: ts.Declaration;
  signatures: readonly ts.Signature[];
  /** The module to import, and its export that is the function or the class. */
  file: string;
  exportName: string;
  /** For a method. */
  owner?: { symbol: ts.Symbol; isStatic: boolean };
}

const HIDING_TAGS = ["internal", "ignore", "private"];

/** A module's callables, re-exported ones included, but for those that a JSDoc tag hides. */
export function callablesOf(checker: ts.TypeChecker, source: ts.SourceFile): Callable[] {
  const module = checker.getSymbolAtLocation(source);
  if (!module) return [];

  function callable(symbol: ts.Symbol, name: string, exportName: string): Callable[] {
    const node = symbol.valueDeclaration;
    const signatures = checker.getTypeOfSymbol(symbol).getCallSignatures();
    if (!node || signatures.length === 0) return [];
    return [{ name, symbol, node, signatures, file: source.fileName, exportName }];
  }

  function methods(symbol: ts.Symbol, exportName: string, isStatic: boolean): Callable[] {
    const type = isStatic
      ? checker.getTypeOfSymbol(symbol)
      : checker.getDeclaredTypeOfSymbol(symbol);
    return type
      .getProperties()
      .filter((member) => isPublicMethod(member) && !isHidden(member))
      .flatMap((member) => callable(member, member.name, exportName))
      .map((method) => ({ ...method, owner: { symbol, isStatic } }));
  }

  // The module as a value has no type-only exports, which could not be called.
  return checker
    .getTypeOfSymbol(module)
    .getProperties()
    .flatMap((exported) => {
      const isAlias = exported.flags & ts.SymbolFlags.Alias;
      const symbol = isAlias ? checker.getAliasedSymbol(exported) : exported;
      const node = symbol.valueDeclaration;
      if (!node || isHidden(symbol)) return [];
      if (!ts.isClassLike(node)) {
        const ownName = ts.getNameOfDeclaration(node)?.getText() ?? exported.name;
        const name = exported.name === "default" ? ownName : exported.name;
        return callable(symbol, name, exported.name);
      }
      if (ts.getCombinedModifierFlags(node) & ts.ModifierFlags.Abstract) return [];
      return [...methods(symbol, exported.name, false), ...methods(symbol, exported.name, true)];
    });
}

/** Methods that come from a package's base class, such as `Error`, are not the user's. */
function isPublicMethod({ valueDeclaration: node }: ts.Symbol): boolean {
  if (!node || isForeign(node)) return false;
  if (!ts.isMethodDeclaration(node) && !(ts.isPropertyDeclaration(node) && node.initializer)) {
    return false;
  }
  const isRestricted =
    ts.getCombinedModifierFlags(node) & ts.ModifierFlags.NonPublicAccessibilityModifier;
  return !isRestricted && (ts.isIdentifier(node.name) || ts.isStringLiteral(node.name));
}

function isHidden({ declarations = [] }: ts.Symbol): boolean {
  return declarations
    .flatMap((node) => ts.getJSDocTags(node))
    .some(({ tagName }) => HIDING_TAGS.includes(tagName.text));
}
