import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer, request as forward } from "node:http";
import { getPriority, setPriority } from "node:os";
import { createInterface } from "node:readline";
import { buffer } from "node:stream/consumers";
import { SERVER, WEIGHTS } from "./install.ts";

const CONTEXT_TOKENS = 1024;

/** llama.cpp on one thread, behind a relay that changes nothing and lists each exchange. */
export async function startLlama() {
  const flags = {
    "--model": WEIGHTS,
    "--chat-template-file": `${import.meta.dirname}/chat.jinja`,
    "--host": "127.0.0.1",
    "--port": 0,
    "--ctx-size": CONTEXT_TOKENS,
    "--threads": 1,
    "--parallel": 1,
    "--temp": 0,
  };
  const args = [...Object.entries(flags).flat().map(String), "--jinja", "--offline", "--no-webui"];
  const llama = spawn(SERVER, args, { stdio: ["ignore", "ignore", "pipe"] });
  setPriority(llama.pid, Math.max(getPriority(), 10));
  const origin = await originOf(llama);

  const exchanges = [];
  const relay = createServer(async (incoming, outgoing) => {
    const body = await buffer(incoming);
    const exchange = { path: incoming.url, request: JSON.parse(body), answer: "" };
    exchanges.push(exchange);
    const onward = forward(origin + incoming.url, {
      method: "POST",
      headers: incoming.headers,
      agent: false,
    });
    onward.on("response", (response) => {
      exchange.status = response.statusCode;
      response.on("data", (bytes) => (exchange.answer += bytes));
      response.pipe(outgoing.writeHead(response.statusCode, response.headers));
    });
    onward.on("error", (error) => outgoing.destroy(error)).end(body);
    outgoing.on("close", () => onward.destroy());
  });
  await once(relay.listen(0, "127.0.0.1"), "listening");

  return {
    url: `http://127.0.0.1:${relay.address().port}`,
    exchanges,
    async close() {
      relay.closeAllConnections();
      relay.close();
      if (llama.kill()) await once(llama, "exit");
    },
  };
}

async function originOf({ stderr }) {
  let log = "";
  for await (const line of createInterface(stderr)) {
    log += `${line}\n`;
    const origin = /listening on (http:\S+)/.exec(line)?.[1];
    if (!origin) continue;
    stderr.resume();
    return origin;
  }
  throw new Error(`llama-server did not start:\n${log}`);
}
