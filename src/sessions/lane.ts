export interface Lane {
  active: boolean;
  /** Starts the task. If it is running, it runs once more afterwards. */
  start(): void;
}

/** Runs a task one at a time. `done` hears of each stop, with the error if the task threw. */
export function createLane(
  ctx: DurableObjectState,
  task: () => Promise<void>,
  done: (error?: unknown) => void,
): Lane {
  let again = false;

  async function run(): Promise<void> {
    let error: unknown;
    // A tick later, so that whoever started the lane has finished its own changes.
    await undefined;
    while (again && error === undefined) {
      again = false;
      await task().catch((thrown: unknown) => {
        error = thrown ?? new Error("The task failed.");
      });
    }
    lane.active = false;
    done(error);
  }

  const lane: Lane = {
    active: false,
    start() {
      again = true;
      if (lane.active) return;
      lane.active = true;
      ctx.waitUntil(run());
    },
  };
  return lane;
}
