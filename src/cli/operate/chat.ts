import type { CallDetail, Run } from "../../api/types.ts";
import { isWaitingStatus } from "../../api/waiting.ts";
import { type Client, type SessionClient, ToolpostError } from "../../client/index.ts";
import { note } from "../output.ts";
import { type Options, withClient } from "./connect.ts";
import { describeCall } from "./inbox.ts";
import { EXIT_CODES, explain } from "./outcome.ts";
import { openTerminal, type Terminal } from "./terminal.ts";

interface Chat {
  client: Client;
  session: SessionClient;
  terminal: Terminal;
}

export function chat(
  name: string | undefined,
  options: Options & { message?: string; session?: string },
): Promise<void> {
  return withClient(options, async (client) => {
    const session = client.session(options.session);
    const earlier = options.session ? await session.read().catch(ifNew) : undefined;
    const agent = await chooseAgent(client, name ?? earlier?.agent);
    const terminal = openTerminal(options);
    const context = { client, session, terminal };
    note(`Talking to ${agent}. Come back with: toolpost chat --session ${session.id}`);
    try {
      const busy = earlier && isActive(earlier);
      if (busy && earlier.runId && !(await finish(context, earlier.runId))) return;
      for await (const input of options.message ? [options.message] : terminal.messages()) {
        const { runId } = await session.start({ agent, input });
        if (!(await finish(context, runId))) return;
      }
    } finally {
      terminal.close();
    }
  });
}

function isActive({ status }: { status?: Run["status"] }): boolean {
  return status === "queued" || status === "running" || status === "waiting";
}

function ifNew(error: unknown): undefined {
  if (!(error instanceof ToolpostError && error.status === 404)) throw error;
}

async function chooseAgent(client: Client, name: string | undefined): Promise<string> {
  const names = (await client.agents()).agents.map((agent) => agent.name);
  const chosen = name ?? (names.length === 1 ? names[0] : undefined);
  if (chosen !== undefined && names.includes(chosen)) return chosen;
  if (names.length === 0)
    throw new Error(
      "The Worker has no agent that this key may run. Agents are given to createWorker({ agents }).",
    );
  throw new Error(`Name one of these agents: ${names.join(", ")}.`);
}

/** Shows a run to its end. Returns false if it is left waiting: the session then takes no message. */
async function finish(context: Chat, runId: string): Promise<boolean> {
  const { client, session, terminal } = context;
  terminal.onInterrupt(() => session.cancel(runId));
  let after = 0;
  let run: Run;
  do {
    for await (const update of session.attach(runId, { after })) {
      after = update.id;
      terminal.show(update);
    }
    run = await session.readRun(runId);
    for (const callId of run.waitingOn) {
      const call = await decide(context, await client.readCall(callId));
      if (!isWaitingStatus(call.status)) continue;
      note(explain(call));
      process.exitCode = EXIT_CODES[call.status];
      return false;
    }
  } while (isActive(run));

  terminal.onInterrupt(undefined);
  for (const { message } of run.warnings ?? []) note(message);
  if (run.status !== "completed") {
    note(run.error ? `The run failed (${run.error.code}): ${run.error.message}` : "Cancelled.");
    process.exitCode = EXIT_CODES.error;
  }
  return true;
}

/** Asks about a pending call, and returns the call as it is afterwards. */
async function decide({ client, terminal }: Chat, call: CallDetail): Promise<CallDetail> {
  if (call.status !== "pending") return call;
  note(describeCall(call));
  const answer = await terminal.ask("Approve? [y]es, [n]o, or Enter to decide later: ");
  try {
    if (/^y(es)?$/i.test(answer)) return await client.approve(call.callId);
    if (/^no?$/i.test(answer)) return await client.reject(call.callId);
  } catch (error) {
    // This key may not decide, or someone else already has.
    if (!(error instanceof ToolpostError && [403, 409].includes(error.status ?? 0))) throw error;
    note(error.message);
  }
  return client.readCall(call.callId);
}
