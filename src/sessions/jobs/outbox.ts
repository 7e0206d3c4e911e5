// The one way for a job to tell others about itself. Nothing is queued: a recipient is sent the
// job's present state, and the job stays on the agenda until every recipient has had it. So news
// arrives at least once, also after a crash, and no request waits for it.

import { owesCancel, tellCancel } from "../../calls/deferred.ts";
import type { CallRuntime } from "../../calls/invocation.ts";
import type { JobState } from "../../calls/job.ts";
import {
  type ClaimingJob,
  claimsOf,
  renewClaims,
  tellUnheard,
  unheardUntil,
} from "../../calls/repeats.ts";
import { type CallRecord, detailCall, haltsCall, isWaiting } from "../../calls/state.ts";
import type { Spending } from "../../runs/spending.ts";
import { isAtRest, isRun } from "../../runs/state.ts";
import { copyJson } from "../../util/json.ts";
import { SerialTask } from "../../util/serial-task.ts";
import { nextTryAt, within } from "../../util/time.ts";
import { isReportDue, owesChild, tellChild, tellParent } from "../children/messages.ts";
import { fireEvents, firesEvent } from "./on-event.ts";
import { type PlaceInSession, report } from "./report.ts";
import type { JobEvent, JobEvents } from "./state.ts";

/** A job, as its recipients know it. */
interface Sender extends ClaimingJob {
  readonly runtime: CallRuntime & Spending;
  readonly events: Readonly<JobEvents>;
  append(...events: JobEvent[]): void;
  placeInSession(): PlaceInSession;
  /** Throws `busy` if the job should leave memory, and send its news later. */
  demandRoomToStay(): void;
}

interface Recipient {
  /** Whether the recipient must hear of this event, which has just been applied. */
  isNews(state: JobState, event: JobEvent, runtime: Sender["runtime"]): boolean;
  /** Must be safe to repeat. If it throws, it is tried again with exponential backoff. */
  deliver(job: Sender): Promise<void>;
  /** When time alone will bring it news, if ever. */
  nextAt?(state: JobState): number;
}

/** The directory, which has sessions, the calls that wait, history and usage. */
const directory: Recipient = {
  isNews(state, event) {
    if (event.type === "run.waiting" || event.type === "run.ended") return true;
    // A cancelled request to a model is counted after the run's end.
    if (event.type === "attempt") return isRun(state) && isAtRest(state);
    if (!haltsCall(event) && event.type !== "call.decided" && event.type !== "call.resumed")
      return false;
    return !isRun(state) || state.calls.get(event.callId)?.hasWaited === true;
  },

  deliver: (job) => report(job, job.placeInSession()),
};

/** The user's `onWaiting` hook. */
const onWaiting: Recipient = {
  isNews: (_state, event) => haltsCall(event) && event.type !== "call.ended",

  async deliver(job) {
    const { hooks, limits } = job.runtime;
    const faults: unknown[] = [];
    for (const call of job.state.open) {
      if (!hooks.onWaiting || !isWaiting(call) || call.announced === call.phase) continue;
      const { callId, phase } = call;
      try {
        const detail = copyJson(detailCall(call, job.state.origin));
        await within(limits.toolTimeoutMs, hooks.onWaiting(detail, job.env));
        job.append({ type: "call.announced", callId, phase });
      } catch (fault) {
        faults.push(fault);
      }
    }
    if (faults.length > 0) throw faults[0];
  },
};

/** The user's `onEvent` hook. */
const onEvent: Recipient = {
  isNews: (_state, event, { hooks }) => hooks.onEvent !== undefined && firesEvent(event),
  deliver: fireEvents,
};

/** The objects that count what the run's owner and tenant have spent. */
const budgets: Recipient = {
  isNews: (_state, { type }, runtime) =>
    runtime.budgets !== undefined && (type === "turn" || type === "summary" || type === "attempt"),

  async deliver({ state, runtime, env }) {
    if (isRun(state)) await runtime.budgets?.charge(state, env);
  },
};

/** Calls that this copy of their job has released, so that a long run does not release them again. */
const released = new WeakSet<CallRecord>();

/** The owner's claims: a call keeps them for as long as it can stop an identical one. */
const claims: Recipient = {
  isNews: (state, event) =>
    (event.type === "call.ended" || event.type === "call.left" || event.type === "call.told") &&
    state.calls.get(event.callId)?.claimed !== undefined,

  async deliver(job) {
    const { state } = job;
    await tellUnheard(job);
    await renewClaims(job);
    const { unheard = [], done = [] } = Object.groupBy(
      state.calls.values().filter((call) => call.outcome),
      (call) => (unheardUntil(call) > Date.now() ? "unheard" : "done"),
    );
    // Its caller may have been seen to go only after its claims were released.
    for (const call of unheard) released.delete(call);
    await Promise.all(unheard.flatMap((call) => claimsOf(state, call)).map(job.claims.hold));
    const owed = done.filter((call) => !released.has(call));
    await job.claims.release(owed.flatMap((call) => claimsOf(state, call)));
    for (const call of owed) released.add(call);
  },

  nextAt: ({ calls }) =>
    Math.min(
      ...calls
        .values()
        .map(unheardUntil)
        .filter((time) => time > Date.now()),
    ),
};

/** A recipient for each call that `isOwed` something. One that fails holds up no other. */
function forEachCall(
  isOwed: (call: CallRecord) => boolean,
  tell: (job: Sender, call: CallRecord) => Promise<void>,
): Recipient {
  return {
    isNews: (state, event) =>
      (event.type === "call.deferred" || haltsCall(event)) &&
      isOwed(state.calls.get(event.callId) as CallRecord),

    async deliver(job) {
      const owed = [...job.state.calls.values()].filter(isOwed);
      const results = await Promise.allSettled(owed.map((call) => tell(job, call)));
      for (const result of results) if (result.status === "rejected") throw result.reason;
    },
  };
}

/** The `cancel` of a deferred tool. */
const cancels = forEachCall(owesCancel, tellCancel);

/** The runs that do the work of an agent's tool. */
const children = forEachCall(owesChild, tellChild);

/** The call whose work a child run does. */
const parent: Recipient = { isNews: isReportDue, deliver: tellParent };

const RECIPIENTS = [directory, onWaiting, onEvent, budgets, claims, cancels, children, parent];

/** One job's deliveries. Each recipient has a task of its own, so a slow one holds up nothing. */
export class Outbox {
  readonly #job: Sender;
  readonly #ctx: DurableObjectState;
  readonly #onStop: (error?: unknown) => void;
  readonly #tasks = new Map<Recipient, SerialTask>();
  /** Has each recipient of which this copy of the job knows where it stands. */
  readonly #retryAt = new Map<Recipient, number>();

  /** `onStop` is called whenever a delivery ends, with the error if it failed. */
  constructor(job: Sender, ctx: DurableObjectState, onStop: (error?: unknown) => void) {
    this.#job = job;
    this.#ctx = ctx;
    this.#onStop = onStop;
  }

  get isSending(): boolean {
    return this.#tasks.values().some((task) => task.isActive);
  }

  /** When there is next something to send, such as a delivery that failed. Infinity if never. */
  get dueAt(): number {
    const later = RECIPIENTS.map((recipient) => recipient.nextAt?.(this.#job.state) ?? Infinity);
    return Math.min(...this.#retryAt.values(), ...later);
  }

  /** For a job that is known to owe nothing. Any other may owe any recipient a delivery. */
  startEmpty(): void {
    for (const recipient of RECIPIENTS) this.#retryAt.set(recipient, Infinity);
  }

  /** Sends to those for whom `events` are news or who may be owed older news. Without events, to all. */
  send(events?: JobEvent[]): void {
    const { state, runtime } = this.#job;
    for (const recipient of RECIPIENTS) {
      const isKnown = events && this.#retryAt.has(recipient);
      if (isKnown && !events.some((event) => recipient.isNews(state, event, runtime))) continue;
      this.#tasks.getOrInsertComputed(recipient, () => this.#taskFor(recipient)).start(this.#ctx);
    }
  }

  #taskFor(recipient: Recipient): SerialTask {
    const { state, runtime } = this.#job;
    return new SerialTask(
      async () => {
        this.#job.demandRoomToStay();
        await recipient.deliver(this.#job);
      },
      (error) => {
        const retryAt = nextTryAt(state.updatedAt, runtime.limits.retryDelayMs * 4);
        this.#retryAt.set(recipient, error ? retryAt : Infinity);
        this.#onStop(error);
      },
    );
  }
}
