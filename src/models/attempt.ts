import { type ModelAnswer, ModelError, type ModelRequest, type Provider } from "./provider.ts";

/**
 * One call of a provider. It ends when the run is cancelled or the model has been silent for
 * `idleMs`, whether or not the provider heeds its signal. Text reported after that is dropped.
 */
export async function attempt(
  provider: Provider,
  request: ModelRequest,
  idleMs: number,
): Promise<ModelAnswer> {
  const controller = new AbortController();
  const stopped = Promise.withResolvers<never>();
  let isOver = false;
  let heardAt = Date.now();
  let timer = setTimeout(checkSilence, idleMs);

  function stop(reason: unknown): void {
    isOver = true;
    stopped.reject(reason);
    controller.abort(reason);
  }

  // One timer that looks back costs less than a new timer for each delta.
  function checkSilence(): void {
    const left = heardAt + idleMs - Date.now();
    if (left > 0) timer = setTimeout(checkSilence, left);
    else stop(new ModelError("transient", `The model sent nothing for ${idleMs / 1000} s.`));
  }

  function onText(delta: string): void {
    heardAt = Date.now();
    if (delta && !isOver) request.onText(delta);
  }

  const cancel = (): void => stop(request.signal.reason);
  request.signal.addEventListener("abort", cancel);
  try {
    const answer = provider.generate({ ...request, signal: controller.signal, onText });
    return await Promise.race([stopped.promise, answer]);
  } finally {
    isOver = true;
    clearTimeout(timer);
    request.signal.removeEventListener("abort", cancel);
  }
}
