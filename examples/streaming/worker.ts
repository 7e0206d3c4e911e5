import { agent, createWorker, service, tool } from "toolpost";

const weather = service("weather", {
  tools: {
    forecast: tool({
      description: "Get the weather forecast.",
      effect: "read",
      run: () => "Fog at dawn, sun by noon, and a light wind from the west all evening.",
    }),
  },
});

const forecaster = agent("forecaster", {
  instructions: "Describe the weather at length.",
  model: "offline/demo",
  tools: [weather],
});

const { fetch, Session, Directory } = createWorker({ agents: [forecaster] });

export { Directory, Session };
export default { fetch };
