import { sessionIdOfRun } from "../api/repeats.ts";
import type {
  CallDetail,
  Page,
  Run,
  RunRequest,
  RunTrace,
  Schedule,
  ScheduleRequest,
  Session,
  SessionEvent,
  TranscriptMessage,
} from "../api/types.ts";
import { completed } from "./error.ts";
import { follow, type RunUpdate } from "./events.ts";
import { type Abortable, type ApiRequest, randomId, type Transport } from "./transport.ts";
import { type SessionUpdate, type WatchOptions, watch } from "./watch.ts";

export interface PageOptions extends Abortable {
  limit?: number;
  /** The `nextCursor` of the page before. */
  cursor?: string;
}

export type RunOptions = Omit<RunRequest, "mode"> & Abortable;

export interface SessionClient {
  /** If none was given, it follows from the first run's `runId`, as it does for `POST runs`. */
  readonly id: string;
  /** Runs an agent to its end. Throws, with `error.run`, if the run fails, waits or is cancelled. */
  run<Output = unknown>(options: RunOptions): Promise<Run<Output>>;
  /** Like `run`, event by event. It throws after the last event. Leaving the loop cancels nothing. */
  stream(options: RunOptions): AsyncGenerator<RunUpdate, void>;
  /** Starts a run in the background. */
  start(options: RunOptions): Promise<Run>;
  /** Watches a run, from its start or `after` an event, until it ends or waits in any way. */
  attach(runId: string, options?: Abortable & { after?: number }): AsyncGenerator<RunUpdate, Run>;
  /** Follows the session across runs and lost connections, until it is deleted or the loop is left. */
  watch(options?: WatchOptions): AsyncGenerator<SessionUpdate, void>;
  readRun<Output = unknown>(runId: string): Promise<Run<Output>>;
  cancel(runId: string): Promise<Run>;
  trace(runId: string): Promise<RunTrace>;
  read(): Promise<Session>;
  /** Oldest first. With `hidden`, an auditor also gets those from before a reset. */
  messages(page?: PageOptions & { hidden?: boolean }): Promise<Page<"messages", TranscriptMessage>>;
  /** Newest first. */
  runs(page?: PageOptions): Promise<Page<"runs", Run>>;
  /** The direct calls, newest first. */
  calls(page?: PageOptions): Promise<Page<"calls", CallDetail>>;
  /** Runs an agent in this session `at` a time, or by a `cron` line. */
  schedule(request: ScheduleRequest): Promise<Schedule>;
  /** Soonest first. */
  schedules(): Promise<{ schedules: Schedule[] }>;
  unschedule(scheduleId: string): Promise<void>;
  reset(): Promise<Session>;
  delete(): Promise<void>;
}

export function sessionClient(transport: Transport, given?: string, owner?: string): SessionClient {
  const { json } = transport;
  let id = given;
  const idOr = (make: () => string): string => {
    id ??= make();
    return id;
  };
  const at = (
    path: string[],
    { signal, limit, cursor, hidden }: PageOptions & { hidden?: boolean } = {},
  ): ApiRequest => ({
    path: ["sessions", idOr(randomId), ...path],
    query: { owner, limit, cursor, hidden },
    signal,
  });
  const starting = (mode: RunRequest["mode"], options: RunOptions): ApiRequest => {
    const { signal, runId = randomId(), ...rest } = options;
    idOr(() => sessionIdOfRun(runId));
    return { ...at(["runs"], { signal }), body: { ...rest, runId, mode }, retryWith: { runId } };
  };

  return {
    get id() {
      return idOr(randomId);
    },
    run: async <Output>(options: RunOptions) =>
      completed(await json<Run<Output>>(starting("wait", options))),
    async *stream({ runId = randomId(), ...options }) {
      const opening = starting("stream", { ...options, runId });
      const run = { ...at(["runs", runId], options), retryWith: { runId } };
      completed(yield* follow(transport, run, { opening }));
    },
    start: (options) => json(starting("background", options)),
    attach: (runId, options = {}) => follow(transport, at(["runs", runId], options), options),
    watch: (options = {}) =>
      watch<SessionEvent>(transport, at(["events"], options), options, { type: "session_deleted" }),
    readRun: (runId) => json(at(["runs", runId])),
    cancel: (runId) => json({ ...at(["runs", runId, "cancel"]), body: {}, retryWith: { runId } }),
    trace: (runId) => json(at(["runs", runId, "trace"])),
    read: () => json(at([])),
    messages: (page) => json(at(["messages"], page)),
    runs: (page) => json(at(["runs"], page)),
    calls: (page) => json(at(["calls"], page)),
    schedule: ({ scheduleId = randomId(), ...rest }) =>
      json({ ...at(["schedules"]), body: { ...rest, scheduleId }, retryWith: { scheduleId } }),
    schedules: () => json(at(["schedules"])),
    unschedule: (scheduleId) => json({ ...at(["schedules", scheduleId]), method: "DELETE" }),
    reset: () => json({ ...at(["reset"]), body: {} }),
    delete: () => json({ ...at([]), method: "DELETE" }),
  };
}
