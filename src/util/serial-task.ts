/** Background work that never overlaps with itself. Starting it while it runs makes it run once more. */
export class SerialTask {
  readonly #work: () => Promise<void>;
  readonly #onStop: (error?: unknown) => void;
  #isActive = false;
  #isWanted = false;

  /** `onStop` is called whenever the task goes idle, with the error if `work` threw. */
  constructor(work: () => Promise<void>, onStop: (error?: unknown) => void) {
    this.#work = work;
    this.#onStop = onStop;
  }

  get isActive(): boolean {
    return this.#isActive;
  }

  start(ctx: Pick<DurableObjectState, "waitUntil">): void {
    this.#isWanted = true;
    if (this.#isActive) return;
    this.#isActive = true;
    ctx.waitUntil(this.#run());
  }

  async #run(): Promise<void> {
    let error: unknown;
    // Lets the code that called `start` finish its own changes first.
    await undefined;
    while (this.#isWanted && error === undefined) {
      this.#isWanted = false;
      await this.#work().catch((thrown: unknown) => {
        error = thrown ?? new Error("The task failed.");
      });
    }
    this.#isActive = false;
    this.#onStop(error);
  }
}
