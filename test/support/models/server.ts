import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { setTimeout } from "node:timers/promises";
import { chat } from "./chat.ts";
import { frame } from "./frames.ts";
import { messages } from "./messages.ts";
import { PROVIDERS } from "./names.ts";
import { responses } from "./responses.ts";
import { demand, Refusal } from "./rules.ts";

export const MODEL_KEY = "model-key-for-tests-0123456789";

/**
 * Stands in for every provider on loopback, and refuses with 400 what the real one refuses. Give
 * `vars` to the Worker. Each valid request takes the next reply from `queue`, or else asks `script`:
 *
 * - `{ text, calls: [{ name, input or json, id }], thinking, stop: "length" or "refusal", usage }`
 *   is streamed in the API's own form. `fault` (`cut`, `hang`, `error`, `end`) breaks it off after
 *   the fraction `at` of its events, and `gapMs` slows it down.
 * - `{ events }` streams those, and `{ raw }` those pieces of text or bytes.
 * - `{ status, body, headers }` answers so, and `{ overflow: true }` says that the context is full.
 *
 * While `turnAway` is a status, every request gets that before its body is read.
 */
export async function startModelServer(script = () => ({ text: "Done." })) {
  const models = { script, queue: [], requests: [], refusals: [] };

  async function serve(incoming, response) {
    if (models.turnAway) return response.writeHead(models.turnAway).end();
    const [, provider] = incoming.url.split("/");
    const api = { openai: responses, anthropic: messages }[provider] ?? chat;
    const { headers } = incoming;
    const request = { provider, headers, body: await json(incoming), time: Date.now() };
    response.on("close", () => Object.assign(request, { isClosed: true }));
    models.requests.push(request);
    const send = (status, body, extra) => {
      response.writeHead(status, { "content-type": "application/json", ...extra });
      response.end(typeof body === "string" ? body : JSON.stringify(body));
    };

    const key = headers["x-api-key"] ?? headers.authorization?.replace("Bearer ", "");
    if (incoming.url !== `/${provider}${api.path}`) return send(404, api.error("Unknown URL"));
    if (key !== MODEL_KEY && (key || !["compatible", "ollama"].includes(provider))) {
      return send(401, api.error(`Incorrect API key provided: ${key}`));
    }
    try {
      JSON.stringify(request.body, (_key, value) => {
        demand(typeof value !== "string" || value.isWellFormed(), "Invalid JSON: lone surrogate");
        return value;
      });
      api.check(request);
    } catch (error) {
      models.refusals.push(
        `${provider}: ${error instanceof Refusal ? error.message : error.stack}`,
      );
      return send(400, api.error(error.message));
    }

    const reply = models.queue.shift() ?? (await models.script(request));
    if (reply.overflow) return send(400, api.error(api.overflow));
    if (reply.status) return send(reply.status, reply.body ?? api.error("No."), reply.headers);
    const usage = { input: 100, output: 10, cached: 40, ...reply.usage };
    const events = reply.events ?? api.events({ ...reply, usage }, request);
    const kept = reply.fault ? events.slice(0, events.length * (reply.at ?? 0.6)) : events;
    const pieces =
      reply.raw ?? kept.concat(reply.fault === "error" ? api.overloaded : []).map(frame);
    response.writeHead(200, { "content-type": "text/event-stream" }).flushHeaders();
    for (const piece of pieces) {
      await new Promise((written) => response.write(piece, written));
      if (reply.gapMs) await setTimeout(reply.gapMs);
    }
    if (reply.fault === "cut") response.destroy();
    else if (reply.fault !== "hang") response.end();
  }

  const server = createServer((incoming, response) => {
    serve(incoming, response).catch((error) => response.destroy(error));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${server.address().port}`;
  // The fixture's tools alone would fill Ollama's default context.
  const vars = { OLLAMA_CONTEXT_TOKENS: "32768" };
  for (const provider of PROVIDERS) {
    const prefix = provider.toUpperCase().replace("-", "_");
    vars[`${prefix}_BASE_URL`] = `${url}/${provider}`;
    vars[`${prefix}_API_KEY`] = MODEL_KEY;
  }
  return Object.assign(models, {
    url,
    vars,
    reset: () =>
      Object.assign(models, { script, queue: [], requests: [], refusals: [], turnAway: 0 }),
    close() {
      server.closeAllConnections();
      server.close();
    },
  });
}
