import { readFileSync } from "node:fs";
import { join } from "node:path";
import { root } from "./aliases.ts";

/** A page's code blocks, in order. One that begins with a comment such as `// tools/a.ts` is that file. */
export function blocksOf(page) {
  const text = readFileSync(join(root, page), "utf8");
  return Array.from(text.matchAll(/^```(\w*)\n(.*?)^```/gms), ([, language, code]) => ({
    language,
    code,
    path: /^\/\/ ([\w/-]+\.tsx?)\n/.exec(code)?.[1],
  }));
}
