// Puts streamed tool calls together. Servers leave out, repeat or reuse each of `index`, `id` and
// `name`, so no one of them is trusted alone.
import type { JsonObject } from "../../api/types.ts";
import type { ToolContract } from "../../catalog/agent.ts";
import { canonicalJson } from "../../util/json.ts";
import { MAX_CALLS, tooManyCalls } from "../answer.ts";
import { objectIn, type RawCall } from "../arguments.ts";
import type { Keep } from "../wire.ts";

/** Whole JSON has `}{` only inside a string, so few places in it look like the start of a new call. */
const MAX_FALSE_STARTS = 32;

interface CallFields {
  name?: string | null;
  arguments?: unknown;
}

/** The older models of Workers AI leave out the `function` around the fields. */
export interface CallDelta extends CallFields {
  index?: number | null;
  id?: string | null;
  function?: CallFields | null;
  extra_content?: JsonObject;
}

export interface Draft {
  index: number | undefined;
  id: string;
  name: string;
  pieces: string[];
  falseStarts: number;
  extra?: JsonObject;
}

export function addDelta(
  drafts: Draft[],
  delta: CallDelta,
  tools: ToolContract[],
  keep: Keep,
): void {
  const index = delta.index ?? undefined;
  const id = `${delta.id ?? ""}`;
  const fields = delta.function ?? delta;
  const name = `${fields.name ?? ""}`;
  const piece = keep(fields.arguments);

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
    draft = { index, id: "", name: "", pieces: [], falseStarts: 0 };
    if (drafts.push(draft) > MAX_CALLS) throw tooManyCalls();
  }
  draft.id ||= keep(id);
  if (name !== draft.name) draft.name += keep(name);
  if (piece) draft.pieces.push(piece);
  if (!draft.extra && keep(delta.extra_content)) draft.extra = delta.extra_content;
}

/** The calls, without those that a server sent again, whole or in part, under the same ID. */
export function finishCalls(drafts: Draft[]): (RawCall & { extra?: JsonObject })[] {
  const calls: (RawCall & { draft: Draft; value: string })[] = [];
  for (const draft of drafts) {
    const { id, name, index } = draft;
    const json = argumentsOf(draft);
    const value = canonical(json);
    const twin = calls.find(
      (call) =>
        call.name === name &&
        call.draft.id === id &&
        (id !== "" || (index !== undefined && call.draft.index === index)) &&
        (call.json.startsWith(json) || json.startsWith(call.json) || call.value === value),
    );
    if (!twin) calls.push({ draft, value, providerId: id || undefined, name, json });
    else if (json.length > twin.json.length) Object.assign(twin, { json, value });
  }
  return calls.map(({ draft, value, ...call }) => ({ ...call, extra: draft.extra }));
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
  const isRestated =
    pieces.every((piece) => last.startsWith(piece)) || canonical(before) === canonical(last);
  return isRestated ? last : joined;
}

function isComplete(draft: Draft): boolean {
  const last = draft.pieces.at(-1);
  if (last === "{}" || !last?.trimEnd().endsWith("}")) return false;
  return draft.falseStarts++ < MAX_FALSE_STARTS && !!objectIn(draft.pieces.join(""));
}

/** The same text for the same arguments, however they are spaced or ordered. */
function canonical(json: string): string {
  const object = objectIn(json);
  return object ? canonicalJson(object) : json;
}
