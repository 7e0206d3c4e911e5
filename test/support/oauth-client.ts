/**
 * The memory of an MCP client that signs in. `visit` is its user, who is sent to the consent page and
 * gives the address at which they came back.
 */
export function oauthClient(redirectUrl, visit) {
  const kept = { signIns: 0 };
  const provider = {
    redirectUrl,
    clientMetadata: { client_name: "A connector", redirect_uris: [redirectUrl] },
    async redirectToAuthorization(url) {
      kept.callback = new URL(await visit(url)).searchParams;
      kept.signIns++;
    },
  };
  for (const name of ["clientInformation", "tokens", "codeVerifier", "discoveryState"]) {
    provider[name] = () => kept[name];
    provider[`save${name[0].toUpperCase()}${name.slice(1)}`] = (value) => {
      kept[name] = value;
    };
  }
  return { kept, provider };
}
