import { agent, createWorker } from "toolpost";
import { library } from "./tools/library.ts";

const librarian = agent("librarian", {
  instructions: library.instructions("librarian", ({ caller }) => ({ reader: caller.id })),
  model: "offline/demo",
  tools: [library.tools.search, library.tools.reserve],
});

const { fetch, Session, Directory } = createWorker({ services: [library], agents: [librarian] });

export { Directory, Session };
export default { fetch };
