import type { Call } from "../api/types.ts";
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
}

/**
 * Calls a tool as a careful client would, approving it if need be, with a crash at every step.
 * Throws, naming the steps, if an effect happened twice or a call that is `ok` had none.
 *
 * @example
 * await checkTool({ services: [mail], tool: "mail.send", input, countEffects: () => sent.length });
 */
export async function checkTool({
  tool,
  input,
  countEffects,
  ...options
}: ToolCheck): Promise<{ crashes: number }> {
  const findings: string[] = [];
  let expected = 0;
  const crashes = await forEachCrash(options, async (worker, crash) => {
    const before = await countEffects(worker);
    const call = await callToTheEnd(worker, tool, input);
    const effects = (await countEffects(worker)) - before;
    if (crash === undefined) {
      expected = effects;
      if (call.status === "ok" && effects > 0) return;
      const ending = call.error?.message ?? `countEffects rose by ${effects}`;
      throw new Error(
        `${tool} must succeed and have an effect when nothing crashes, but: ${ending}`,
      );
    }
    if (effects > expected)
      findings.push(`${crash}: the effect was repeated (${effects}, not ${expected})`);
    else if (call.status === "ok" && effects < expected)
      findings.push(`${crash}: the call is ok, but had no effect`);
    else if (call.status === "error" && effects > 0)
      findings.push(`${crash}: the call failed, but had an effect`);
  });
  if (findings.length > 0) throw new Error(`${tool} is not safe. With\n${findings.join("\n")}`);
  return { crashes };
}

async function callToTheEnd({ api }: TestWorker, tool: string, input: unknown): Promise<Call> {
  const headers = { "idempotency-key": "check" };
  let call: Call | undefined;
  let unknownFor = 0;
  for (let request = 0; request < MAX_REQUESTS; request++) {
    call = (await api<Call>(`tools/${tool}`, input, { headers })).body;
    if (call.status === "pending") await api(`calls/${call.callId}/approve`, {});
    else if (call.status === "ok" || call.status === "error") return call;
    // A few more looks give `reconcile` its chance.
    else if (call.status === "unknown" && ++unknownFor > 10) return call;
    else if (call.error?.code === "unknown_tool") break;
    await pause(10);
  }
  throw new Error(`The call to ${tool} did not end: ${JSON.stringify(call)}`);
}
