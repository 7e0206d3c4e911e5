import { createHmac, timingSafeEqual } from "node:crypto";
import { agent, createWorker, type Env } from "toolpost";

const triage = agent("triage", {
  instructions: "Say in one line what this ticket needs.",
  model: "offline/demo",
});

const toolpost = createWorker({ services: [], agents: [triage] });

function isSigned(body: string, signature: string, secret: string): boolean {
  const expected = Buffer.from(createHmac("sha256", secret).update(body).digest("hex"));
  const given = Buffer.from(signature);
  return given.length === expected.length && timingSafeEqual(given, expected);
}

export const { Session, Directory } = toolpost;
export default toolpost.alongside({
  async fetch(request: Request, env: Env & { WEBHOOK_SECRET: string }) {
    const isHook = request.method === "POST" && new URL(request.url).pathname === "/hooks/tickets";
    if (!isHook) return new Response("Not found", { status: 404 });

    // `client` asks for no key, so it is for you to check who is calling.
    const body = await request.text();
    if (!isSigned(body, request.headers.get("x-signature") ?? "", env.WEBHOOK_SECRET)) {
      return new Response("Wrong signature", { status: 401 });
    }

    const { eventId, ticketId, text } = JSON.parse(body);
    const hook = toolpost.client(env, { id: "helpdesk", grants: ["run:triage"] });
    const { runId } = await hook.session(`ticket-${ticketId}`).start({
      agent: "triage",
      input: text,
      // Senders deliver an event again if they miss the answer. Its ID makes that the same run.
      runId: eventId,
      ifBusy: "queue",
    });
    return Response.json({ runId }, { status: 202 });
  },
});
