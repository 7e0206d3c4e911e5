import { createWorker, service, tool } from "toolpost";
import { bystander } from "./bystander.ts";

const kept = [];
const keep = tool({
  description: "Hold on to about so many megabytes.",
  effect: "read",
  run({ megabytes }) {
    for (let count = 0; count < megabytes; count++) kept.push(Array(2 ** 17).fill(0.5));
  },
});

const { fetch, Session, Directory } = createWorker({
  services: [bystander, service("hoarder", { tools: { keep } })],
});

export { Directory, Session };
export default { fetch };
