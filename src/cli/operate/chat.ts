import { setTimeout } from "node:timers/promises";
import type { CallDetail, Run } from "../../api/types.ts";
import { isWaitingStatus } from "../../api/waiting.ts";
import { type Client, type SessionClient, ToolpostError } from "../../client/index.ts";
import { shellWord } from "../invocation.ts";
import { note } from "../output.ts";
import { followUp, type Options, withClient } from "./connect.ts";
import { describeCall } from "./inbox.ts";
import { EXIT_CODES, explain, questionOf } from "./outcome.ts";
import { openTerminal, type Terminal } from "./terminal.ts";

/** How often a run is looked at while it waits for a result. */
const POLL_MS = 1000;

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
    const comeBack = followUp(`chat --session ${shellWord(session.id)}`);
    note(`Talking to ${agent}. Come back with: ${comeBack}`);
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
  const cause =
    name === undefined
      ? ""
      : `This key has no agent "${name}". A new agent must be listed in agents/index.ts.\n`;
  throw new Error(`${cause}Name one of these agents: ${names.join(", ")}.`);
}

/** Shows a run to its end. Returns false if it is left waiting. */
async function finish(context: Chat, runId: string): Promise<boolean> {
  const { client, session, terminal } = context;
  terminal.onInterrupt(() => session.cancel(runId));
  let after = 0;
  async function showNews(): Promise<void> {
    for await (const update of session.attach(runId, { after })) {
      after = update.id;
      terminal.show(update);
    }
  }

  let run: Run;
  do {
    await showNews();
    run = await session.readRun(runId);
    const calls = await waitingIn(client, run);
    // A result that comes later may end the chat, so what needs the user goes first.
    calls.sort((a, b) => Number(a.status === "deferred") - Number(b.status === "deferred"));
    for (const waiting of calls) {
      const call = await settle(context, waiting);
      if (!isWaitingStatus(call.status) || call.child) continue;
      if (call.status === "deferred" && terminal.isInteractive) continue;
      note(explain(call));
      process.exitCode = EXIT_CODES[call.status];
      return false;
    }
    if ((await session.readRun(runId)).status === "waiting") await setTimeout(POLL_MS);
  } while (isActive(run));
  // A run that was waiting when its stream ended may have finished before it was read.
  await showNews();

  terminal.onInterrupt(undefined);
  for (const { message } of run.warnings ?? []) note(message);
  if (run.status !== "completed") {
    note(run.error ? `The run failed (${run.error.code}): ${run.error.message}` : "Cancelled.");
    process.exitCode = EXIT_CODES.error;
  }
  return true;
}

/** The calls that a run waits on, with those of an agent that it called in place of that call. */
async function waitingIn(client: Client, { waitingOn }: Run): Promise<CallDetail[]> {
  const lists = waitingOn.map(async (callId) => {
    const call = await client.readCall(callId);
    if (!call.child) return [call];
    const child = await client.session(call.child.sessionId).readRun(call.child.runId).catch(ifNew);
    return child ? waitingIn(client, child) : [];
  });
  return (await Promise.all(lists)).flat();
}

/** Asks for what a call needs of a person, and returns the call as it is afterwards. */
async function settle({ client, terminal }: Chat, call: CallDetail): Promise<CallDetail> {
  const { callId, status, approver, request } = call;
  try {
    if (request?.type === "question") {
      note(questionOf(request));
      const answer = await terminal.ask("Answer, or Enter to answer later: ");
      if (answer) return await client.answer(callId, answer);
    } else if (request) {
      note(explain(call));
      await terminal.ask("Press Enter once you have connected: ");
    } else if (status === "pending") {
      note(describeCall(call));
      const verb = approver ? "Confirm" : "Approve";
      const answer = await terminal.ask(`${verb}? [y]es, [n]o, or Enter to decide later: `);
      if (/^y(es)?$/i.test(answer)) return await client.approve(callId);
      if (/^no?$/i.test(answer)) return await client.reject(callId);
    } else {
      return call;
    }
  } catch (error) {
    // This key may not decide, or someone else already has.
    if (!(error instanceof ToolpostError && [403, 409].includes(error.status ?? 0))) throw error;
    note(error.message);
  }
  return client.readCall(callId);
}
