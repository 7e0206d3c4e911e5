// Steering: a run can be sent more messages, and goes on talking while its calls wait.
//
// What the model has not seen is the run's news: messages that arrived, and the outcomes of calls
// that it was told were waiting. All of it joins the history as one step, just before a turn. So a
// request in flight is never contradicted, and the history only grows at its end.

import type { Failure, Part } from "../api/types.ts";
import type { WaitingStatus } from "../api/waiting.ts";
import { type CallRecord, isWaiting, type Stamped } from "../calls/state.ts";

/** A message that was sent to a run under way. */
export interface Steer {
  type: "run.steered";
  /** The `runId` of its request, which from then on also names the run. */
  messageId: string;
  /** Of its agent and input. A repeated request must come with the same. */
  fingerprint: string;
  /** Absent if it only answered a question, or if it is large and has rows of its own from `aside`. */
  input?: string | Part[];
  aside?: number;
  /** It answered the question of an agent under the run, which was given this. */
  passedOn?: string;
  maxTurns: number;
}

export type SteeringEvent =
  | Steer
  /** The news joins the history. */
  | { type: "run.briefed" }
  /** The model has answered its news, or failed to, and the run is not over. */
  | { type: "run.answered"; error?: Failure };

/** The step at which news joined the history. */
export interface Briefing {
  type: "briefing";
  /** The calls that the model was already waiting for. One without a status has ended. */
  calls: { call: CallRecord; status?: WaitingStatus }[];
  messages: Stamped<Steer>[];
  /** The run had come to rest with an error, so what it was last asked is not asked again. */
  followsFailure: boolean;
}

export class Steering {
  /** The calls that have a stand-in for a result in the history, and what they then waited for. */
  readonly standIns = new Map<CallRecord, WaitingStatus>();
  /** Every message's fingerprint, by its ID. */
  readonly fingerprints = new Map<string, string>();
  /** Messages that the model has not finished answering. */
  unanswered = 0;
  /** The model has nothing more to say until there is news. */
  isAnswered = false;
  /** Why it could not answer. */
  error: Failure | undefined;
  /** The turns taken since the latest message, and how many that allows. */
  turns = 0;
  maxTurns: number;
  /** Calls with a stand-in whose outcome the model has not been told. */
  readonly #awaited = new Set<CallRecord>();
  /** Calls that waited when a message was read. Only their outcomes bring new turns. */
  readonly #owedTurns = new Set<CallRecord>();
  #unread: Stamped<Steer>[] = [];
  #hasFailedOpenly = false;

  constructor(maxTurns: number) {
    this.maxTurns = maxTurns;
  }

  get hasNews(): boolean {
    return this.#unread.length > 0 || this.#awaited.values().some((call) => call.outcome);
  }

  /** Whether there is more to tell the model, now or when a call ends. */
  get hasMore(): boolean {
    return this.#unread.length > 0 || this.#awaited.size > 0;
  }

  /** Whether, with these calls open, the model has nothing to do. */
  mustWait(open: Set<CallRecord>): boolean {
    if (open.size === 0 || this.hasNews) return false;
    return this.isAnswered || open.values().some((call) => !this.#awaited.has(call));
  }

  receive(message: Stamped<Steer>): void {
    this.fingerprints.set(message.messageId, message.fingerprint);
    if (message.input === undefined && message.aside === undefined) {
      this.#allowTurns([message]);
    } else {
      this.#unread.push(message);
      this.unanswered++;
    }
  }

  /** Takes all the news. Each call that waits has a stand-in from now on. */
  brief(open: Iterable<CallRecord>): Briefing {
    const messages = this.#unread;
    const calls = Array.from(this.#awaited, (call) => ({
      call,
      status: isWaiting(call) ? call.phase : undefined,
    }));
    for (const { call, status } of calls) {
      if (status) continue;
      this.#awaited.delete(call);
      // Otherwise calls that end by themselves could keep a model going for ever.
      if (this.#owedTurns.has(call)) this.turns = 0;
    }
    for (const call of [...open].filter(isWaiting)) {
      this.standIns.getOrInsert(call, call.phase);
      this.#awaited.add(call);
      if (messages.length > 0) this.#owedTurns.add(call);
    }
    if (messages.length > 0) this.#allowTurns(messages);
    const followsFailure = this.#hasFailedOpenly;
    this.#unread = [];
    this.#hasFailedOpenly = this.isAnswered = false;
    this.error = undefined;
    return { type: "briefing", calls, messages, followsFailure };
  }

  #allowTurns(messages: Steer[]): void {
    this.turns = 0;
    this.maxTurns = Math.max(...messages.map(({ maxTurns }) => maxTurns));
  }

  answer(error: Failure | undefined): void {
    this.isAnswered = true;
    this.error = error;
    this.unanswered = this.#unread.length;
  }

  /** The run has come to wait, and so whoever asked has had the reply, or the error. */
  rest(): void {
    this.unanswered = 0;
    this.#hasFailedOpenly = this.error !== undefined;
  }
}
