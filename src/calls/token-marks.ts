// A tool may put its connection's token in the state of `later()`, as in a URL to poll. A mark is
// stored in its place, and becomes the token that the tool has when the state is next read.

import type { Json } from "../api/types.ts";
import { sha256 } from "../util/hash.ts";
import { mapStrings } from "../util/json.ts";
import type { CallRecord } from "./state.ts";

/** `spellings` are those of the tokens that the tool's code was lent. */
export function withMarks(call: CallRecord, state: Json, spellings: string[]): Json {
  const { plain, encoded } = marksOf(call);
  const isEncoded = (one: string): boolean =>
    spellings.some((other) => other !== one && encodeURIComponent(other) === one);
  return mapStrings(state, (text) =>
    spellings.reduce((rest, one) => rest.replaceAll(one, isEncoded(one) ? encoded : plain), text),
  );
}

/** A copy of the call's state, for the tool's code. */
export function stateWithToken(call: CallRecord, token = "[secret]"): unknown {
  const { plain, encoded } = marksOf(call);
  return mapStrings(call.state, (text) =>
    text.replaceAll(plain, () => token).replaceAll(encoded, () => encodeURIComponent(token)),
  );
}

/** They follow from the call's secret, so that no caller can put one in an input. */
function marksOf({ secret = "" }: CallRecord): Record<"plain" | "encoded", string> {
  const name = sha256(`token ${secret}`).slice(0, 32);
  return { plain: `[token ${name}]`, encoded: `[encoded token ${name}]` };
}
