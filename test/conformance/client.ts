// What the suite starts for each client scenario. It plays the user: it calls the Worker's tool, and
// follows each link to connect.
import { setTimeout } from "node:timers/promises";

const [origin, key, serverUrl] = process.argv.slice(2);
const { MCP_CONFORMANCE_SCENARIO: scenario, MCP_CONFORMANCE_CONTEXT: context = "{}" } = process.env;
const service = scenario.replace("auth/", "").replaceAll("-", "_");

/** Where the Worker must refuse to go on, and what it then says. In any other, the call must succeed. */
const REFUSALS = {
  scope_retry_limit: "was not granted",
  resource_mismatch: "does not match",
  iss_supported_missing: "is not the one that answered",
  iss_wrong_issuer: "is not the one that answered",
  iss_unexpected: "is not the one that answered",
  iss_normalized: "is not the one that answered",
  metadata_issuer_mismatch: "is not the one that answered",
};

/** More than any scenario allows, so that it is the Worker which must stop asking. */
const MAX_CONNECTS = 5;

async function api(path, body) {
  const headers = { authorization: `Bearer ${key}` };
  const init = { method: body ? "POST" : "GET", headers, body: JSON.stringify(body) };
  return (await fetch(`${origin}/agents/api/v1/${path}`, init)).json();
}

async function connect(link) {
  const body = new URLSearchParams({ key });
  let response = await fetch(link, { method: "POST", body, redirect: "manual" });
  const cookie = response.headers.getSetCookie()[0]?.split(";")[0];
  while (response.headers.has("location")) {
    const next = new URL(response.headers.get("location"), response.url);
    const headers = next.origin === origin ? { cookie } : {};
    response = await fetch(next, { headers, redirect: "manual" });
  }
  if (!response.ok) throw new Error(/role="alert">(.*?)</.exec(await response.text())?.[1]);
}

async function callTool() {
  const given = { ...JSON.parse(context), url: serverUrl };
  const variables = Object.entries(given).map(([name, value]) => [`${service}_${name}`, value]);
  await fetch(`${origin}/variables`, { method: "POST", body: JSON.stringify(variables) });

  let call = await api(`tools/${service}.test-tool`, {});
  for (let connects = 0; call.request && connects < MAX_CONNECTS; connects++) {
    await connect(call.request.url);
    do {
      await setTimeout(20);
      call = await api(`calls/${call.callId}`);
    } while (call.status === "running");
  }
  return call.error?.message ?? `The call is ${call.status}.`;
}

// The suite judges only the requests that it saw. `run.ts` also fails a scenario that prints this.
const ending = await callTool().catch(String);
if (!ending.includes(REFUSALS[service] ?? "The call is ok.")) console.log(ending);
