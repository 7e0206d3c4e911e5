import type { CallDetail, Resolution } from "../../api/types.ts";
import type { WaitingStatus } from "../../api/waiting.ts";
import { paginate } from "../../client/index.ts";
import { print, withProgress } from "../output.ts";
import { jsonArgument, type Options, withClient } from "./connect.ts";
import { EXIT_CODES, exitCodeOf, explain, reportCall } from "./outcome.ts";

export async function showInbox(
  callId: string | undefined,
  options: Options & { status?: WaitingStatus },
): Promise<void> {
  if (callId !== undefined) {
    const call = await withClient(options, (client) => client.readCall(callId));
    const output = call.output === undefined ? "" : `\n${JSON.stringify(call.output, null, 2)}`;
    return print(options, call, `${describeCall(call)}\n${explain(call)}${output}`);
  }
  const calls = await withClient(options, async (client) => {
    const list = (status?: WaitingStatus): Promise<CallDetail[]> =>
      Array.fromAsync(paginate("calls", (page) => client.inbox({ ...page, status })));
    if (options.status) return list(options.status);
    return (await Promise.all([list(), list("input_required")])).flat();
  });
  print(options, { calls }, calls.map(describeCall).join("\n\n") || "Nothing is waiting.");
}

export async function approve(
  callId: string,
  options: Options & { input?: string; comment?: string },
): Promise<void> {
  const input = await jsonArgument(options.input);
  const approving = withClient(options, (client) =>
    client.approve(callId, { input, comment: options.comment }),
  );
  await reportCall(options, `Call ${callId}`, withProgress("Running the call", approving));
}

export async function reject(
  callId: string,
  options: Options & { reason?: string; comment?: string },
): Promise<void> {
  const { reason, comment } = options;
  const call = await withClient(options, (client) => client.reject(callId, { reason, comment }));
  print(options, call, `Rejected ${call.tool}. It did not run.`);
}

export async function answer(callId: string, text: string, options: Options): Promise<void> {
  const call = await withClient(options, (client) => client.answer(callId, text));
  print(options, call, "Answered.");
}

export async function cancel(callId: string, options: Options): Promise<void> {
  const call = await withClient(options, (client) => client.cancel(callId));
  const isStopped = call.error?.code === "cancelled" || call.evidence?.[0]?.source === "cancel";
  if (call.status === "error" && isStopped) {
    return print(options, call, `Cancelled ${call.tool}.`);
  }
  // It had begun, or had already ended.
  print(options, call, explain(call));
  process.exitCode = exitCodeOf(call) || EXIT_CODES.error;
}

export async function resolve(
  callId: string,
  status: Resolution["status"],
  options: Options & { output?: string; error?: string; comment?: string },
): Promise<void> {
  const misplaced = status === "ok" ? "error" : "output";
  if (options[misplaced] !== undefined)
    throw new Error(`--${misplaced} does not go with ${status}.`);
  const { error, comment } = options;
  const resolution = { status, output: await jsonArgument(options.output), error, comment };
  const call = await withClient(options, (client) => client.resolve(callId, resolution));
  // Someone else, or a late result, may have settled the call first.
  if (call.status !== status) throw new Error(`The call was already settled. ${explain(call)}`);
  print(options, call, `Resolved ${call.tool} as ${call.status}.`);
}

/** The input is never shortened: it is what an approver decides on. */
export function describeCall({
  callId,
  status,
  tool,
  owner,
  createdAt,
  input,
}: CallDetail): string {
  return `${callId}  ${status}  by ${JSON.stringify(owner)} at ${createdAt}\n  ${tool} ${JSON.stringify(input)}`;
}
