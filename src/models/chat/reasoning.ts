import type { JsonObject } from "../../api/types.ts";

const OPEN = "<think>";
const CLOSE = "</think>";

/** OpenRouter streams a block of reasoning in fragments, and its signature covers the whole. */
export function addDetail(details: JsonObject[], fragment: JsonObject): void {
  const last = details.at(-1);
  const field = fragment.type === "reasoning.summary" ? "summary" : "text";
  const continues = last && last.type === fragment.type && last.index === fragment.index;
  if (!continues || fragment.data || (last.signature && fragment.text)) {
    details.push(fragment);
    return;
  }
  last[field] = `${last[field] ?? ""}${fragment[field] ?? ""}`;
  for (const [key, value] of Object.entries(fragment)) last[key] ||= value;
}

/**
 * Some servers leave a model's thoughts at the start of its text, in `<think>` tags. This passes
 * on only what follows them. Call `end` after the last delta.
 */
export function withoutThoughts(emit: (text: string) => void): {
  write(delta: string): void;
  end(): void;
} {
  let state: "start" | "thinking" | "after" | "text" = "start";
  let held = "";

  function write(delta: string): void {
    held += delta;
    if (state === "start") {
      const start = held.trimStart();
      if (start.startsWith(OPEN)) state = "thinking";
      else if (!OPEN.startsWith(start)) state = "text";
    }
    if (state === "thinking") {
      const end = held.indexOf(CLOSE);
      held = held.slice(end < 0 ? -CLOSE.length : end + CLOSE.length);
      if (end >= 0) state = "after";
    }
    if (state === "after") {
      held = held.trimStart();
      if (held) state = "text";
    }
    if (state !== "text") return;
    emit(held);
    held = "";
  }

  function end(): void {
    if (state === "start" && held.trim()) emit(held);
  }

  return { write, end };
}
