import type { Notification } from "@modelcontextprotocol/server";
import type { Progress } from "../api.ts";

/** Turns a tool's progress into notifications, if the client asked for them with a token. */
export function progressTo(
  notify: (notification: Notification) => void,
  progressToken: unknown,
): ((update: Progress) => void) | undefined {
  if (progressToken === undefined) return undefined;
  let reached = Number.NEGATIVE_INFINITY;
  return ({ progress, total, message }) => {
    // Progress must rise, even when a retry starts over.
    if (!(progress > reached)) return;
    reached = progress;
    notify({
      method: "notifications/progress",
      params: { progressToken, progress, total, message },
    });
  };
}
