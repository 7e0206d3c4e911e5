// The part of RFC 6570 that can be matched without doubt: {name}, {+path} and a closing {?a,b}.

import { percentDecoded } from "../../util/urls.ts";

export interface UriTemplate {
  variables: string[];
  /** The decoded variables, if the URI fits. */
  match(uri: string): Record<string, string> | undefined;
}

/** Throws an error that says what is wrong with the template. */
export function compileUriTemplate(template: string): UriTemplate {
  const [, path = template, queryList] = /^(.*)\{\?(\w+(?:,\w+)*)\}$/.exec(template) ?? [];
  const pieces = path.split(/\{(\+?\w+)\}/);
  const literals = pieces.filter((_, index) => index % 2 === 0);
  const expressions = pieces.filter((_, index) => index % 2 === 1);
  const inPath = expressions.map((expression) => expression.replace("+", ""));
  const inQuery = queryList?.split(",") ?? [];
  const variables = [...inPath, ...inQuery];

  if (!/^[a-z][a-z\d+.-]*:\S*$/i.test(template)) {
    throw new Error("its uri needs a scheme and no spaces, as in orders://policy");
  }
  if (literals.some((literal) => /[{}]/.test(literal))) {
    throw new Error("its uri may hold only {name}, {+path} and a closing {?a,b}");
  }
  if (literals.slice(1, -1).includes("") || expressions.filter(spansSegments).length > 1) {
    throw new Error("its uri is ambiguous: keep variables apart, and use {+path} only once");
  }
  if (new Set(variables).size < variables.length) throw new Error("its uri repeats a variable");

  const captures = expressions.map((expression, index) => {
    if (spansSegments(expression)) return "(.+)";
    // Stopping at the next separator keeps the work from multiplying with each variable.
    const separator = index < expressions.length - 1 ? literals[index + 1]?.[0] : "";
    return `([^/?#${RegExp.escape(separator ?? "")}]+)`;
  });
  const pattern = new RegExp(
    `^${literals.map((literal, index) => RegExp.escape(literal) + (captures[index] ?? "")).join("")}$`,
  );

  return {
    variables,
    match(uri) {
      const [start = uri, query] = queryList ? uri.split(/\?(.*)/) : [];
      const values = pattern.exec(start)?.slice(1).map(percentDecoded);
      if (!values) return undefined;
      return Object.fromEntries([
        ...inPath.map((name, index) => [name, values[index]]),
        ...[...new URLSearchParams(query)].filter(([name]) => inQuery.includes(name)),
      ]);
    },
  };
}

function spansSegments(expression: string): boolean {
  return expression.startsWith("+");
}
