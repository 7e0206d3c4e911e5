import { atPath, describeInexact, inexactNumbers, isObject } from "../util/json.ts";
import { MAX_EMBEDDED_BYTES, weighDecoded, weighJson } from "../util/weigh.ts";
import type { ModelAnswer, RequestedCall } from "./provider.ts";

export interface RawCall {
  providerId?: string;
  name: string;
  json: string;
}

const CUT = "The arguments were cut short, so the call was not made. Try again with less.";
const TOO_LARGE = "The arguments have too many values, so the call was not made.";
const REFUSED = "The answer was stopped by a content filter, so the call was not made.";

/** Arguments are never repaired: a guess at what was cut could run with the wrong amount. */
export function decodeCalls(calls: RawCall[], stopped: ModelAnswer["stopped"]): RequestedCall[] {
  let bytes = 0;
  return calls.map(({ providerId, name, json }, index) => {
    // These are as a server sent them.
    const call = { providerId: providerId ? `${providerId}` : undefined, name: `${name ?? ""}` };
    const refuse = (problem: string): RequestedCall => ({ ...call, input: {}, problem });
    if (stopped === "refusal") return refuse(REFUSED);
    bytes += weighDecoded(json);
    if (bytes > MAX_EMBEDDED_BYTES) return refuse(TOO_LARGE);
    const input = objectIn(json);
    // Some servers close the JSON that a length stop left open, so parsing proves nothing.
    if (stopped && (index === calls.length - 1 || !json || !input)) return refuse(CUT);
    const problem = input && inexactIn(json);
    if (problem) return refuse(`The call was not made: ${problem}`);
    if (input) return { ...call, input };
    const start = json.slice(0, 200);
    return refuse(`The arguments are not a whole JSON object, so the call was not made: ${start}`);
  });
}

function inexactIn(json: string): string | undefined {
  const text = json.trim();
  if (text.startsWith('"')) return inexactIn(JSON.parse(text));
  const [number] = inexactNumbers(text);
  return number && atPath(number.path, describeInexact(number.digits));
}

/** The object that a text holds. Nothing counts as `{}`, and JSON encoded twice is decoded twice. */
export function objectIn(json: string): Record<string, unknown> | undefined {
  if (weighJson(json) > MAX_EMBEDDED_BYTES) return undefined;
  try {
    const value: unknown = JSON.parse(json.trim() || "{}") ?? {};
    if (typeof value === "string") return objectIn(value);
    return isObject(value) ? value : undefined;
  } catch {
    return undefined;
  }
}
