import { ApiError } from "./errors.ts";

const MAX_LENGTH = 256;

/** Checks an ID that a caller chose. Any text will do, if a URL can carry it. */
export function checkId(field: string, id: unknown): string {
  const fits =
    typeof id === "string" &&
    id.length > 0 &&
    id.length <= MAX_LENGTH &&
    id.isWellFormed() &&
    !/\p{Cc}|^\.\.?$/u.test(id);
  if (fits) return id;
  throw new ApiError(
    "invalid_request",
    `${field} must be text of 1 to ${MAX_LENGTH} characters with no control characters, and not "." or "..".`,
  );
}
