// Seeded random requests, made from the Worker's own OpenAPI document. None may give a 5xx, and
// some must get to each route's real work. If none does, add the values that it needs to `known`.
import * as fc from "fast-check";
import { askUser, later, service, tool } from "toolpost";
import { scriptedModel, testWorker } from "toolpost/testing";
import { beforeAll, describe, expect, test } from "vitest";
import { entries } from "../../../src/console/assets.generated.ts";
import {
  apiKeys,
  BASE,
  bearer,
  CALLBACK,
  keyOf,
  mcp,
  oauthSteps,
  routesOf,
  shop,
  track,
} from "../auth/fixtures.ts";

const SEED = 20_270_102;
const ODD = [
  "__proto__",
  "constructor",
  "toString",
  "a/b",
  "a\\b",
  "a%2Fb",
  "%",
  "?x=1#y",
  " ",
  "..",
  "\0",
  "a\nb",
  "\ud800",
  "日本語",
  "🙂",
  "\u202e",
  "' OR 1=1 --",
  '","',
  "-1",
  "1e999",
  "x".repeat(256),
  "é".repeat(5000),
];

const { definitions } = shop({ track });
let worker;
let document;
/** Values that name something real, by field, so that requests get past the first check. */
let known;
/** What `SCENE`'s names stand for. A request may use these up, so they can be made anew. */
let scene;
const SCENE = /THE-(PENDING|UNKNOWN|ASKING|DEFERRED|SECRET|BUSY|IDLE|KEY|ENDED)/g;

let latestSecret;
const render = tool({
  description: "Render.",
  effect: "read",
  deferred: {},
  run(_, { callbackUrl }) {
    latestSecret = callbackUrl.split("=")[1];
    return later();
  },
});
definitions.agents[0].tools.push(askUser, service("slow", { tools: { render } }));

async function setScene() {
  const [BUSY, IDLE] = [crypto.randomUUID(), crypto.randomUUID()];
  const run = (sessionId, input) =>
    worker.api(`sessions/${sessionId}/runs`, { agent: "clerk", input, runId: "r" });
  const [PENDING, UNKNOWN, ASKING, DEFERRED] = (await run(BUSY, `Wait ${BUSY}`)).body.waitingOn;
  await run(IDLE, "Hello");
  await worker.client
    .session(IDLE)
    .schedule({ agent: "clerk", input: "Hello", cron: "@yearly", scheduleId: "y" });
  const { id: KEY } = await worker.client.keys.create({ id: IDLE, grants: [] });
  const { callId: ENDED } = await worker.client.call("orders.whoami", {}, { sessionId: IDLE });
  scene = { ENDED, KEY, PENDING, UNKNOWN, ASKING, DEFERRED, SECRET: latestSecret, BUSY, IDLE };
}

beforeAll(async () => {
  // Each scene has inputs of its own. An identical call would look at every earlier one that waits.
  const model = scriptedModel(({ messages }) => {
    const [, id] = /^Wait (.+)/.exec(messages.at(-1).content) ?? [];
    if (!id) return "Hi.";
    const cents = model.requests.length;
    return [
      ["orders.pay", { cents }],
      ["orders.lose", { id }],
      ["ask.user", { question: id }],
      ["slow.render", { id }],
    ];
  });
  const API_KEYS = apiKeys({ ann: ["call:*", "run:*"], bob: ["call:*", "run:*"] });
  worker = await testWorker({
    ...definitions,
    model,
    env: { API_KEYS },
    limits: { retryDelayMs: 1, recoveryMs: 100 },
  });
  document = (await worker.api("openapi.json")).body;
  await setScene();
  const tools = ["orders.whoami", "orders.pay", "orders_lose", "orders_greet", "calls_get"];
  known = {
    callId: ["THE-PENDING", "THE-UNKNOWN", "THE-ASKING", "THE-DEFERRED", "THE-ENDED"],
    secret: ["THE-SECRET"],
    sessionId: ["THE-BUSY", "THE-IDLE"],
    runId: ["r"],
    scheduleId: ["y", "z"],
    cron: ["@yearly", "0 0 29 2 *"],
    zone: ["Asia/Kolkata"],
    keyId: ["THE-KEY"],
    agent: ["clerk"],
    model: ["clerk"],
    owner: ["admin"],
    ownerId: ["bob"],
    since: ["2020-02-29", "0000-01-01T00:00+23:59", "9999-12-31T24:00"],
    name: [...tools, "orders.greet"],
    connection: ["carrier"],
    grants: ["audit"],
    argument: ["tone"],
    tone: ["warm"],
    role: ["user"],
    content: ["Hello"],
    method: tools,
    jsonrpc: ["2.0"],
    service: ["orders"],
    uri: ["orders://terms", "orders://receipts/%", "orders://receipts/{id}"],
    cursor: ['[1e999,""]', "[1]", '[-1,"a"]', "{}"].map((json) => btoa(json)),
  };
});

const odd = fc.oneof(fc.constantFrom(...ODD), fc.string({ unit: "binary" }));
const junk = fc.oneof(odd, fc.jsonValue({ maxDepth: 2 }), fc.dictionary(odd, odd, { maxKeys: 2 }));
/** While this is set, generators leave out their rare values. Few requests would be whole otherwise. */
let wellFormed = false;
const mostly = (usual, rare) =>
  wellFormed ? usual : fc.oneof({ arbitrary: usual, weight: 5 }, rare);
const textFor = (name) => {
  if (known[name]) return mostly(fc.constantFrom(...known[name]), odd);
  return wellFormed ? fc.constant("text") : odd;
};

/** An object with the required fields, and each of the others one time in three. */
const fields = (entries, required = []) =>
  fc
    .tuple(...entries.map(([key, value]) => fc.tuple(fc.constant(key), value, fc.nat(2))))
    .map((drawn) =>
      Object.fromEntries(drawn.filter(([key, , lot]) => required.includes(key) || lot === 0)),
    );

/** What a `$ref` in the document points at. */
const resolved = (node) =>
  node.$ref
    ? node.$ref
        .split("/")
        .slice(1)
        .reduce((parent, key) => parent[key], document)
    : node;

/** Mostly a value that fits the schema, and at any depth sometimes one that does not. */
function valueFor(schema, name) {
  return mostly(fitting(schema, name), junk);
}

function fitting(given = {}, name = "") {
  const schema = resolved(given);
  if (wellFormed && known[name] && schema.type !== "array") return textFor(name);
  const { type, properties, items, required, enum: choices, anyOf = schema.oneOf } = schema;
  if (choices || "const" in schema) return fc.constantFrom(...(choices ?? [schema.const]));
  if (anyOf) return fc.oneof(...anyOf.map((option) => fitting(option, name)));
  if (properties && Object.keys(properties).length > 0) {
    const members = Object.entries(properties).map(([key, member]) => [key, valueFor(member, key)]);
    return fields(members, required);
  }
  if (type === "array")
    return fc.array(valueFor(items, name), { maxLength: Math.min(schema.maxItems ?? 3, 3) });
  if (type === "integer") return mostly(fc.integer({ min: -1, max: 20 }), fc.maxSafeInteger());
  if (type === "boolean") return fc.boolean();
  if (type === "string") return textFor(name);
  return wellFormed && type === "object" ? fc.constant({}) : junk;
}

const encode = (value) => encodeURIComponent(String(value).toWellFormed());
const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value));
const asHeaders = (values) =>
  Object.fromEntries(
    Object.entries(values).map(([name, value]) => [name, asText(value).replace(/[^ -~]/g, "~")]),
  );
const strings = (...names) => ({
  properties: Object.fromEntries(names.map((name) => [name, { type: "string" }])),
});

const staged = (text) =>
  typeof text === "string" ? text.replace(SCENE, (_, name) => scene[name]) : text;

/** Sends well-formed `requests()`, then spoilt ones. Gives the answers, and whether each `worked`. */
async function survives(requests, numRuns, { isDear = false } = {}) {
  const answers = [];
  const send = async ({ path, body, ...init }) => {
    const response = await worker.fetch(staged(path), { ...init, body: staged(body) });
    const { status } = response;
    // These events do not end by themselves.
    const isEndless = status === 200 && /sessions\/[^/]+\/events|\/changes/.test(path);
    const text = isEndless ? `${await response.body.cancel()}` : await response.text();
    expect(status, text).toBeLessThan(500);
    expect(text).not.toContain("-32603");
    // JSON-RPC and the consent page refuse with a 200 or a redirect.
    const refusal = /"error":\{"code":-|"isError":true|[?&]error=/;
    const worked = status < 400 && !refusal.test(text + response.headers.get("location"));
    answers.push({ status, text, worked });
    if (worked && init.method !== "GET" && path.match(SCENE)) await setScene();
  };
  for (wellFormed of [true, false]) {
    await fc.assert(fc.asyncProperty(requests(), send), {
      seed: SEED,
      numRuns: wellFormed && !isDear ? Math.max(numRuns / 2, 20) : numRuns,
      endOnFailure: true,
      includeErrorInReport: true,
    });
  }
  return answers;
}

function expectWork(answers, name) {
  const said = answers.map(({ status, text }) => `${status} ${text.slice(0, 200)}`).slice(0, 10);
  const message = `No request got to the work of ${name}:\n${[...new Set(said)].join("\n")}\n`;
  expect(
    answers.some(({ worked }) => worked),
    message,
  ).toBe(true);
}

const RPC = { ...strings("jsonrpc", "id", "method"), required: ["jsonrpc", "id", "method"] };
const NOTIFICATION = { ...RPC, required: ["jsonrpc", "method"] };
RPC.properties.params = { properties: { cents: { type: "integer" } } };

test.each(routesOf(definitions).filter((route) => !route.includes(" /")))("%s", async (route) => {
  const [method, template] = route.split(" ");
  const path = `/${template.replace(/:(\w+)/g, "{$1}")}`;
  const operation = (document.paths[path] ?? document.paths["/tools/orders.pay"])[
    method.toLowerCase()
  ];
  const parameters = (operation.parameters ?? []).map(resolved);
  const located = (where) =>
    fields(
      parameters
        .filter((entry) => entry.in === where)
        .map(({ name, schema }) => [name, valueFor(schema, name)]),
      parameters.filter(({ required }) => required).map(({ name }) => name),
    );
  const schema =
    template === "execute"
      ? { anyOf: [RPC, { type: "array", items: NOTIFICATION }] }
      : operation.requestBody?.content["application/json"].schema;
  const names = Array.from(template.matchAll(/:(\w+)/g), ([, name]) => name);
  const requests = () =>
    fc
      .record({
        ids: fields(
          names.map((name) => [
            name,
            mostly(
              textFor(template.startsWith("connections") ? "connection" : name).map(encode),
              fc.constant("%E0%A4%"),
            ),
          ]),
          names,
        ),
        query: located("query"),
        headers: located("header"),
        body: schema
          ? mostly(
              valueFor(schema).map((value) => JSON.stringify(value)),
              fc.uint8Array(),
            )
          : fc.constant(undefined),
      })
      .map(({ ids, query, headers, body }) => ({
        path: `${BASE}/${template.replace(/:(\w+)/g, (_, name) => ids[name])}?${new URLSearchParams(Object.entries(query).map(([name, value]) => [name, asText(value)]))}`,
        method,
        headers: { ...asHeaders(headers), ...bearer(worker.key) },
        body,
      }));
  // Each erasure visits some 30 objects.
  const isDear = template.startsWith("owners/");
  const numRuns = isDear ? 6 : parameters.length > 0 || schema ? 40 : 2;
  const answers = await survives(requests, numRuns, { isDear });
  expect(answers.map(({ status }) => status)).not.toContain(401);
  expectWork(answers, route);
});

test("MCP", async () => {
  known["toolpost/sessionId"] = known.sessionId;
  const _meta = strings(
    "toolpost/sessionId",
    "toolpost/idempotencyKey",
    "traceparent",
    "progressToken",
  );
  const params = strings("name", "uri", "cursor", "requestState", "level", "protocolVersion");
  Object.assign(params.properties, {
    _meta,
    arguments: strings("callId", "cents", "tone"),
    ref: {
      properties: {
        type: { enum: ["ref/prompt", "ref/resource"] },
        ...strings("name", "uri").properties,
      },
      required: ["type", "name", "uri"],
    },
    argument: { ...strings("name", "value"), required: ["name", "value"] },
    capabilities: { type: "object" },
    clientInfo: { ...strings("name", "version"), required: ["name", "version"] },
  });
  const required = {
    "tools/call": ["name"],
    "tools/list": [],
    "prompts/get": ["name"],
    "resources/read": ["uri"],
    "completion/complete": ["ref", "argument"],
    initialize: ["protocolVersion", "capabilities", "clientInfo"],
  };
  for (const method of Object.keys(required)) {
    const message = {
      properties: {
        jsonrpc: { const: "2.0" },
        id: { type: "integer" },
        method: { const: method },
        params: { ...params, required: required[method] },
      },
      required: ["jsonrpc", "id", "method", "params"],
    };
    const requests = () =>
      fc.record({
        path: mostly(
          fc.constant("/mcp"),
          textFor("service").map((name) => `/mcp/${encode(name)}`),
        ),
        method: fc.constant("POST"),
        headers: fc
          .constantFrom("*/*", "text/event-stream")
          .map((accept) => ({ accept, ...bearer(worker.key) })),
        body: valueFor(message).map((value) => JSON.stringify(value)),
      });
    const answers = await survives(requests, method === "tools/call" ? 120 : 60);
    expect(answers.map(({ status }) => status)).toEqual(expect.arrayContaining([200, 400]));
    expectWork(answers, method);
  }
});

test("the routes that need no key", async () => {
  const oauth = oauthSteps(worker);
  const { client_id, refresh_token, access_token } = await oauth.signIn(worker.key);
  const id = `:${"a".repeat(16)}:${"a".repeat(32)}`;
  const usual = {
    client_id: [client_id],
    redirect_uri: [CALLBACK],
    response_type: ["code"],
    grant_type: ["authorization_code", "refresh_token"],
    code: [`admin${id}`, "x".repeat(900) + id],
    refresh_token: [refresh_token, "é".repeat(300) + id],
    token: [access_token],
    code_challenge: ["a".repeat(43)],
    code_challenge_method: ["S256"],
    resource: [`${worker.url}/mcp`],
    // Another key than the tokens', or each consent would revoke them.
    key: [keyOf("ann")],
    decision: ["approve", "deny"],
    scope: [""],
  };
  Object.assign(known, usual, { redirect_uris: [CALLBACK], name: [entries.css, "carrier"] });
  const names = [...Object.keys(usual), "state"];
  const form = () =>
    fields(
      names.map((name) => [name, textFor(name)]),
      names,
    ).map((values) => new URLSearchParams(values));
  const registration = () =>
    valueFor({
      properties: {
        ...strings("client_name", "client_uri", "scope").properties,
        redirect_uris: { enum: [[CALLBACK], ["a:"], [1]] },
        grant_types: {},
      },
      required: ["redirect_uris"],
    });
  const authorization = () =>
    mostly(
      fc.constant({}),
      odd.map((text) => ({ authorization: `Basic ${btoa(encode(text))}:` })),
    );

  const statuses = [];
  for (const route of routesOf(definitions).filter((route) => /^(GET|POST) \//.test(route))) {
    const [method, template] = route.split(" ");
    const body = () =>
      template.endsWith("register") ? registration().map((value) => JSON.stringify(value)) : form();
    const requests = () =>
      fc
        .tuple(textFor(/:(\w+)/.exec(template)?.[1]), form(), body(), authorization())
        .map(([name, query, body, headers]) => ({
          path: `${template.replace(/:\w+/, () => encode(name))}?${query}`,
          method,
          headers,
          body: method === "POST" ? body : undefined,
        }));
    const answers = await survives(requests, template.startsWith("/oauth") ? 100 : 15);
    // These need an issuer, which connections/pages.test.ts has.
    if (!/^\/oauth\/(sign-in|session|callback|client)/.test(template)) expectWork(answers, route);
    statuses.push(...answers.map(({ status }) => status));
  }
  expect(statuses).toEqual(expect.arrayContaining([200, 201, 302, 400]));
});

describe.each(ODD.map((id) => [JSON.stringify(id).slice(0, 20), id]))("the ID %s", (_label, id) => {
  const fits = id.length <= 256 && id.isWellFormed() && !/[\0\n]|^\.\.$/.test(id);
  const [ann, bob] = [{ key: keyOf("ann") }, { key: keyOf("bob") }];

  test(fits ? "names a session and a run of the caller's alone" : "is refused", async () => {
    const _meta = { "toolpost/sessionId": id, "toolpost/idempotencyKey": id };
    const call = await mcp(worker, ann.key, "tools/call", { name: "orders_whoami", _meta });
    const request = { agent: "clerk", input: "Hello", runId: id };
    const path = `sessions/${encode(fits ? id : "plain")}`;
    const run = await worker.api(`${path}/runs`, request, ann);
    expect([Boolean(call.result.isError), run.status]).toEqual(fits ? [false, 200] : [true, 400]);
    if (!fits) return;

    const read = (suffix, caller) => worker.api(path + suffix, undefined, caller);
    expect((await read(`/runs/${encode(id)}`, ann)).body).toMatchObject({
      sessionId: id,
      runId: id,
    });
    expect((await read("/calls", ann)).body.calls).toHaveLength(1);
    expect((await read("", bob)).status).toBe(404);
    expect((await read(`?owner=${encode(id)}`, bob)).status).toBe(403);
  });
});
