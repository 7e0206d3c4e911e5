import { agent, createWorker, ModelError, type Provider } from "toolpost";

// A provider makes one attempt at one answer. Toolpost does the retries, the fallback and the loop.
// A real one sets `keyName`, and calls its API with the request's `apiKey` and `signal`.
const parrot: Provider = {
  limits: { contextTokens: 32_000, outputTokens: 4_000 },
  async generate({ model, messages, onText }) {
    const heard = messages.at(-1)?.content;
    if (typeof heard !== "string") throw new ModelError("fatal", "A parrot only hears text.");
    const text = model === "loud" ? heard.toUpperCase() : heard;
    onText(text);
    return { text };
  },
};

const echo = agent("echo", { instructions: "Repeat.", model: "parrot/loud" });

const { fetch, Session, Directory } = createWorker({ agents: [echo], providers: { parrot } });

export { Directory, Session };
export default { fetch };
