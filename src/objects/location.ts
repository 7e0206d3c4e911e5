import { ApiError } from "../api/errors.ts";
import { type Env, settingOf } from "../util/env.ts";

const HINTS: DurableObjectLocationHint[] = [
  "wnam",
  "enam",
  "sam",
  "weur",
  "eeur",
  "apac",
  "apac-ne",
  "apac-se",
  "oc",
  "afr",
  "me",
];

/**
 * The region where a new object should be made. It is a variable, so that objects which ask one
 * another have it too. A hint leaves every name as it is, where a jurisdiction would orphan all data.
 */
export function locationHintOf(env: Env): DurableObjectLocationHint | undefined {
  const given = settingOf(env, "LOCATION_HINT")?.toLowerCase();
  const hint = HINTS.find((known) => known === given);
  if (hint || !given) return hint;
  throw new ApiError("misconfigured", `LOCATION_HINT must be one of: ${HINTS.join(", ")}.`);
}
