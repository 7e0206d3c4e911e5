// Tools and an agent that take, keep and give as much as the limits allow.
import { agent, content, createWorker, service, tool } from "toolpost";
import * as z from "zod";
import { bystander } from "./bystander.ts";

const input = z.object({ value: z.unknown(), ms: z.int().default(50) });
const take = async (args) => {
  await scheduler.wait(args.ms);
  return args.value === undefined ? "nothing" : "taken";
};

async function give({ count, at }) {
  await scheduler.wait(Math.max(at - Date.now(), 0));
  return "x".repeat(count);
}

const draw = () => content([{ type: "image", mimeType: "image/png", data: "A".repeat(4e6) }]);

function count({ to }, { progress }) {
  for (let done = 1; done <= to; done++) progress({ progress: done, total: to });
  return "counted";
}

const bulk = service("bulk", {
  tools: {
    takeRead: tool({ description: "Take.", effect: "read", input, run: take }),
    takeWrite: tool({ description: "Take.", effect: "write", input, run: take }),
    takeLater: tool({ description: "Take.", effect: "write", approval: true, input, run: take }),
    giveRead: tool({ description: "Give.", effect: "read", run: give }),
    giveWrite: tool({ description: "Give.", effect: "write", run: give }),
    draw: tool({ description: "Draw.", effect: "read", run: draw }),
    countRead: tool({ description: "Count.", effect: "read", run: count }),
    countWrite: tool({ description: "Count.", effect: "write", run: count }),
  },
});

const talker = agent("talker", {
  instructions: "Talk.",
  model: "compatible/stand-in",
  tools: [bulk],
});

const speakers = ["openai", "anthropic"].map((name) =>
  agent(name, { instructions: "Talk.", model: `${name}/stand-in` }),
);

const { fetch, Session, Directory } = createWorker({
  services: [bystander, bulk],
  agents: [talker, ...speakers],
  limits: { recoveryMs: 2000 },
});

export { Directory, Session };
export default { fetch };
