import { agent, createWorker, service, tool } from "toolpost";

const time = service("time", {
  tools: {
    now: tool({
      description: "Tell the time.",
      effect: "read",
      run: () => new Date().toISOString(),
    }),
  },
});

const assistant = agent("assistant", {
  instructions: "Answer in one sentence.",
  model: "offline/demo",
  tools: [time],
});

const { fetch, Session, Directory } = createWorker({ agents: [assistant] });

export { Directory, Session };
export default { fetch };
