// Calls that wait: for an approver, their owner, a callback or a child run.
import { equal, ok } from "node:assert/strict";
import { randomUUID } from "node:crypto";
import type { Call } from "../../../src/api/types.ts";
import { API, ask, repeat } from "../../harness/http.ts";
import { askMcp, type McpResult } from "../../harness/mcp.ts";
import { callBack, DEFERRED } from "../../parts/workloads.ts";
import { GREETING, rowsOf, type ScriptedCall } from "../surroundings.ts";
import { call, type Item, type Items, runCalls, textOf } from "./item.ts";

const TAKES_TASKS = {
  "io.modelcontextprotocol/clientCapabilities": {
    extensions: { "io.modelcontextprotocol/tasks": {} },
    elicitation: { form: {} },
  },
};

interface Task extends McpResult {
  taskId: string;
  status: string;
  inputRequests?: object;
  result?: McpResult;
}

function askOfTask(origin: string, method: string, params: object): Promise<Task> {
  return askMcp(origin, "2026-07-28", method, { ...params, _meta: TAKES_TASKS }) as Promise<Task>;
}

async function checkCompleted(origin: string, taskId: string): Promise<void> {
  const task = await askOfTask(origin, "tasks/get", { taskId });
  ok(task.status === "completed" && !task.result?.isError, JSON.stringify(task));
}

/** So that no call repeats another. */
function newInput(): object {
  return { text: randomUUID() };
}

/** The work is done while N calls of this tool wait. */
function beside(tool: string, work: (origin: string) => Promise<void>): Item["setUp"] {
  return async (origin, size) => {
    await repeat(size, 16, () => call(origin, tool, newInput()));
    return () => work(origin);
  };
}

/** One turn makes N calls that wait, and each is then decided by a request of its own. */
function deciding(
  make: (index: number) => ScriptedCall,
  action: string,
  body: object,
): Item["setUp"] {
  return (origin, size) => async () => {
    const run = await runCalls(origin, size, make);
    equal(run.waitingOn.length, size);
    for (const callId of run.waitingOn)
      await ask(`${origin}${API}/calls/${callId}/${action}`, body);
    equal(await textOf(origin, run), `${size}`);
  };
}

export const WAITING: Items = {
  approval: {
    what: "a write of N rows, and its approval",
    sizes: [10],
    count: 50,
    setUp: (origin, size) => async () => {
      const { callId } = await call(origin, "rows.publish", rowsOf(size));
      equal((await ask<Call>(`${origin}${API}/calls/${callId}/approve`, {})).output, size);
    },
  },
  deferred: {
    what: "a deferred call and its callback, while N others wait",
    sizes: [100],
    count: 20,
    worker: DEFERRED,
    setUp: beside("jobs.later", async (origin) => {
      equal((await call(origin, "jobs.later", newInput())).status, "deferred");
      await callBack(origin);
    }),
  },
  task: {
    what: "an MCP task, its callback and its result, while N others wait",
    sizes: [100],
    count: 20,
    worker: DEFERRED,
    setUp: beside("jobs.later", async (origin) => {
      const { taskId } = await askOfTask(origin, "tools/call", {
        name: "jobs_later",
        arguments: newInput(),
      });
      await callBack(origin);
      await checkCompleted(origin, taskId);
    }),
  },
  "task-confirmation": {
    what: "an MCP task that its owner confirms, while N others wait",
    sizes: [100],
    count: 20,
    setUp: beside("notes.send", async (origin) => {
      const params = { name: "notes_send", arguments: newInput() };
      const { taskId } = await askOfTask(origin, "tools/call", params);
      const { inputRequests = {} } = await askOfTask(origin, "tasks/get", { taskId });
      const inputResponses = {
        [`${Object.keys(inputRequests)}`]: { action: "accept", content: { confirm: true } },
      };
      await askOfTask(origin, "tasks/update", { taskId, inputResponses });
      await checkCompleted(origin, taskId);
    }),
  },
  questions: {
    what: "a run with N questions, and their answers",
    sizes: [5],
    count: 2,
    setUp: deciding(
      (index) => ({ name: "ask_user", input: { question: `Is ${index} right?` } }),
      "answer",
      { answer: "Yes." },
    ),
  },
  confirmations: {
    what: "a run with N writes, and their owner's confirmations",
    sizes: [5],
    count: 2,
    setUp: deciding(() => ({ name: "notes_send", input: newInput() }), "approve", {}),
  },
  children: {
    what: "a run that calls N agents",
    sizes: [5],
    count: 1,
    setUp: (origin, size) => async () => {
      const run = await runCalls(origin, size, () => ({
        name: "agent_helper",
        input: { input: GREETING },
      }));
      equal(await textOf(origin, run), `${size}`);
    },
  },
};
