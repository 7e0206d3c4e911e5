// Puts streamed tool calls together. Servers leave out, repeat or reuse each of `index`, `id` and
// `name`, so no one of them is trusted alone.
import type { JsonObject } from "../../api/types.ts";
import type { ToolContract } from "../../catalog/agent.ts";
import { canonicalJson } from "../../util/json.ts";
import { objectIn, type RawCall } from "../arguments.ts";

export interface CallDelta {
  index?: number | null;
  id?: string | null;
  function?: { name?: string | null; arguments?: unknown } | null;
  extra_content?: JsonObject;
}

export interface Draft {
  index: number | undefined;
  id: string;
  name: string;
  pieces: string[];
  extra?: JsonObject;
}

export function addDelta(drafts: Draft[], delta: CallDelta, tools: ToolContract[]): void {
  const index = delta.index ?? undefined;
  const id = `${delta.id ?? ""}`;
  const name = delta.function?.name ?? "";
  const sent = delta.function?.arguments ?? "";
  const piece = typeof sent === "string" ? sent : JSON.stringify(sent);

  const atIndex = drafts.findLast((draft) => index === undefined || draft.index === index);
  const withId = !id || atIndex?.id === id ? atIndex : drafts.findLast((d) => d.id === id);
  let draft = withId ?? atIndex;
  if (!name && !id) draft ??= drafts.at(-1);

  if (draft?.name && name) {
    const isOtherId = id !== "" && draft.id !== "" && id !== draft.id;
    const isOtherIndex = index !== undefined && index !== draft.index;
    const isWholeName = draft.pieces.length > 0 || tools.some((tool) => tool.name === draft?.name);
    const isOtherName = name !== draft.name && isWholeName;
    const startsOver = piece.startsWith("{") && isComplete(draft);
    if (isOtherId || isOtherIndex || isOtherName || startsOver) draft = undefined;
  }
  if (!draft) {
    if (!id && !name && !piece) return;
    draft = { index, id, name: "", pieces: [] };
    drafts.push(draft);
  }
  draft.id ||= id;
  if (name !== draft.name) draft.name += name;
  if (piece) draft.pieces.push(piece);
  draft.extra ??= delta.extra_content;
}

/** The calls, without those that a server sent again, whole or in part, under the same ID. */
export function finishCalls(drafts: Draft[]): (RawCall & { extra?: JsonObject })[] {
  const calls: (RawCall & { draft: Draft })[] = [];
  for (const draft of drafts) {
    const { id, name, index } = draft;
    const json = argumentsOf(draft);
    const twin = calls.find(
      (call) =>
        call.name === name &&
        call.draft.id === id &&
        (id !== "" || (index !== undefined && call.draft.index === index)) &&
        (call.json.startsWith(json) || json.startsWith(call.json) || isSame(call.json, json)),
    );
    if (!twin) calls.push({ draft, providerId: id || undefined, name, json });
    else if (json.length > twin.json.length) twin.json = json;
  }
  return calls.map(({ draft, ...call }) => ({ ...call, extra: draft.extra }));
}

function argumentsOf({ pieces }: Draft): string {
  const joined = pieces.join("");
  if (pieces.length < 2 || objectIn(joined)) return joined;
  const last = pieces.at(-1) ?? "";
  const before = joined.slice(0, -last.length);
  // A placeholder before or after the arguments.
  if (pieces[0] === "{}") return joined.slice(2);
  if (last === "{}" && objectIn(before)) return before;
  // Each piece held all the text so far, or the last one repeats the rest.
  const isRestated = pieces.every((piece) => last.startsWith(piece)) || isSame(before, last);
  return isRestated ? last : joined;
}

function isComplete({ pieces }: Draft): boolean {
  const last = pieces.at(-1);
  return last !== "{}" && !!last?.trimEnd().endsWith("}") && !!objectIn(pieces.join(""));
}

function isSame(left: string, right: string): boolean {
  const object = objectIn(left);
  return !!object && canonicalJson(object) === canonicalJson(objectIn(right));
}
