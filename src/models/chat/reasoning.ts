import type { JsonObject } from "../../api/types.ts";
import type { Keep } from "../wire.ts";

/** OpenRouter streams a block of reasoning in fragments, and its signature covers the whole. */
export function addDetail(details: JsonObject[], fragment: JsonObject, keep: Keep): void {
  const last = details.at(-1);
  const field = fragment.type === "reasoning.summary" ? "summary" : "text";
  const continues = last && last.type === fragment.type && last.index === fragment.index;
  if (!continues || fragment.data || (last.signature && fragment.text)) {
    keep(fragment);
    details.push(fragment);
    return;
  }
  last[field] = `${last[field] ?? ""}${keep(fragment[field])}`;
  for (const [key, value] of Object.entries(fragment)) {
    if (last[key] || last[key] === value) continue;
    keep([key, value]);
    last[key] = value;
  }
}
