/**
 * Model requests and tool attempts that one invocation may begin. With the retries of those in
 * flight, that stays under the free plan's 50 subrequests.
 */
export const SLICE_STEPS = 24;

/** Well inside the 15 minutes that the platform gives an invocation. */
const SLICE_MS = 5 * 60 * 1000;

/** What one request or alarm may still do. When it is spent, the alarm carries the work on. */
export interface Slice {
  hasRoom(): boolean;
  spend(): void;
  /** When the next slice may begin, if not at once. */
  resumeAt?: number;
}

export function newSlice(): Slice {
  const endsAt = Date.now() + SLICE_MS;
  let steps = SLICE_STEPS;
  return {
    hasRoom: () => steps > 0 && Date.now() < endsAt,
    spend() {
      steps--;
    },
  };
}

export function pausedUntil(resumeAt: number): Slice {
  return { hasRoom: () => false, spend() {}, resumeAt };
}

/** Each wait is as long as all before it, so something that never works costs next to nothing. */
export function nextTryAt(since: number, leastWaitMs: number): number {
  return Date.now() + Math.max(Date.now() - since, leastWaitMs);
}
