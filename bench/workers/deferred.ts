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
  },
});

const { fetch: serve, Session, Directory } = createWorker({ services: [jobs] });

/** No tool's output may show a callback's secret, so the latest address has a path of its own. */
const fetch: typeof serve = async (request, ...rest) =>
  request.url.endsWith("/address") ? new Response(callbackUrl) : serve(request, ...rest);

export { Directory, Session };
export default { fetch };
