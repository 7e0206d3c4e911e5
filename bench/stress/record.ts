// What the world outside the Worker saw. The audit holds the Worker to it.
import { hash } from "node:crypto";
import type { Call, Run } from "../../src/api/types.ts";

export interface Receipt {
  callId: string;
  serial: number;
}

export interface Effect extends Receipt {
  /** Names one intended write, however many times it was asked for. */
  op: string;
}

/** What a client was told of a call. */
export type Told = Pick<Call, "callId" | "status" | "output">;

/** A request to the model, with the tokens that its answer reported. */
export interface Billed {
  tenant: string;
  traceId: string;
  inputTokens: number;
  outputTokens: number;
  /** How many kills came before it. */
  life: number;
}

export const TENANTS = ["acme", "bolt"];

/** Each tenant has two `user`s, a `boss` who decides and audits, and a `probe` for its budget. */
export const ROLES = {
  user0: ["call:*", "run:*"],
  user1: ["call:*", "run:*"],
  boss: ["*"],
  probe: ["run:*"],
};

export function keyOf(id: string): string {
  return `the-key-for-the-stress-run-of-${id}`;
}

export function signedAs(id: string): { headers: Record<string, string> } {
  return { headers: { authorization: `Bearer ${keyOf(id)}` } };
}

/** Each `op`, run ID and session ID holds the ID of the caller who made it up. */
export function askerIn(text: string): { owner: string; tenant: string } {
  const [owner = "", tenant = ""] = /(acme|bolt)-(user\d|probe)/.exec(text) ?? [];
  return { owner, tenant };
}

export const record = {
  seed: "",
  effects: [] as Effect[],
  told: [] as Told[],
  billed: [] as Billed[],
  kills: 0,
  /** The tenant's budget in tokens, as its `probe` has it. */
  probeTokens: 0,
  /** Every run that was asked for, by its path, with the last answer about it. */
  runs: new Map<string, Run | undefined>(),
  faults: [] as string[],
  /** When the counter or the model last heard from the Worker. */
  lastHeardAt: 0,
  tally: new Map<string, number>(),
};

export function count(what: string): void {
  record.tally.set(what, (record.tally.get(what) ?? 0) + 1);
}

export function fault(what: string, evidence: unknown): void {
  record.faults.push(`${what}: ${JSON.stringify(evidence)}`);
}

let draws = 0;

/** Every choice follows from the seed, though which client draws which number depends on timing. */
export function random(): number {
  return hash("sha256", `${record.seed} ${draws++}`, "buffer").readUInt32BE() / 2 ** 32;
}

export function chance(probability: number): boolean {
  return random() < probability;
}

export function pick<T>(choices: readonly T[]): T {
  return choices[Math.floor(random() * choices.length)] as T;
}

export function someTool(): string {
  return chance(0.08)
    ? "bank_payWithApproval"
    : pick(["bank_pay", "bank_payWithReconcile", "bank_save"]);
}

/** A write whose answer is always lost and that nobody settles, so it must never be made again. */
export function isLost(op: string): boolean {
  return op.startsWith("lost/");
}

/** One waiting call in sixteen is never decided, so that the inbox has some to show at the end. */
export function isLeftWaiting(callId: string): boolean {
  return callId.endsWith("0");
}
