// A real OpenID provider on loopback. Its own sign-in pages load a font from the internet, so it has
// a page of ours.
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import Provider from "oidc-provider";

const PAGE = `<!doctype html><link rel="icon" href="data:,"><form method="post">
<label>Name <input name="name"></label><button>Allow</button><button name="deny">Deny</button></form>`;

/**
 * It listens at once, and works after `open`, since a client's address may depend on its own.
 * `people` has each one's claims. `tokens` lists all that it has given out.
 */
export async function startIssuer(name, people) {
  let serve;
  const server = createServer((request, response) =>
    issuer.isDown ? response.writeHead(503).end() : serve(request, response),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");

  async function interact(provider, request, response) {
    const { params } = await provider.interactionDetails(request, response);
    if (request.method === "GET") return response.setHeader("content-type", "text/html").end(PAGE);
    const form = new URLSearchParams(await text(request));
    if (form.has("deny")) {
      return provider.interactionFinished(request, response, { error: "access_denied" });
    }
    const accountId = form.get("name");
    const grant = new provider.Grant({ accountId, clientId: params.client_id });
    grant.addOIDCScope(params.scope);
    const result = { login: { accountId }, consent: { grantId: await grant.save() } };
    await provider.interactionFinished(request, response, result);
  }

  const issuer = {
    // To a browser this is another site than 127.0.0.1, where the Worker is.
    url: `http://localhost:${server.address().port}`,
    people,
    tokens: [],
    open(redirectUri) {
      const provider = new Provider(issuer.url, {
        clients: [
          {
            client_id: "worker",
            client_secret: `the-secret-for-${name}`,
            redirect_uris: [redirectUri],
            grant_types: ["authorization_code", "refresh_token"],
          },
        ],
        claims: { profile: ["org", "role"] },
        // Cookies do not keep to a port.
        cookies: { keys: [name], names: { session: name } },
        features: { devInteractions: { enabled: false }, revocation: { enabled: true } },
        findAccount: (_context, sub) =>
          people[sub] && { accountId: sub, claims: () => ({ sub, ...people[sub] }) },
        renderError: (context, error) => Object.assign(context, { body: error }),
        rotateRefreshToken: true,
      });
      provider.on("grant.success", ({ body: { access_token, refresh_token, id_token } }) =>
        issuer.tokens.push(...[access_token, refresh_token, id_token].filter(Boolean)),
      );
      const callback = provider.callback();
      serve = (request, response) =>
        request.url.startsWith("/interaction/")
          ? interact(provider, request, response)
          : callback(request, response);
      issuer.provider = provider;
    },
    close() {
      server.closeAllConnections();
      server.close();
    },
  };
  return issuer;
}
