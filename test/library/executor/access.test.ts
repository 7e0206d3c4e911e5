// Every route and MCP method, as every kind of caller. One that has no row here fails the test.
//
// A row holds both among callers without a tenant and inside one, where `admin` is a key with `*`.
// It needs no cells for outsiders: they must get what they would if the owner's work did not exist.
import { env } from "cloudflare:workers";
import { askUser, createCatalog, createExecutor, createMcpServer } from "toolpost";
import { scriptedModel, testWorker } from "toolpost/testing";
import { beforeAll, expect, test, vi } from "vitest";
import { entries } from "../../../src/console/assets.generated.ts";
import {
  apiKeys,
  BASE,
  bearer,
  keyOf,
  mcp,
  oauthSteps,
  routesOf,
  shop,
  track,
} from "../auth/fixtures.ts";

const USER = ["call:orders.*", "run:clerk"];
const GRANTS = {
  narrow: ["call:orders2.*", "approve:orders2.*"],
  owner: USER,
  other: USER,
  approver: ["approve:orders.*"],
  auditor: ["audit"],
  boss: ["*"],
};

// A cell is the status, with + if the answer holds the row's text. `oauth` is the admin's token.
//                 none wrong narrow owner other approver auditor admin oauth
const PUBLIC = "   200  200   200    200   200   200      200     200   200";
const ANY_KEY = "  401  401   200    200   200   200      200     200   401";
const LISTED = "   401  401   200    200+  200+  200      200     200+  401";
const GRANTED = "  401  401   403    200+  200+  403      403     200+  401";
const OWN = "      401  401   404    200+  404   404      404     404   401";
const AUDITED = "  401  401   403    200+  403   403      200+    200+  401";
const MANAGED = "  401  401   403    200+  403   403      403     200+  401";
const DECIDED = "  401  401   404    403   404   200+     403     200+  401";
const INBOX = "    401  401   200    200+  200   200+     200+    200+  401";
const CALL = "     401  401   404    200+  404   200+     200+    200+  401";
const ADMINS = "   401  401   403    403   403   403      403     200+  401";
const REFUSED = "  400  400   400    400   400   400      400     400   400";
const MCP_ANY = "  401  401   200    200   200   200      200     200   200";
const MCP_USED = " 401  401   200    200+  200+  200      200     200+  200+";
const MCP_CALL = " 401  401   200    200+  200   200+     200+    200+  200";
const MCP_TASK = " 401  401   200+   200   200+  200+     200+    200+  200+";

const SESSION = "sessions/:sessionId";
const RUN = `${SESSION}/runs/:runId`;
const HELLO = { agent: "clerk", input: "Hello" };
const YEARLY = { ...HELLO, cron: "@yearly" };
const CHAT = { model: "clerk", messages: [{ role: "user", content: "Hello" }] };
const uiChat = () => ({
  id: crypto.randomUUID(),
  messages: [{ id: "m", role: "user", parts: [{ type: "text", text: "Hello" }] }],
});
const RPC = { jsonrpc: "2.0", id: 1, method: "orders.whoami" };
const MCP_RPC = { ...RPC, method: "tools/call", params: { name: "orders_whoami" } };

/** Without `?owner=`, the owner's session ID names a session of the caller's own. */
const ofSession = (route, others, shows) => [
  [route, OWN, shows],
  [`${route}?owner=owner`, others, shows],
];

/** `[route, cells, text, body]` */
const ROUTES = [
  ["GET /health", PUBLIC],
  ["GET /", PUBLIC],
  ["GET /console/:name", PUBLIC],
  ...["", "/mcp", "/mcp/:service"].flatMap((path) => [
    [`GET /.well-known/oauth-protected-resource${path}`, PUBLIC],
    [`GET /.well-known/oauth-authorization-server${path}`, PUBLIC, "orders"],
    [`OPTIONS /.well-known/oauth-protected-resource${path}`, PUBLIC.replaceAll("200", "204")],
    [`OPTIONS /.well-known/oauth-authorization-server${path}`, PUBLIC.replaceAll("200", "204")],
  ]),
  ["GET /oauth/authorize", REFUSED],
  ["POST /oauth/authorize", REFUSED],
  ["GET /oauth/connect/:name", "200 200 404 200+ 200+ 404 404 200+ 200", "signed in as</dt>"],
  ["POST /oauth/connect/:name", "401 401 404 400 400 404 404 400 401"],
  ["GET /oauth/callback/:name", REFUSED],
  // connections/sign-in.test.ts has these in a Worker that serves them.
  ...["GET sign-in", "GET callback", "POST session", "DELETE session", "GET client/:name"].map(
    (route) => [route.replace(" ", " /oauth/"), PUBLIC.replaceAll("200", "404")],
  ),
  ["POST /oauth/token", REFUSED],
  ["POST /oauth/register", REFUSED],
  ["ALL /mcp", MCP_USED, "grants", MCP_RPC],
  ["ALL /mcp/:service", MCP_USED, "grants", MCP_RPC],
  ["GET me", ANY_KEY],
  ["GET tools", LISTED, "whoami"],
  ["GET openapi.json", LISTED, "whoami"],
  ["GET agents", LISTED, "clerk"],
  ["GET models", LISTED, "clerk"],
  ["GET models/:model", GRANTED, "owned_by"],
  ["GET prompts", LISTED, "greet"],
  ["GET prompts?name=orders.greet", GRANTED, "Hello."],
  ["GET resources", LISTED, "terms"],
  ["GET resources?uri=orders://terms", GRANTED, "Terms."],
  ["GET complete?name=orders.greet&argument=tone", GRANTED, "warm"],
  ["POST tools/:name", GRANTED, "grants"],
  ["POST execute", LISTED, "grants", RPC],
  ["POST runs", GRANTED, "Hi.", HELLO],
  ["POST chat/completions", GRANTED, "Hi.", CHAT],
  ["POST chat/ui/:agent", GRANTED, "Hi.", uiChat],
  ["GET chat/ui/:agent/:sessionId/stream", "401 401 403 200+ 204 403 403 204 401", "orders_pay"],
  ["GET chat/ui/:agent/:sessionId/messages", "401 401 403 200+ 200 403 403 200 401", "Pay"],
  ["POST chat/ui/:agent/:sessionId/cancel", "401 401 403 200+ 404 403 403 404 401", "cancelled"],
  ["POST sessions/new/runs", GRANTED, "Hi.", HELLO],
  ["GET connections", LISTED, "carrier"],
  ["PUT connections/:name", "401 401 404 204 204 404 404 204 401", undefined, { token: "t" }],
  ["DELETE connections/:name", "401 401 404 204 204 404 404 204 401"],
  ["GET calls", INBOX, "orders.pay"],
  ["GET calls/:callId", CALL, "orders.pay"],
  ["GET calls/:callId/messages", CALL, "Pay"],
  ["POST calls/:callId/approve", DECIDED, "decision"],
  ["POST calls/:callId/reject", DECIDED, "decision"],
  ["POST calls/:callId/resolve", DECIDED, "decision", { status: "ok" }],
  [
    "POST calls/:callId/answer",
    "401 401 404 200+ 404 404 403 403 401",
    "decision",
    { answer: "Yes" },
  ],
  ["POST calls/:callId/cancel", "401 401 404 200+ 404 403 403 200+ 401", "cancelled"],
  ["POST calls/:callId/callback", PUBLIC.replaceAll("200", "404")],
  ["GET budgets", ANY_KEY],
  ["GET changes?until=idle", ANY_KEY],
  ["GET history", INBOX, "orders.pay"],
  ["GET usage?by=owner", "401 401 200 200+ 200 200 200+ 200+ 401", "-owner"],
  ["GET usage?by=agent&owner=owner", AUDITED, "clerk"],
  ["GET sessions", "401 401 200 200+ 200 200 200+ 200+ 401", "Pay"],
  ["GET sessions?owner=owner", AUDITED, "Pay"],
  ...ofSession(`GET ${SESSION}`, AUDITED, "Pay"),
  ...ofSession(`GET ${SESSION}/messages`, AUDITED, "Pay"),
  ...ofSession(`GET ${SESSION}/runs`, AUDITED, "clerk"),
  ...ofSession(`GET ${SESSION}/calls`, AUDITED, "whoami"),
  [`GET ${SESSION}/events?until=idle`, OWN, "clerk"],
  [`GET ${SESSION}/events?until=idle&owner=owner`, AUDITED, "clerk"],
  ...ofSession(`POST ${SESSION}/reset`, MANAGED, "createdAt"),
  ["POST sessions/new/schedules", GRANTED, "nextAt", YEARLY],
  ...ofSession(`GET ${SESSION}/schedules`, AUDITED, "@yearly"),
  ...ofSession(`GET ${SESSION}/schedules/:scheduleId`, AUDITED, "@yearly"),
  [`DELETE ${SESSION}/schedules/:scheduleId?owner=owner`, MANAGED.replaceAll("200+", "204")],
  ...ofSession(`GET ${RUN}`, AUDITED, "clerk"),
  ...ofSession(`GET ${RUN}/events`, AUDITED, "clerk"),
  ...ofSession(`GET ${RUN}/trace`, AUDITED, "clerk"),
  ...ofSession(`POST ${RUN}/cancel`, MANAGED, "clerk"),
  [`DELETE ${SESSION}?owner=owner`, "401 401 403 204 403 403 403 204 401"],
  ["POST keys", ADMINS, "tp_", () => ({ id: crypto.randomUUID(), grants: [] })],
  ["GET keys", ADMINS, "createdBy"],
  ["POST keys/:keyId/rotate", ADMINS, "tp_"],
  ["DELETE keys/:keyId", ADMINS.replace("200+", "204")],
  ["DELETE calls/:callId", "401 401 404 204 404 403 403 204 401"],
  ["DELETE owners/:ownerId", ADMINS, "erased"],
];

const CLIENT = {
  protocolVersion: "2025-11-25",
  capabilities: {},
  clientInfo: { name: "t", version: "1" },
};
const TERMS = { uri: "orders://terms" };
const TONE = {
  ref: { type: "ref/prompt", name: "orders_greet" },
  argument: { name: "tone", value: "" },
};
const TASK = ({ taskId }) => ({
  taskId,
  inputResponses: {},
  _meta: {
    "io.modelcontextprotocol/clientCapabilities": {
      extensions: { "io.modelcontextprotocol/tasks": {} },
    },
  },
});
const [LEGACY, MODERN] = [["legacy"], ["modern"]];

/** `[method, cells, text, params, eras]` */
const METHODS = [
  ["initialize", MCP_ANY, "orders", CLIENT, LEGACY],
  ["ping", MCP_ANY, "error", {}, LEGACY],
  ["logging/setLevel", MCP_ANY, "error", { level: "info" }, LEGACY],
  ["resources/subscribe", MCP_ANY, "error", TERMS, LEGACY],
  ["resources/unsubscribe", MCP_ANY, "error", TERMS, LEGACY],
  ["server/discover", MCP_ANY, "orders", {}, MODERN],
  ["tools/list", MCP_USED, "whoami"],
  ["tools/call", MCP_USED, "grants", { name: "orders_whoami" }],
  [
    "tools/call",
    MCP_CALL,
    "orders.pay",
    ({ callId }) => ({ name: "calls_get", arguments: { callId } }),
  ],
  ...["get", "update", "cancel"].map((verb) => [
    `tasks/${verb}`,
    MCP_TASK,
    "Task not found",
    TASK,
    MODERN,
  ]),
  ["prompts/list", MCP_USED, "greet"],
  ["prompts/get", MCP_USED, "Hello.", { name: "orders_greet" }],
  ["resources/list", MCP_USED, "terms"],
  ["resources/templates/list", MCP_USED, "receipts"],
  ["resources/read", MCP_USED, "Terms.", TERMS],
  ["completion/complete", MCP_USED, "warm", TONE],
];

const { definitions } = shop({ track });
definitions.agents[0].tools.push(askUser);
let worker;
/** Each has the keys of a row's `callers`, of `operators` and of `outsiders`, and `standing` work. */
const [none, acme] = [{ name: "none" }, { name: "acme", tenant: "acme" }];

/** A session of the owner's, with a direct call and a run that has ended or waits on a call. */
async function ownersWork(home, input = "Pay") {
  const sessionId = crypto.randomUUID();
  const owner = `${home.name}-owner`;
  const key = keyOf(owner);
  const direct = await worker.api(
    "tools/orders.whoami",
    {},
    { key, headers: { "x-session-id": sessionId } },
  );
  const { body } = await worker.api(
    `sessions/${sessionId}/runs`,
    { agent: "clerk", input },
    { key },
  );
  return {
    owner,
    sessionId,
    runId: body.runId,
    callId: body.waitingOn[0],
    taskId: direct.body.callId,
  };
}

async function someSchedule({ owner, sessionId }) {
  const { body } = await worker.api(`sessions/${sessionId}/schedules`, YEARLY, {
    key: keyOf(owner),
  });
  return { owner, sessionId, scheduleId: body.scheduleId };
}

async function someCall({ name }) {
  const as = { key: keyOf(`${name}-owner`), headers: { "x-session-id": crypto.randomUUID() } };
  return { callId: (await worker.api("tools/orders.whoami", {}, as)).body.callId };
}

async function someKey({ tenant }) {
  const { caller } = await worker.client.keys.create({
    id: crypto.randomUUID(),
    grants: [],
    tenant,
  });
  return { keyId: caller };
}

/** The like of `work`, which does not exist. */
const ghostOf = (work) =>
  Object.fromEntries(
    Object.entries(work).map(([name, id]) => [name, id?.replace(/.{6}$/, "0".repeat(6))]),
  );

beforeAll(async () => {
  // Each loss is another change, since one that is unknown stops its repeats.
  const calls = () => ({
    Pay: [["orders.pay"]],
    Ask: [["ask.user", { question: "Sure?" }]],
    Lose: [["orders.lose", { n: model.requests.length }]],
  });
  const model = scriptedModel(({ messages }) => calls()[messages.at(-1).content] ?? "Hi.");
  const keys = { operator: ["*", "operator"] };
  for (const { name, tenant } of [none, acme, { name: "beta", tenant: "beta" }]) {
    for (const [kind, grants] of Object.entries(GRANTS))
      keys[`${name}-${kind}`] = { grants, tenant };
  }
  // Inside a tenant, this grant means nothing.
  keys["beta-boss"].grants = ["*", "operator"];
  const limits = { retryDelayMs: 1, recoveryMs: 100 };
  worker = await testWorker({ ...definitions, model, limits, env: { API_KEYS: apiKeys(keys) } });

  const tokenOf = async (key) => (await oauthSteps(worker).signIn(key)).access_token;
  const keysIn = (name) => Object.keys(GRANTS).map((kind) => keyOf(`${name}-${kind}`));
  const allIn = async (name) => [...keysIn(name), await tokenOf(keyOf(`${name}-boss`))];
  const madeByApi = await worker.as({ id: "boss", grants: ["*"], tenant: "beta" });
  none.callers = [
    undefined,
    "wrong",
    ...keysIn("none").with(-1, worker.key),
    await tokenOf(worker.key),
  ];
  none.operators = [keyOf("none-boss")];
  none.outsiders = await allIn("acme");
  acme.callers = [undefined, "wrong", ...none.outsiders];
  acme.operators = [keyOf("operator"), worker.key];
  acme.outsiders = [...(await allIn("beta")), madeByApi.key, ...(await allIn("none"))];

  for (const home of [none, acme]) {
    home.standing = { ...(await ownersWork(home)), ...(await someKey(home)) };
    Object.assign(home.standing, await someSchedule(home.standing));
    const { callId, owner } = home.standing;
    const listed = async () =>
      JSON.stringify([await worker.api("calls"), await worker.api(`sessions?owner=${owner}`)]);
    await vi.waitUntil(async () => new RegExp(`${callId}.*Pay`).test(await listed()), 30_000);
  }
});

/** A request that changes something gets one of its own to change. */
async function workFor(route, home) {
  const [method, template] = route.split(" ");
  if (method === "GET") return home.standing;
  if (template.includes(":scheduleId")) return someSchedule(home.standing);
  if (template.includes(":keyId")) return someKey(home);
  if (template.includes(":ownerId")) return { ownerId: (await someKey(home)).keyId };
  if (route === "DELETE calls/:callId") return someCall(home);
  if (!/:(sessionId|callId)/.test(template)) return home.standing;
  const inputs = { resolve: "Lose", answer: "Ask" };
  const input = method === "DELETE" ? "Hello" : (inputs[template.split("/").at(-1)] ?? "Pay");
  return ownersWork(home, input);
}

/** Gives the status and the text of the answer. */
async function send(route, body, key, work, headers) {
  const [verb, template] = route.split(" ");
  const values = {
    ...work,
    name: template.startsWith("/console")
      ? entries.css
      : /connect|callback|client/.test(template)
        ? "carrier"
        : "orders.whoami",
    service: "orders",
    model: "clerk",
    agent: "clerk",
  };
  const path = template
    .replace(/(?<=\/):(\w+)/g, (_, name) => encodeURIComponent(values[name]))
    .replace("owner=owner", `owner=${work.owner}`);
  const response = await worker.fetch(path.startsWith("/") ? path : `${BASE}/${path}`, {
    method: verb === "ALL" ? "POST" : verb,
    headers: { ...bearer(key), ...headers },
    body: JSON.stringify(typeof body === "function" ? body(work) : body),
  });
  return [response.status, await response.text()];
}

/** Holds `ask(key, work)` to a row, for insiders, operators and outsiders of both homes. */
async function expectRow({ cells, text, ask, workIn, namesWork }) {
  const cellOf = async (key, work) => cell(...(await ask(key, work)), text);
  for (const home of [none, acme]) {
    const answers = [];
    for (const key of home.callers) answers.push(await cellOf(key, await workIn(home, key)));
    expect(answers.join(" "), `in ${home.name}`).toBe(cellsOf(cells));
    for (const key of home.operators) {
      expect(await cellOf(key, await workIn(home, key)), `${key} in ${home.name}`).toBe(
        answers.at(-2),
      );
    }
    const work = { ...home.standing, ...(await workIn(home, worker.key)) };
    for (const key of home.outsiders) {
      const [status, answer] = await ask(key, work);
      const who = `${key} outside ${home.name}`;
      for (const id of [work.owner, work.callId, work.keyId]) expect(answer, who).not.toContain(id);
      if (namesWork) expect(cell(status, answer, text), who).toBe(await cellOf(key, ghostOf(work)));
    }
  }
}

const cell = (status, answer, text) => `${status}${text && answer.includes(text) ? "+" : ""}`;
const cellsOf = (row) => row.trim().split(/ +/).join(" ");

test("every route has a row", () => {
  const rows = ROUTES.map(([route]) => route.replace("/new/", "/:sessionId/").split("?")[0]);
  expect(new Set(routesOf(definitions))).toEqual(new Set(rows));
});

test("every MCP method has a row", async () => {
  const executor = createExecutor(createCatalog(definitions));
  const { server } = await createMcpServer(executor, { caller: { id: "a", grants: ["*"] }, env });
  // The SDK adds `server/discover` only once a modern request arrives.
  const served = new Set([...server._requestHandlers.keys(), "server/discover"]);
  expect(served).toEqual(new Set(METHODS.map(([method]) => method)));
});

test.for(ROUTES.map(([route, ...rest]) => ({ route, rest })))(
  "$route",
  async ({ route, rest: [cells, text, body] }) => {
    await expectRow({
      cells,
      text,
      ask: (key, work) => send(route, body, key, work),
      // Those who are not let in can change nothing.
      workIn: (home, key) => (key && key !== "wrong" ? workFor(route, home) : home.standing),
      namesWork: /:\w+Id|owner=/.test(route),
    });
    const [foreign] = await send(route, body, worker.key, none.standing, {
      origin: "https://foreign.test",
    });
    expect(foreign).toBe(route.includes(".well-known") ? Number.parseInt(cells, 10) : 403);
  },
);

test.for(METHODS)(
  "MCP %s",
  async ([method, cells, text, params = {}, eras = [...LEGACY, ...MODERN]]) => {
    const namesWork = typeof params === "function";
    for (const era of eras) {
      for (const path of ["/mcp", "/mcp/orders"]) {
        async function ask(key, work) {
          const given = namesWork ? params(work) : params;
          const options = { path, modern: era === "modern" };
          const { status, result, error } = await mcp(worker, key, method, given, options);
          return [status, JSON.stringify(status === 200 ? { result, error } : {})];
        }
        await expectRow({ cells, text, ask, workIn: (home) => home.standing, namesWork });
      }
    }
  },
);

test("only a caller who may use a service is given its description", async () => {
  const instructions = async (id) =>
    (await mcp(worker, keyOf(`none-${id}`), "initialize", CLIENT, { path: "/mcp/orders" })).result
      .instructions;
  expect([await instructions("owner"), await instructions("narrow")]).toEqual([
    "Orders.",
    undefined,
  ]);
});

test("an unknown path or method tells a stranger nothing", async () => {
  const statuses = (path, method) =>
    Promise.all(
      [undefined, worker.key].map(
        async (key) => (await worker.fetch(path, { method, headers: bearer(key) })).status,
      ),
    );
  expect(await statuses("/elsewhere", "GET")).toEqual([401, 404]);
  expect(await statuses("/mcp/missing", "POST")).toEqual([401, 404]);
  expect(await statuses(`${BASE}/tools`, "PUT")).toEqual([401, 405]);
  expect(await statuses(`${BASE}/tools`, "HEAD")).toEqual([401, 200]);
});

test("a token for one service reads only that service's calls by ID", async () => {
  const headers = { "x-session-id": "both" };
  const callIds = [];
  for (const tool of ["orders.whoami", "orders2.ping"]) {
    callIds.push((await worker.api(`tools/${tool}`, {}, { headers })).body.callId);
  }
  const found = async (resource) => {
    const { access_token } = await oauthSteps(worker).signIn(worker.key, { resource });
    const read = (callId) =>
      mcp(
        worker,
        access_token,
        "tools/call",
        { name: "calls_get", arguments: { callId } },
        { path: "/mcp/orders" },
      );
    return (await Promise.all(callIds.map(read))).map(({ result }) => !result.isError);
  };
  expect(await found(`${worker.url}/mcp/orders`)).toEqual([true, false]);
  expect(await found(`${worker.url}/mcp`)).toEqual([true, true]);
});

test.each(["narrow", "approver"])(
  "%s cannot tell a name that exists from one that does not",
  async (id) => {
    const key = keyOf(`none-${id}`);
    const api = async (path, body) => {
      const answer = await worker.api(path, body, { key });
      return [answer.status, answer.body];
    };
    const overMcp = async (method, params, modern) => {
      const { headers, ...answer } = await mcp(worker, key, method, params, { modern });
      return answer;
    };
    const probes = [
      ["whoami", (name) => api(`tools/orders.${name}`, {})],
      ["whoami", (name) => api(`tools/orders_${name}`, [])],
      ["whoami", (name) => api("execute", { ...RPC, method: `orders_${name}`, params: [1, 2] })],
      ["whoami", (name) => overMcp("tools/call", { name: `orders_${name}` })],
      ["whoami", (name) => overMcp("tools/call", { name: `orders_${name}` }, true)],
      ["greet", (name) => api(`prompts?name=orders.${name}`)],
      ["greet", (name) => overMcp("prompts/get", { name: `orders_${name}` })],
      ["terms", (name) => api(`resources?uri=orders://${name}`)],
      ["terms", (name) => overMcp("resources/read", { uri: `orders://${name}` })],
      ["clerk", (agent) => api("runs", { ...HELLO, agent })],
    ];
    for (const [real, probe] of probes) {
      const answer = JSON.stringify(await probe(real));
      expect(answer).toContain("forbidden");
      expect(JSON.stringify(await probe("nothing"))).toBe(answer.replaceAll(real, "nothing"));
    }
    expect(
      (await worker.api("tools/orders_nothing", {}, { key: keyOf("none-owner") })).status,
    ).toBe(404);
  },
);
