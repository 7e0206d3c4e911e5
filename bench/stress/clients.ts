// Clients that write over every interface, repeat what got no answer, and sometimes vanish.
import { randomUUID } from "node:crypto";
import { setTimeout } from "node:timers/promises";
import type { Call, Run } from "../../src/api/types.ts";
import { API, ask, lastData, send } from "../harness/http.ts";
import { askMcp, REVISIONS } from "../harness/mcp.ts";
import {
  chance,
  count,
  isLeftWaiting,
  pick,
  type Receipt,
  random,
  record,
  signedAs,
  someTool,
  type Told,
} from "./record.ts";

const RETRY_MS = 250;

export interface Client {
  origin: string;
  /** Its key's ID. */
  id: string;
  session: string;
  /** Fires when the load is over. A client then leaves whatever it has begun. */
  stop: AbortSignal;
}

/** One try. It gives nothing if it should be made again. */
type Attempt<T> = (signal?: AbortSignal) => Promise<T | undefined>;

export async function keepWriting(origin: string, id: string, stop: AbortSignal): Promise<void> {
  const client = { origin, id, session: randomUUID(), stop };
  while (!stop.aborted) {
    await runAgent(client);
    if (chance(0.25)) await askAgainAndAgain(client);
    for (const write of [overHttp, overJsonRpc, overMcp]) {
      const { headers } = signedAs(id);
      headers["idempotency-key"] = randomUUID();
      if (chance(0.5)) headers["x-session-id"] = client.session;
      const attempt = write(client, headers);
      record.told.push(...((await persist(client, attempt)) ?? []));
      // A client may also repeat a request that was answered.
      if (chance(0.05)) record.told.push(...((await persist(client, attempt)) ?? []));
    }
  }
}

/** Asks for one lost write by several routes, some at once, and never as a new call on purpose. */
async function askAgainAndAgain(client: Client): Promise<void> {
  const { origin, id } = client;
  const signed = signedAs(id);
  const [name, input] = [pick(["bank_pay", "bank_save"]), { op: opOf("lost", id) }];
  const said = `${name} ${input.op}`;
  const post = (path: string, body: unknown, headers = {}) =>
    send(`${origin}${API}/${path}`, body, { headers: { ...signed.headers, ...headers } });
  const ways = [
    () => post(`tools/${name}`, input),
    () => post(`tools/${name}`, input, { "x-session-id": randomUUID() }),
    () => post(`tools/${name}`, input, { "idempotency-key": `retry:${randomUUID()}` }),
    () => post("execute", { jsonrpc: "2.0", id: 1, method: name, params: input }),
    () => askMcp(origin, pick(REVISIONS), "tools/call", { name, arguments: input }, signed),
    () => post("runs", { agent: "teller", input: said }),
    () =>
      post("chat/completions", { model: "teller", messages: [{ role: "user", content: said }] }),
  ];
  const ask = async (): Promise<void> => {
    await pick<() => Promise<unknown>>(ways)().then(
      () => count("requests for a lost write"),
      noteUnlessCutOff,
    );
  };
  if (chance(0.3)) {
    // A chosen key makes a call on purpose. If it is cut off it may yet be made, after the others.
    const keyed = post(`tools/${name}`, input, { "idempotency-key": randomUUID() });
    if (!(await keyed.catch(noteUnlessCutOff))) return;
  }
  await Promise.all([ask(), ask()]);
  await ask();
}

function opOf(way: string, id: string): string {
  return `${way}/${id}-${randomUUID()}`;
}

/** Tries until there is an answer, unless the client hangs up for good. */
async function persist<T>({ stop }: Client, attempt: Attempt<T>): Promise<T | undefined> {
  while (!stop.aborted) {
    const hangUp = chance(0.05) ? AbortSignal.timeout(Math.ceil(random() * 300)) : undefined;
    const answer = await attempt(hangUp).catch(noteUnlessCutOff);
    if (answer !== undefined) return answer;
    if (hangUp?.aborted && chance(0.5)) return void count("clients that vanished");
    count("requests repeated");
    await setTimeout(RETRY_MS * (1 + random()));
  }
  return undefined;
}

/** A broken connection is expected here. Any other error is a fault. */
export function noteUnlessCutOff(error: NodeJS.ErrnoException): undefined {
  if (!/^(ECONN|EPIPE|ABORT_ERR)/.test(error.code ?? "")) record.faults.push(error.message);
  return undefined;
}

function overHttp({ origin, id }: Client, headers: Record<string, string>): Attempt<Told[]> {
  const url = `${origin}${API}/tools/${someTool()}`;
  const input = { op: opOf("HTTP", id) };
  return async (signal) => {
    const { status, text } = await send(url, input, { headers, signal });
    const call: Call = JSON.parse(text);
    if (!call.callId) throw new Error(`A direct call answered ${status}: ${text}`);
    return [call];
  };
}

function overJsonRpc({ origin, id }: Client, headers: Record<string, string>): Attempt<Told[]> {
  const batch = [1, 2].map((number) => ({
    jsonrpc: "2.0",
    id: number,
    method: someTool(),
    params: { op: opOf("JSON-RPC", id) },
  }));
  type Reply = { result?: Receipt; error?: { data?: Call } };
  return async (signal) => {
    const replies = await ask<Reply[]>(`${origin}${API}/execute`, batch, { headers, signal });
    return replies.map(({ result, error }) => {
      if (result) return { callId: result.callId, status: "ok", output: result };
      if (!error?.data?.callId) throw new Error(`A batch answered ${JSON.stringify(error)}`);
      return error.data;
    });
  };
}

function overMcp({ origin, id }: Client, headers: Record<string, string>): Attempt<Told[]> {
  const _meta = {
    "toolpost/idempotencyKey": headers["idempotency-key"],
    "toolpost/sessionId": headers["x-session-id"],
  };
  const params = { name: someTool(), arguments: { op: opOf("MCP", id) }, _meta };
  return async (signal) => {
    const result = await askMcp(origin, pick(REVISIONS), "tools/call", params, {
      ...signedAs(id),
      signal,
    });
    const { "toolpost/callId": callId, "toolpost/status": status } = result._meta ?? {};
    if (!callId) throw new Error(`MCP answered ${JSON.stringify(result)}`);
    return [{ callId, status, output: result.structuredContent } as Told];
  };
}

/** Starts a run and follows it to its end. A session that cannot go on is left for a new one. */
async function runAgent(client: Client): Promise<void> {
  const runId = `run-${client.id}-${randomUUID()}`;
  const signed = signedAs(client.id);
  const runs = `${client.origin}${API}/sessions/${client.session}/runs`;
  const path = `${runs}/${runId}`;
  const body = {
    agent: "teller",
    input: runId,
    runId,
    mode: pick(["wait", "stream", "background"]),
  };
  const adminsPath = `${path}?owner=${client.id}`;
  record.runs.set(adminsPath, undefined);
  let run = await persist(client, async (signal): Promise<Run> => {
    const { status, text } = await send(runs, body, { ...signed, signal });
    if (status >= 300) throw new Error(`A run answered ${status}: ${text}`);
    return body.mode === "stream" ? JSON.parse(lastData(text)).run : JSON.parse(text);
  });
  while (run) {
    record.runs.set(adminsPath, run);
    if (run.status !== "running" && run.status !== "waiting") return;
    if (run.waitingOn.some(isLeftWaiting)) break;
    await setTimeout(1000 * random());
    const cancels = chance(0.01);
    run = await persist(client, (signal) =>
      ask<Run>(cancels ? `${path}/cancel` : path, cancels ? {} : undefined, { ...signed, signal }),
    );
  }
  client.session = randomUUID();
}
