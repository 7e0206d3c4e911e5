import type { OptionNames } from "../util/options.ts";

const MiB = 1024 * 1024;

export const DEFAULT_LIMITS = {
  bodyBytes: 4 * MiB,
  bodyDepth: 64,
  /** The memory that one body or output takes once it is parsed, as `util/weigh.ts` reckons it. */
  parsedBytes: 40 * MiB,
  /** Calls in one JSON-RPC batch or one model turn. */
  batchSize: 128,
  /** Of those, how many run at once. */
  concurrency: 6,
  toolTimeoutMs: 30_000,
  /** How long a model may send nothing. */
  modelIdleMs: 120_000,
  /** How long one answer of a model may take. */
  modelTimeoutMs: 600_000,
  /** The size of one answer, with its reasoning and its calls' arguments. */
  answerChars: 1_000_000,
  outputBytes: 8 * MiB,
  batchOutputBytes: 16 * MiB,
  /** How much of one result a model is shown. */
  resultChars: 100_000,
  maxTurns: 10,
  /** How long a call waits for a person, or by default for a result that comes later. */
  approvalMs: 7 * 24 * 60 * 60 * 1000,
  /** The first pause before a tool or a model is tried again. Later ones double. */
  retryDelayMs: 250,
  /** The first pause before `reconcile` is asked. Later ones grow fourfold. */
  reconcileDelayMs: 1000,
  /** How soon after a crash the alarm resumes work. */
  recoveryMs: 15_000,
};

export type Limits = typeof DEFAULT_LIMITS;

export const LIMIT_NAMES = Object.fromEntries(
  Object.keys(DEFAULT_LIMITS).map((name) => [name, true]),
) as OptionNames<Limits>;

export function resolveLimits(overrides: Partial<Limits> = {}): Limits {
  for (const [name, value] of Object.entries(overrides)) {
    if (!Number.isSafeInteger(value) || value < 1) {
      throw new Error(`limits.${name} must be a positive whole number.`);
    }
  }
  return { ...DEFAULT_LIMITS, ...overrides };
}
