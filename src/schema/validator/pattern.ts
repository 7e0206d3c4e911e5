// Matches a JSON Schema's `pattern` in time linear in the text. The platform's RegExp backtracks, so
// `^(\w+\s?)*$` would never finish on 40 letters and a "!". Here it only tests single characters,
// and a Thompson automaton follows every way through the pattern at once. RE2 does the same, but
// lacks lookaheads and counts above 1,000, and real schemas have both.
import type { Budget } from "../budget.ts";

export type Matcher = (text: string, budget: Budget) => boolean;

type Node =
  | { kind: "character"; regex: RegExp; ascii: (boolean | undefined)[] }
  | { kind: "boundary"; regex: RegExp }
  | { kind: "look"; body: Node; isAhead: boolean; isNegated: boolean }
  | { kind: "either"; options: Node[][] }
  | { kind: "repeat"; body: Node; min: number; max: number };

interface State {
  /** What must hold to go on. A state without one only forks, or accepts if it leads nowhere. */
  test: Node | undefined;
  next: State[];
  /** The last position that reached it, on a clock that runs on from one scan to the next. */
  reachedAt: number;
}

const VISITS_PER_STEP = 2;

const ESCAPE = String.raw`\\(?:[pPu]\{[^}]*\}|u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|u\w{4}|x\w\w|c\w|.)`;
const TOKEN = new RegExp(
  String.raw`${ESCAPE}|\[(?:\\.|[^\]\\])*\]|\((?:\?(?:<?[=!]|<[^>]*>|[ims-]*:))?|(?:[*+?]|\{\d+,?\d*\})\??|.`,
  "gsu",
);

/**
 * The same pattern as the `u` flag wants it written. Most languages also take a needless escape, as
 * in `\:`, a bracket that closes nothing, and the dash in `[\w-.]`.
 */
export function toUnicodePattern(pattern: string): string {
  const unescaped = (text: string, meaningful: RegExp): string =>
    text.replace(/\\(.)/gsu, (all, char: string) => (meaningful.test(char) ? all : char));
  return pattern.replace(TOKEN, (token) => {
    if (/^[\]{}]$/.test(token)) return `\\${token}`;
    if (token[0] !== "[") return unescaped(token, /[a-zA-Z\d^$\\.*+?()[\]{}|/]/);
    const tidied = unescaped(token, /[a-zA-Z\d^$\\.*+?()[\]{}|/-]/);
    return isValidPattern(tidied)
      ? tidied
      : tidied.replace(/-(?=\\[dsw])|(\\[dsw])-|\\./gis, (all, set = "") =>
          all === "-" || set ? `${set}\\-` : all,
        );
  });
}

export function isValidPattern(pattern: string): boolean {
  try {
    return Boolean(new RegExp(pattern, "u"));
  } catch {
    return false;
  }
}

/** Why a pattern cannot be matched, if it cannot. */
export function problemOfPattern(pattern: string): string | undefined {
  if (!isValidPattern(pattern)) return "is not a regular expression";
  const refersBack = pattern.match(TOKEN)?.some((token) => /^\\[1-9k]/.test(token));
  return refersBack ? "has a backreference, which cannot be matched in bounded time" : undefined;
}

/** The pattern must have passed `problemOfPattern`. */
export function compilePattern(pattern: string): Matcher {
  const tokens = pattern.match(TOKEN) ?? [];
  const counts = tokens.flatMap((token) => (isQuantifier(token) ? boundsOf(token)[1] : []));
  const tree = parse(tokens.toReversed(), "u");
  // An automaton can be large, so it lasts only as long as the check that needs it.
  const automata = new WeakMap<Budget, Automaton[]>();
  return (text, budget) => {
    if (!automata.has(budget)) automata.set(budget, []);
    const built = automata.get(budget) as Automaton[];
    // A count that the text is too short to reach needs no states.
    const reachable = counts.filter((count) => count < text.length).length;
    built[reachable] ??= new Automaton(tree, text.length, budget);
    return built[reachable].matches(text);
  };
}

/** Takes tokens off the end of the list, up to the bracket that closes the current group. */
function parse(tokens: string[], flags: string): Node {
  let sequence: Node[] = [];
  const options = [sequence];
  for (let token = tokens.pop(); token !== undefined && token !== ")"; token = tokens.pop()) {
    if (token === "|") {
      sequence = [];
      options.push(sequence);
    } else if (isQuantifier(token)) {
      const [min, max] = boundsOf(token);
      sequence.push({ kind: "repeat", body: sequence.pop() as Node, min, max });
    } else if (/^\(\?<?[=!]/.test(token)) {
      const body = parse(tokens, flags);
      sequence.push({ kind: "look", body, isAhead: token[2] !== "<", isNegated: /!/.test(token) });
    } else if (token[0] === "(") {
      const [, on = "", off = ""] = /^\(\?(\w*)-?(\w*):/.exec(token) ?? [];
      const inner = [...new Set(flags + on)].filter((flag) => !off.includes(flag));
      sequence.push(parse(tokens, inner.join("")));
    } else {
      const regex = new RegExp(token, `${flags}y`);
      const isBoundary = /^(\^|\$|\\b|\\B)$/.test(token);
      sequence.push(
        isBoundary ? { kind: "boundary", regex } : { kind: "character", regex, ascii: [] },
      );
    }
  }
  return { kind: "either", options };
}

function isQuantifier(token: string): boolean {
  return "*+?{".includes(token.charAt(0));
}

function boundsOf(quantifier: string): [min: number, max: number] {
  const [, min, comma, max] = /^\{(\d+)(,?)(\d*)/.exec(quantifier) ?? [];
  if (min) return [Number(min), Number(comma ? max || Infinity : min)];
  return [quantifier[0] === "+" ? 1 : 0, quantifier[0] === "?" ? 1 : Infinity];
}

class Automaton {
  readonly #budget: Budget;
  readonly #textLength: number;
  readonly #start: State;
  /** Whether a match can begin only at the start of the text. */
  readonly #isAnchored: boolean;
  /** Each lookaround's own automaton, innermost first. A lookahead's reads backwards. */
  readonly #looks = new Map<Node & { kind: "look" }, State>();
  #clock = 0;

  constructor(tree: Node, textLength: number, budget: Budget) {
    this.#budget = budget;
    this.#textLength = textLength;
    this.#start = this.#build(tree, this.#state([]), false);
    this.#isAnchored = this.#start.next.every(
      ({ test }) => test?.kind === "boundary" && String(test.regex) === "/^/uy",
    );
  }

  matches(text: string): boolean {
    // One scan for each lookaround finds all the positions at which it holds.
    const holds = new Map<Node, Uint8Array>();
    for (const [look, start] of this.#looks) {
      const found = new Uint8Array(text.length + 1);
      this.#scan(start, text, holds, look.isAhead, found);
      holds.set(look, found);
    }
    return this.#scan(this.#start, text, holds, false);
  }

  #state(next: State[], test?: Node): State {
    this.#budget.hold(1);
    return { test, next, reachedAt: 0 };
  }

  /** The state from which `node` is matched, and then whatever `next` matches. */
  #build(node: Node, next: State, isBackward: boolean): State {
    const before = (rest: State, part: Node): State => this.#build(part, rest, isBackward);
    if (node.kind === "either") {
      return this.#state(
        node.options.map((parts) => (isBackward ? parts : parts.toReversed()).reduce(before, next)),
      );
    }
    if (node.kind === "repeat") {
      let start = next;
      if (node.max >= this.#textLength) {
        start = this.#state([next]);
        start.next.push(before(start, node.body));
      } else {
        for (let count = node.min; count < node.max; count++) {
          start = this.#state([before(start, node.body), next]);
        }
      }
      for (let count = 0; count < node.min; count++) start = before(start, node.body);
      return start;
    }
    if (node.kind === "look" && !this.#looks.has(node)) {
      this.#looks.set(node, this.#build(node.body, this.#state([]), node.isAhead));
    }
    return this.#state([next], node);
  }

  /** Stops at the first match, or with `ends`, marks each position at which one ends. */
  #scan(
    start: State,
    text: string,
    holds: Map<Node, Uint8Array>,
    isBackward: boolean,
    ends?: Uint8Array,
  ): boolean {
    let current = [start];
    let following: State[] = [];
    for (let at = isBackward ? text.length : 0; at >= 0 && at <= text.length; ) {
      const now = ++this.#clock;
      const width = (text.codePointAt(isBackward ? at - 2 : at) ?? 0) > 0xffff ? 2 : 1;
      const charAt = isBackward ? at - width : at;
      const code = text.charCodeAt(charAt);
      let visits = code < 128 ? 0 : VISITS_PER_STEP;
      for (let state = current.pop(); state; state = current.pop()) {
        visits++;
        if (state.reachedAt === now) continue;
        state.reachedAt = now;
        const { test, next } = state;
        if (test?.kind === "character") {
          if (code < 128) test.ascii[code] ??= testAt(test.regex, text, charAt);
          const fits = code < 128 ? test.ascii[code] : code > 0 && testAt(test.regex, text, charAt);
          if (fits) following.push(next[0] as State);
          continue;
        }
        if (test?.kind === "boundary" && !testAt(test.regex, text, at)) continue;
        if (test?.kind === "look" && (holds.get(test)?.[at] === 1) === test.isNegated) continue;
        for (const target of next) current.push(target);
        if (next.length > 0) continue;
        if (!ends) return true;
        ends[at] = 1;
      }
      this.#budget.spend(visits / VISITS_PER_STEP);
      if (ends || !this.#isAnchored) following.push(start);
      if (following.length === 0) break;
      [current, following] = [following, current];
      at += isBackward ? -width : width;
    }
    return false;
  }
}

function testAt(regex: RegExp, text: string, index: number): boolean {
  regex.lastIndex = index;
  return regex.test(text);
}
