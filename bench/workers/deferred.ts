// One write that answers at once, and one whose result comes by callback.
import { createWorker, later, service, tool } from "toolpost";

let callbackUrl = "";

const jobs = service("jobs", {
  tools: {
    now: tool({ description: "Answers at once.", effect: "write", run: () => "done" }),
    later: tool({
      description: "Answers by callback.",
      effect: "write",
      deferred: {},
      run(_input, ctx) {
        callbackUrl = ctx.callbackUrl;
        return later();
      },
    }),
    address: tool({ description: "The latest address.", effect: "read", run: () => callbackUrl }),
  },
});

const { fetch, Session, Directory } = createWorker({ services: [jobs] });

export { Directory, Session };
export default { fetch };
