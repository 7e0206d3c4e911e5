// Not `readline`, which also ends a line at U+2028, and JSON may hold that character as it is.
import type { Readable } from "node:stream";
import { MAX_ANSWER_BYTES } from "../../upstream/mcp/exchange.ts";

/** Hands over each line that is not blank. One without end closes the input. */
export function readLines(input: Readable, onLine: (line: string) => void): void {
  let unfinished = "";
  function take(text: string): void {
    const lines = text.split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() ?? "";
    for (const line of lines) if (line.trim()) onLine(line.trim());
    if (unfinished.length > MAX_ANSWER_BYTES) input.destroy();
  }
  input
    .setEncoding("utf8")
    .on("data", take)
    .on("end", () => take("\n"));
}
