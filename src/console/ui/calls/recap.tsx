import type { VNode } from "preact";
import { unfinishedText } from "../parts/form.tsx";
import { formatJson, plural } from "../text.ts";

/** What the narrowest phone shows of an input, together with the buttons under it. */
const ROWS = 8;
const ROW_CHARS = 24;
const VALUES = 4;

type Leaf = [path: string, value: unknown];

function isTall(input: unknown): boolean {
  const lines = formatJson(input).split("\n");
  return lines.reduce((rows, line) => rows + Math.ceil(line.length / ROW_CHARS), 0) > ROWS;
}

/** The outermost come first, so a total comes before the items that make it up. */
function leavesOf(input: unknown): Leaf[] {
  const found: Leaf[] = [["", input]];
  const isBranch = (value: unknown) => typeof value === "object" && value !== null;
  for (const [path, value] of found) {
    if (!isBranch(value)) continue;
    for (const [name, child] of Object.entries(value))
      found.push([path ? `${path}.${name}` : name, child]);
  }
  return found.filter(([, value]) => !isBranch(value));
}

/** Nothing says which value is the amount. It is likelier to be a number, or text such as "$12.50". */
function rank([path, value]: Leaf): number {
  const isFigure = /^\W?\d[\d.,]*( ?[A-Z]{3})?$/.test(String(value));
  if (!isFigure) return 2;
  return /amount|cents|total|price|cost/i.test(path) ? 0 : 1;
}

/** Repeats the figures of a tall input, which may have scrolled away, beside the button that runs it. */
export function Recap({ input }: { input: unknown }): VNode | null {
  if (input === undefined || unfinishedText(input) !== undefined || !isTall(input)) return null;
  const leaves = leavesOf(input);
  const shown = leaves
    .filter(([, value]) => String(value).length <= 2 * ROW_CHARS)
    .sort((a, b) => rank(a) - rank(b))
    .slice(0, VALUES);
  if (shown.length === 0) return null;
  return (
    <div class="recap">
      <p class="hint">
        {shown.length} of the input's {plural(leaves.length, "value")}:
      </p>
      {/* The likeliest amount comes last, next to the button. */}
      {shown.reverse().map(([path, value], index) => (
        <p key={index} class="excerpt">
          {formatJson(path).slice(1, -1)}: <b>{formatJson(value)}</b>
        </p>
      ))}
    </div>
  );
}
