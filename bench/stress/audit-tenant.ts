// Holds a tenant's history, usage and budget to what the counter and the model saw.
import { isDeepStrictEqual } from "node:util";
import type { HistoryEntry, Run, Session, UsageRow } from "../../src/api/types.ts";
import { API, readList, repeat, send } from "../harness/http.ts";
import { askerIn, type Billed, count, fault, record, signedAs } from "./record.ts";

type Tokens = Pick<Billed, "inputTokens" | "outputTokens">;

/** What the Worker shows a tenant's auditor. */
interface Books {
  tenant: string;
  history: HistoryEntry[];
  sessions: Session[];
  owners: UsageRow[];
  tools: UsageRow[];
}

export async function readBooks(origin: string, tenant: string): Promise<Books> {
  const read = <Item>(path: string, name: string): Promise<Item[]> =>
    readList(`${origin}${API}/${path}`, name, signedAs(`${tenant}-boss`));
  return {
    tenant,
    history: await read("history?limit=500", "calls"),
    sessions: await read("sessions?limit=500", "sessions"),
    owners: await read("usage?by=owner", "rows"),
    tools: await read("usage?by=tool", "rows"),
  };
}

/** Adds to `record.faults`. */
export async function auditTenant(origin: string, books: Books, startedAt: number): Promise<void> {
  auditHistory(books);
  const tokens = await auditTokens(origin, books);
  const isSameMonth = new Date(startedAt).getUTCMonth() === new Date().getUTCMonth();
  if (isSameMonth) await auditBudget(origin, books.tenant, tokens);
}

function auditHistory({ tenant, history, tools }: Books): void {
  record.tally.set(`history entries of ${tenant}`, history.length);
  const entries = new Map(history.map((entry) => [entry.callId, entry]));
  if (entries.size < history.length) fault("A call is listed twice", tenant);
  const own = record.effects.filter(({ op }) => askerIn(op).tenant === tenant);
  const effects = new Map(own.map((effect) => [effect.callId, effect]));
  if (own.length === 0) fault("A tenant made no write", tenant);

  for (const effect of own) {
    const { status, input } = entries.get(effect.callId) ?? {};
    const isListed = (status === "ok" || status === "unknown") && input?.includes(effect.op);
    if (!isListed) fault("History lacks a write", { effect, status });
  }
  for (const entry of history) {
    const asker = askerIn(entry.input ?? entry.owner);
    if (asker.tenant !== tenant || asker.owner !== entry.owner || entry.tenant !== tenant) {
      fault(`The history of ${tenant} has another's call`, entry);
    }
    if (entry.status === "running" || (entry.status === "ok" && !effects.has(entry.callId))) {
      fault("History disagrees with the counter", entry);
    }
    const wasApproved = entry.decisions?.some(({ by }) => by === `${tenant}-boss`);
    if (entry.tool === "bank.payWithApproval" && effects.has(entry.callId) && !wasApproved) {
      fault("History does not say who approved a write", entry);
    }
  }

  // A call that a run's end stopped before it began is counted, and is no part of history.
  for (const [tool, listed] of Map.groupBy(history, ({ tool }) => tool)) {
    const { calls = 0, errors = 0 } = tools.find(({ key }) => key === tool) ?? {};
    const expected = listed.filter(({ status }) => status !== "error").length;
    if (calls - errors !== expected) fault(`Usage miscounts ${tool}`, { calls, errors, expected });
  }
}

/** Gives the tenant's tokens in all. */
async function auditTokens(origin: string, { tenant, sessions, owners }: Books): Promise<number> {
  const runs: (Run & { owner: string })[] = [];
  await repeat(sessions.length, 8, async (index) => {
    const { sessionId, owner } = sessions[index] as Session;
    if (askerIn(owner).tenant !== tenant) fault(`${tenant} is shown another's session`, owner);
    const url = `${origin}${API}/sessions/${sessionId}/runs?owner=${owner}`;
    for (const run of await readList<Run>(url, "runs")) runs.push({ ...run, owner });
  });

  const own = record.billed.filter((request) => request.tenant === tenant);
  const billed = Map.groupBy(own, ({ traceId }) => traceId);
  const expected = Array.from(
    Map.groupBy(runs, ({ owner }) => owner),
    ([key, runs]) => {
      const tokens = sum(runs.flatMap((run) => received(run, billed.get(run.traceId) ?? [])));
      const usd = (2 * tokens.inputTokens + 10 * tokens.outputTokens) / 1e6;
      return { key, runs: runs.length, ...tokens, cachedTokens: 0, usd };
    },
  ).sort((a, b) => (a.key < b.key ? -1 : 1));
  if (!isDeepStrictEqual(owners, expected)) {
    fault(`The usage of ${tenant} disagrees with the model`, { owners, expected });
  }
  for (const { traceId } of runs) billed.delete(traceId);
  if (billed.size > 0) fault("The model was asked by a run that is not listed", [...billed.keys()]);

  const { inputTokens, outputTokens } = sum(expected);
  record.tally.set(`tokens of ${tenant}`, inputTokens + outputTokens);
  return inputTokens + outputTokens;
}

/**
 * The answers that reached a run. The model cannot know that of one which was on its way at a kill
 * or a cancel, so for those alone the run's own count says which did.
 */
function received(run: Run, requests: Billed[]): Billed[] {
  let choices: Billed[][] = [[]];
  for (const [index, request] of requests.entries()) {
    const next = requests[index + 1];
    const isInDoubt = next ? next.life > request.life : /cancelled|failed/.test(run.status);
    const withIt = choices.map((choice) => [...choice, request]);
    choices = isInDoubt && request.inputTokens > 0 ? [...withIt, ...choices] : withIt;
  }
  const choice = choices.find((one) => isDeepStrictEqual(sum(one), sum([run.usage])));
  if (!choice) fault("A run's usage disagrees with the model", { run, requests });
  for (let lost = requests.length - (choice ?? requests).length; lost > 0; lost--) {
    count("answers that a kill or a cancel cut off");
  }
  return choice ?? requests;
}

function sum(all: Tokens[]): Tokens {
  const total = (name: keyof Tokens): number => all.reduce((sum, one) => sum + one[name], 0);
  return { inputTokens: total("inputTokens"), outputTokens: total("outputTokens") };
}

/** A budget of exactly what was spent refuses a run, and one of a token more lets it start. */
async function auditBudget(origin: string, tenant: string, tokens: number): Promise<void> {
  const statuses: number[] = [];
  for (record.probeTokens of [tokens, tokens + 1]) {
    const run = { agent: "teller", input: "Hello." };
    statuses.push((await send(`${origin}${API}/runs`, run, signedAs(`${tenant}-probe`))).status);
  }
  if (!isDeepStrictEqual(statuses, [429, 200])) fault(`The budget of ${tenant} is off`, statuses);
}
