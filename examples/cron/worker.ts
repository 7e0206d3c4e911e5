import { agent, createWorker, type Env, service, tool } from "toolpost";

const stock = service("stock", {
  tools: {
    low: tool({
      description: "List the items that are running low.",
      effect: "read",
      run: () => [{ item: "tape", left: 2 }],
    }),
  },
});

const buyer = agent("buyer", {
  instructions: "Say what needs ordering.",
  model: "offline/demo",
  tools: [stock],
});

const { fetch, client, Session, Directory } = createWorker({ services: [stock], agents: [buyer] });

export { Directory, Session };
export default {
  fetch,
  // In wrangler.toml: triggers.crons = ["0 6 * * *"]
  async scheduled({ scheduledTime }: ScheduledController, env: Env) {
    const cron = client(env, { id: "cron", grants: ["run:buyer"] });
    await cron.session("stock-check").start({
      agent: "buyer",
      input: "List the items that are running low.",
      // A trigger that is delivered twice starts one run.
      runId: `check-${scheduledTime}`,
      ifBusy: "queue",
    });
  },
};
