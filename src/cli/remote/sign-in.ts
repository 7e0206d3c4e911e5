// A token with which to list the tools of a server that needs OAuth. It is kept nowhere.
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { messageOf } from "../../api/errors.ts";
import { begin, finish } from "../../upstream/connections/oauth.ts";
import type { Address } from "../../upstream/lock.ts";
import type { Env } from "../../util/env.ts";
import { localEndpoint, localSecrets } from "../locks/source.ts";
import { note } from "../output.ts";

const PATIENCE_MINUTES = 5;

/** From the variable `TOOLPOST_TOKEN_<NAME>`, or else from a sign-in in the user's browser. */
export async function tokenFor(name: string, address: Address): Promise<string> {
  const variable = `TOOLPOST_TOKEN_${name.toUpperCase().replaceAll("-", "_")}`;
  const given = (await localSecrets())(variable);
  if (given) return given;
  const { url } = await localEndpoint(name, address);
  return signIn(name, url).catch((error) => {
    throw new Error(`${messageOf(error)}\nTo do without a sign-in, set ${variable} to a token.`);
  });
}

async function signIn(name: string, url: string): Promise<string> {
  const state = crypto.randomUUID();
  const answered = Promise.withResolvers<URLSearchParams>();
  const server = createServer((request, response) => {
    const answer = new URLSearchParams(request.url?.split("?")[1]);
    if (answer.get("state") !== state) return response.writeHead(404).end();
    response.end("You can go back to the terminal.", () => answered.resolve(answer));
  });
  const giveUp = (): void => answered.reject(new Error(`Nobody signed in to ${name} in time.`));
  const timer = setTimeout(giveUp, PATIENCE_MINUTES * 60_000);
  try {
    await once(server.listen(0, "127.0.0.1"), "listening");
    const redirectUri = `http://127.0.0.1:${(server.address() as AddressInfo).port}/callback`;
    const [options, env] = [{ type: "mcp", url } as const, {} as Env];
    const authorization = await begin(name, options, env, { redirectUri, state });
    note(`To list the tools of ${name}, sign in within ${PATIENCE_MINUTES} minutes:`);
    note(authorization.location);
    return (await finish(name, options, env, authorization, await answered.promise)).token;
  } finally {
    clearTimeout(timer);
    server.closeAllConnections();
    server.close();
  }
}
