// Sessions: long ones, those that are listened to, and messages that come early or late.
import { equal } from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { setTimeout } from "node:timers/promises";
import type { Run, Schedule } from "../../../src/api/types.ts";
import { API, ask, readList, repeat, send } from "../../harness/http.ts";
import { ADMIN_KEY } from "../../harness/workerd.ts";
import { run, WORDS } from "../../parts/workloads.ts";
import { GREETING } from "../surroundings.ts";
import { addressOf, eventually, type Item, type Items, textOf } from "./item.ts";

const QUESTION = { agent: "clerk", input: "Which inserts are in stock?", mode: "background" };
const HELLO = { agent: "helper", input: GREETING };

function countOf(type: string, events: string): number {
  return events.split(`event: ${type}\n`).length - 1;
}

/** N streams are open before the model begins to answer. */
function listening(urlOf: (origin: string, run: Run) => string): Item["setUp"] {
  return (origin, length, around) => async () => {
    const headers = { authorization: `Bearer ${ADMIN_KEY}` };
    const streams = await around.holdingAnswers(async () => {
      const url = urlOf(origin, await ask<Run>(`${origin}${API}/runs`, QUESTION));
      return Promise.all(Array.from({ length }, () => fetch(url, { headers })));
    });
    for (const events of await Promise.all(streams.map((stream) => stream.text()))) {
      equal(countOf("text", events), WORDS.length);
    }
  };
}

/** N messages meet an active run. */
function interrupting(ifBusy: string, runsFor: (size: number) => number): Item["setUp"] {
  return (origin, size, around) => async () => {
    const url = `${origin}${API}/sessions/${randomUUID()}/runs`;
    const runs: Run[] = [];
    const say = async () => runs.push(await ask(url, { ...HELLO, ifBusy, mode: "background" }));
    await around.holdingAnswers(() => repeat(size + 1, 1, say));
    equal(new Set(runs.map(({ runId }) => runId)).size, runsFor(size));
    equal(await textOf(origin, runs.at(-1) as Run), GREETING);
  };
}

export const CONVERSATIONS: Items = {
  session: {
    what: "a run after N others in its session",
    sizes: [50],
    count: 10,
    async setUp(origin, size) {
      await repeat(size, 1, () => run(origin, "long"));
      return () => run(origin, "long");
    },
  },
  listeners: {
    what: "a run, streamed to N listeners",
    sizes: [50],
    count: 1,
    setUp: listening((origin, run) => `${addressOf(origin, run)}/events`),
  },
  watchers: {
    what: "a run, streamed to N watchers of its session",
    sizes: [20],
    count: 1,
    setUp: listening(
      (origin, run) => `${origin}${API}/sessions/${run.sessionId}/events?until=idle`,
    ),
  },
  replay: {
    what: "watching a session of N runs from its start",
    sizes: [5],
    count: 5,
    async setUp(origin, size) {
      await repeat(size, 1, () => run(origin, "long"));
      const url = `${origin}${API}/sessions/long/events?until=idle`;
      return async () => equal(countOf("input", (await send(url)).text), size);
    },
  },
  queue: {
    what: "N queued messages",
    sizes: [2],
    count: 2,
    setUp: interrupting("queue", (size) => size + 1),
  },
  steer: {
    what: "N steered messages",
    sizes: [2],
    count: 4,
    setUp: interrupting("steer", () => 1),
  },
  schedules: {
    what: "making and deleting a schedule, beside N others",
    sizes: [9],
    count: 20,
    async setUp(origin, size) {
      const url = `${origin}${API}/sessions/planned/schedules`;
      const make = () => ask<Schedule>(url, { ...HELLO, cron: "0 9 1 1 *", zone: "Europe/Berlin" });
      await repeat(size, 1, make);
      return async () => {
        const { scheduleId } = await make();
        equal((await send(`${url}/${scheduleId}`, undefined, { method: "DELETE" })).status, 204);
      };
    },
  },
  firings: {
    what: "N schedules, made and fired",
    sizes: [2],
    count: 1,
    setUp: (origin, size) => async () => {
      const url = `${origin}${API}/sessions/${randomUUID()}`;
      const soon = (): string => new Date(Date.now() + 1000).toISOString();
      await repeat(size, 1, () => ask(`${url}/schedules`, { ...HELLO, at: soon() }));
      await setTimeout(1000);
      await eventually(
        () => readList<Run>(`${url}/runs?limit=100`, "runs"),
        (runs) => runs.filter(({ text }) => text === GREETING).length === size,
      );
    },
  },
};
