/** Checked on the text, because parsing a very deep value is what would use up the memory. */
export function isDeeperThan(json: string, limit: number): boolean {
  if (json.length <= limit) return false;
  let depth = 0;
  for (let index = 0; index < json.length; index++) {
    const char = json[index];
    if (char === '"') index = endOfString(json, index);
    else if (char === "}" || char === "]") depth--;
    else if ((char === "{" || char === "[") && ++depth > limit) return true;
  }
  return false;
}

function endOfString(json: string, start: number): number {
  const quote = json.indexOf('"', start + 1);
  if (quote < 0) return json.length;
  if (json[quote - 1] !== "\\") return quote;
  let index = start + 1;
  while (index < json.length && json[index] !== '"') index += json[index] === "\\" ? 2 : 1;
  return index;
}
