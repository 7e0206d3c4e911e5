import { createWorker, service, tool } from "toolpost";

const ping = tool({ description: "Answer.", effect: "read", run: () => "pong" });

const { fetch, Session, Directory } = createWorker({
  services: [service("open", { tools: { ping } })],
  auth: "none",
  basePath: "/v2",
});

export { Directory, Session };
export default { fetch };
