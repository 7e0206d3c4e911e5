// Compares what the Worker now says with what the counter and the clients saw.
import { isDeepStrictEqual } from "node:util";
import type { CallDetail, Run } from "../../src/api/types.ts";
import { API, readInbox, repeat, send } from "../harness/http.ts";
import { count, fault, record } from "./record.ts";

const WIDTH = 8;

/** Adds to `record.faults`. Each thing is read once, since reading it would also recover it. */
export async function audit(origin: string): Promise<void> {
  const inbox = new Set((await readInbox(origin)).map(({ callId }) => callId));
  record.tally.set("calls left in the inbox", inbox.size);

  for (const [op, effects] of Map.groupBy(record.effects, ({ op }) => op)) {
    if (effects.length > 1) fault(`The write ${op} ran ${effects.length} times`, effects);
  }

  const runs = [...record.runs];
  await repeat(runs.length, WIDTH, async (index) => {
    const [path, told] = runs[index] as [string, Run | undefined];
    auditRun(await read<Run>(path), told, inbox);
  });

  const effects = new Map(record.effects.map((effect) => [effect.callId, effect]));
  const told = Map.groupBy(record.told, ({ callId }) => callId);
  const callIds = [...new Set([...effects.keys(), ...told.keys()])];
  await repeat(callIds.length, WIDTH, async (index) => {
    const callId = callIds[index] as string;
    const call = await read<CallDetail>(`${origin}${API}/calls/${callId}`);
    if (!call) return fault("A call that was acknowledged or took effect is lost", callId);
    const effect = effects.get(callId);
    const fits = {
      ok: effect && isDeepStrictEqual(call.output, { callId, serial: effect.serial }),
      error: !effect,
      pending: !effect && inbox.has(callId),
      unknown: inbox.has(callId),
      running: false,
      input_required: false,
      deferred: false,
    };
    if (!fits[call.status])
      fault("A call disagrees with the counter or the inbox", { call, effect });
    for (const said of told.get(callId) ?? []) {
      const isKept = said.status === call.status && isDeepStrictEqual(said.output, call.output);
      const wasFinal = said.status === "ok" || said.status === "error";
      if (wasFinal && !isKept) fault("An acknowledged result changed", { said, call });
    }
  });
}

function auditRun(run: Run | undefined, told: Run | undefined, inbox: Set<string>): void {
  if (!run) {
    if (told) fault("An acknowledged run is lost", told);
    return;
  }
  count(`runs ${run.status}`);
  const isShown = run.waitingOn.length > 0 && run.waitingOn.every((callId) => inbox.has(callId));
  if (run.status === "running" || (run.status === "waiting" && !isShown)) {
    fault("A run neither ended nor waits on a call in the inbox", run);
  }
  if (run.status === "completed" && run.text !== `Paid for ${run.runId}.`) {
    fault("A run has the wrong answer", run);
  }
  const hadEnded = told && told.status !== "running" && told.status !== "waiting";
  if (hadEnded && (told.status !== run.status || told.text !== run.text)) {
    fault("An acknowledged run changed", { told, run });
  }
}

async function read<Body>(url: string): Promise<Body | undefined> {
  const { status, text } = await send(url);
  if (status !== 200 && status !== 404) fault(`${url} answered ${status}`, text);
  return status === 200 ? JSON.parse(text) : undefined;
}
