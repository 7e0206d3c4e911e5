/** The statuses of a call that waits. `calls/waiting.ts` says what happens during each. */
export const WAITING_STATUSES = ["pending", "unknown"] as const;

export type WaitingStatus = (typeof WAITING_STATUSES)[number];

export function isWaitingStatus(status: unknown): status is WaitingStatus {
  return WAITING_STATUSES.includes(status as WaitingStatus);
}
