import { waitUntil } from "cloudflare:workers";
import { createWorker, later, service, tool } from "toolpost";
import * as z from "zod";

/** Plays a render farm, which takes a job and calls its webhook half a second later. */
async function startRender(scene: string, webhook: string): Promise<{ id: string }> {
  const id = crypto.randomUUID();
  const body = JSON.stringify({ url: `https://videos.example/${encodeURIComponent(scene)}.mp4` });
  waitUntil(scheduler.wait(500).then(() => fetch(webhook, { method: "POST", body })));
  return { id };
}

const video = service("video", {
  tools: {
    render: tool({
      description: "Render a video.",
      input: z.object({ scene: z.string() }),
      output: z.object({ url: z.string() }),
      effect: "write",
      // With no result in an hour, the call is `unknown`. It is never started again.
      deferred: { timeoutMs: 3_600_000 },
      async run({ scene }, ctx) {
        const job = await startRender(scene, ctx.callbackUrl);
        return later({ jobId: job.id });
      },
    }),
  },
});

const worker = createWorker({ services: [video] });

export const { Session, Directory } = worker;
export default { fetch: worker.fetch };
