/** The statuses of a call that waits. `calls/waiting.ts` says what happens during each. */
export const WAITING_STATUSES = ["pending", "input_required", "deferred", "unknown"] as const;

export type WaitingStatus = (typeof WAITING_STATUSES)[number];

/** What the inbox lists unless it is asked for another status. */
export const INBOX_STATUSES: readonly WaitingStatus[] = ["pending", "unknown"];

export function isWaitingStatus(status: unknown): status is WaitingStatus {
  return WAITING_STATUSES.includes(status as WaitingStatus);
}

/** Whether only the call's owner can move it on: by confirming, answering or connecting. */
export function waitsForOwner({
  status,
  approver,
}: {
  status: string;
  approver?: "owner";
}): boolean {
  return status === "input_required" || (status === "pending" && approver === "owner");
}
