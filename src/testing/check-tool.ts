import { aliasOf } from "../api/names.ts";
import type { Call } from "../api/types.ts";
import { MIN_POLL_MS } from "../catalog/deferred.ts";
import type { Service } from "../catalog/service.ts";
import { type Awaitable, pause } from "../util/time.ts";
import { forEachCrash } from "./crashes.ts";
import type { TestOptions, TestWorker } from "./test-worker.ts";

const MAX_REQUESTS = 200;

export interface ToolCheck extends TestOptions {
  /** `orders.refund` */
  tool: string;
  input: unknown;
  /** Your own count of the tool's effects so far, read from wherever they land. */
  countEffects(worker: TestWorker): Awaitable<number>;
  /** For a `deferred` tool: what the other service would POST to `ctx.callbackUrl`. */
  callback?(worker: TestWorker): Awaitable<Pick<RequestInit, "body" | "headers">>;
}

/**
 * Calls a tool as a careful client would, approving it if need be, with a crash at every step.
 * A deferred tool is polled without its pauses, or sent `callback`.
 * Throws, naming the steps, if an effect happened twice or a call that is `ok` had none.
 *
 * @example
 * await checkTool({ services: [mail], tool: "mail.send", input, countEffects: () => sent.length });
 */
export async function checkTool({
  tool,
  input,
  countEffects,
  callback,
  ...options
}: ToolCheck): Promise<{ crashes: number }> {
  const findings: string[] = [];
  let expected = 0;
  using deferring = hurry(options.services ?? [], tool);
  const crashes = await forEachCrash(options, async (worker, crash) => {
    const before = await countEffects(worker);
    deferring.callbackUrl = undefined;
    const call = await callToTheEnd(worker, tool, input, async () => {
      const { callbackUrl: url } = deferring;
      if (url && callback) await worker.fetch(url, { ...(await callback(worker)), method: "POST" });
    });
    const hasEffect = call.status === "ok" || call.status === "deferred";
    const effects = (await countEffects(worker)) - before;
    if (crash === undefined) {
      expected = effects;
      if (hasEffect && effects > 0) return;
      const ending = call.error?.message ?? `countEffects rose by ${effects}`;
      throw new Error(
        `${tool} must succeed and have an effect when nothing crashes, but: ${ending}`,
      );
    }
    if (effects > expected)
      findings.push(`${crash}: the effect was repeated (${effects}, not ${expected})`);
    else if (hasEffect && effects < expected)
      findings.push(`${crash}: the call is ${call.status}, but had no effect`);
    else if (call.status === "error" && effects > 0)
      findings.push(`${crash}: the call failed, but had an effect`);
  });
  if (findings.length > 0) throw new Error(`${tool} is not safe. With\n${findings.join("\n")}`);
  return { crashes };
}

/** Until it is disposed of, a deferred tool is polled at once, and its latest address is noted. */
function hurry(services: readonly Service[], name: string): Disposable & { callbackUrl?: string } {
  const tool = services
    .flatMap(({ tools }) => Object.values(tools))
    .find((one) => aliasOf(`${one.service.name}.${one.name}`) === aliasOf(name));
  const { run, deferred } = tool ?? {};
  if (!tool || !run || !deferred) return { [Symbol.dispose]() {} };
  const noted: ReturnType<typeof hurry> = {
    [Symbol.dispose]: () => void Object.assign(tool, { run, deferred }),
  };
  tool.deferred = { ...deferred, pollMs: deferred.poll && MIN_POLL_MS };
  tool.run = (input, ctx) => {
    noted.callbackUrl = ctx.callbackUrl;
    return run.call(tool, input, ctx);
  };
  return noted;
}

async function callToTheEnd(
  { api }: TestWorker,
  tool: string,
  input: unknown,
  callBack: () => Promise<void>,
): Promise<Call> {
  const headers = { "idempotency-key": "check" };
  let call: Call | undefined;
  let looks = 0;
  for (let request = 0; request < MAX_REQUESTS; request++) {
    call = (await api<Call>(`tools/${tool}`, input, { headers })).body;
    if (call.status === "pending") await api(`calls/${call.callId}/approve`, {});
    else if (call.status === "ok" || call.status === "error") return call;
    else if (call.status === "unknown" || call.status === "deferred") {
      // A few more looks give `reconcile` and `poll` their chance.
      if (++looks > 10) return call;
      await callBack();
    } else if (call.error?.code === "unknown_tool") break;
    await pause(10);
  }
  throw new Error(`The call to ${tool} did not end: ${JSON.stringify(call)}`);
}
