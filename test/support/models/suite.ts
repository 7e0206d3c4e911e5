import { randomUUID } from "node:crypto";
import { afterAll, beforeEach, expect } from "vitest";
import { startWorker } from "../worker.ts";
import { startModelServer } from "./server.ts";

/** The models fixture and its stand-in servers, shared by the tests of one file. */
export async function startModelSuite(vars = {}) {
  const models = await startModelServer();
  const worker = await startWorker("test/e2e/fixtures/models.ts", {
    vars: { ...models.vars, ...vars },
  });
  beforeEach(() => void models.reset());
  afterAll(async () => {
    await worker.close();
    models.close();
  });

  function session() {
    const path = `sessions/${randomUUID()}`;
    const messages = async () => (await worker.api(`${path}/messages`)).body.messages;
    return {
      path,
      messages,
      results: async () => (await messages()).filter(({ role }) => role === "tool"),
      /** Runs `agent` on a model that gives these replies, and then says "Done." */
      async run(agent, replies = [], request = {}) {
        models.queue = [...replies];
        const { status, body } = await worker.api(`${path}/runs`, {
          agent,
          input: "Hi",
          ...request,
        });
        expect(status, JSON.stringify(body)).toBeLessThan(300);
        return body;
      },
    };
  }

  /** One run in a new session, which must complete with no request refused. */
  async function complete(agent, replies, request) {
    const chat = session();
    const run = await chat.run(agent, replies, request);
    expect(models.refusals).toEqual([]);
    expect(run.error).toBeUndefined();
    expect(run.status).toBe("completed");
    return { ...run, results: await chat.results() };
  }

  return { models, worker, session, complete, lastBody: () => models.requests.at(-1).body };
}
