// Seeded random requests, made from the Worker's own OpenAPI document. None may give a 5xx.
import * as fc from "fast-check";
import { scriptedModel, testWorker } from "toolpost/testing";
import { beforeAll, describe, expect, test } from "vitest";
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

const { definitions } = shop();
let worker;
let document;
/** Values that name something real, by field, so that requests get past the first check. */
let known;

beforeAll(async () => {
  const model = scriptedModel(({ messages }) =>
    messages.at(-1).content === "Wait" ? [["orders.pay"], ["orders.lose"]] : "Hi.",
  );
  const API_KEYS = apiKeys({ ann: ["call:*", "run:*"], bob: ["call:*", "run:*"] });
  worker = await testWorker({ ...definitions, model, env: { API_KEYS } });
  document = (await worker.api("openapi.json")).body;
  const run = { agent: "clerk", input: "Wait", runId: "r" };
  const tools = ["orders.whoami", "orders.pay", "orders_lose", "orders_greet", "calls_get"];
  known = {
    callId: (await worker.api("sessions/s/runs", run)).body.waitingOn,
    sessionId: ["s", "t"],
    runId: ["r"],
    agent: ["clerk"],
    model: ["clerk"],
    owner: ["admin"],
    name: tools,
    method: tools,
    jsonrpc: ["2.0"],
    service: ["orders"],
    uri: ["orders://terms", "orders://receipts/%", "orders://receipts/{id}"],
    cursor: ['[1e999,""]', "[1]", '[-1,"a"]', "{}"].map((json) => btoa(json)),
  };
});

const odd = fc.oneof(fc.constantFrom(...ODD), fc.string({ unit: "binary" }));
const junk = fc.oneof(odd, fc.jsonValue({ maxDepth: 2 }), fc.dictionary(odd, odd, { maxKeys: 2 }));
const mostly = (usual, rare) => fc.oneof({ arbitrary: usual, weight: 5 }, rare);
const textFor = (name) => (known[name] ? mostly(fc.constantFrom(...known[name]), odd) : odd);
const fields = (entries, requiredKeys = []) =>
  fc.record(Object.fromEntries(entries), { requiredKeys });

/** Mostly a value that fits the schema, and at any depth sometimes one that does not. */
function valueFor(schema, name) {
  return mostly(fitting(schema, name), junk);
}

function fitting(schema = {}, name = "") {
  const { type, properties, items, required, enum: choices, anyOf = schema.oneOf } = schema;
  if (choices || "const" in schema) return fc.constantFrom(...(choices ?? [schema.const]));
  if (anyOf) return fc.oneof(...anyOf.map((option) => fitting(option, name)));
  if (properties && Object.keys(properties).length > 0) {
    const members = Object.entries(properties).map(([key, member]) => [key, valueFor(member, key)]);
    return fields(members, required);
  }
  if (type === "array")
    return fc.array(valueFor(items), { maxLength: Math.min(schema.maxItems ?? 3, 3) });
  if (type === "integer") return mostly(fc.integer({ min: -1, max: 20 }), fc.maxSafeInteger());
  if (type === "boolean") return fc.boolean();
  return type === "string" ? textFor(name) : junk;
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

async function survives(requests, numRuns) {
  const statuses = new Set();
  const property = fc.asyncProperty(requests, async ({ path, ...init }) => {
    const response = await worker.fetch(path, init);
    const text = await response.text();
    statuses.add(response.status);
    expect(response.status, text).toBeLessThan(500);
    expect(text).not.toContain("-32603");
  });
  await fc.assert(property, {
    seed: SEED,
    numRuns,
    endOnFailure: true,
    includeErrorInReport: true,
  });
  return [...statuses];
}

const RPC = { ...strings("jsonrpc", "id", "method"), required: ["jsonrpc", "method"] };
RPC.properties.params = { properties: { cents: { type: "integer" } } };

test.each(routesOf(definitions).filter((route) => !route.includes(" /")))("%s", async (route) => {
  const [method, template] = route.split(" ");
  const path = `/${template.replace(/:(\w+)/g, "{$1}")}`;
  const operation = (document.paths[path] ?? document.paths["/tools/orders.pay"])[
    method.toLowerCase()
  ];
  const parameters = (operation.parameters ?? []).map((entry) =>
    entry.$ref ? document.components.parameters[entry.$ref.split("/").at(-1)] : entry,
  );
  const located = (where) =>
    fields(
      parameters
        .filter((entry) => entry.in === where)
        .map(({ name, schema }) => [name, valueFor(schema, name)]),
    );
  const schema =
    template === "execute"
      ? { anyOf: [RPC, { type: "array", items: RPC }] }
      : operation.requestBody?.content["application/json"].schema;
  const names = Array.from(template.matchAll(/:(\w+)/g), ([, name]) => name);
  const requests = fc
    .record({
      ids: fields(
        names.map((name) => [name, mostly(textFor(name).map(encode), fc.constant("%E0%A4%"))]),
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
  expect(await survives(requests, parameters.length > 0 || schema ? 40 : 2)).not.toContain(401);
});

test("MCP", async () => {
  known["toolpost/sessionId"] = ["s"];
  const _meta = strings(
    "toolpost/sessionId",
    "toolpost/idempotencyKey",
    "traceparent",
    "progressToken",
  );
  const params = strings("name", "uri", "cursor", "requestState", "level");
  Object.assign(params.properties, {
    _meta,
    arguments: strings("callId", "cents", "tone"),
    ref: {
      properties: {
        type: { enum: ["ref/prompt", "ref/resource"] },
        ...strings("name", "uri").properties,
      },
    },
    argument: strings("name", "value"),
  });
  const methods = [
    "tools/call",
    "tools/call",
    "tools/list",
    "prompts/get",
    "resources/read",
    "completion/complete",
    "initialize",
  ];
  const message = {
    properties: {
      jsonrpc: { const: "2.0" },
      id: { type: "integer" },
      method: { enum: methods },
      params: { ...params, required: ["name"] },
    },
    required: ["jsonrpc", "id", "method", "params"],
  };
  const requests = fc.record({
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
  expect(await survives(requests, 400)).toEqual(expect.arrayContaining([200, 400]));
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
    key: [worker.key],
    decision: ["approve", "deny"],
  };
  Object.assign(known, usual, { redirect_uris: [CALLBACK], name: ["app.css"] });
  const names = [...Object.keys(usual), "state", "scope"];
  const form = fields(
    names.map((name) => [name, textFor(name)]),
    names,
  ).map((values) => new URLSearchParams(values));
  const registration = valueFor({
    properties: {
      ...strings("client_name", "client_uri", "scope").properties,
      redirect_uris: { enum: [[CALLBACK], ["a:"], [1]] },
      grant_types: {},
    },
    required: ["redirect_uris"],
  });
  const authorization = mostly(
    fc.constant({}),
    odd.map((text) => ({ authorization: `Basic ${btoa(encode(text))}:` })),
  );

  const statuses = [];
  for (const route of routesOf(definitions).filter((route) => /^(GET|POST) \//.test(route))) {
    const [method, template] = route.split(" ");
    const body = template.endsWith("register")
      ? registration.map((value) => JSON.stringify(value))
      : form;
    const requests = fc
      .tuple(odd, form, body, authorization)
      .map(([name, query, body, headers]) => ({
        path: `${template.replace(/:\w+/, () => encode(name))}?${query}`,
        method,
        headers,
        body: method === "POST" ? body : undefined,
      }));
    statuses.push(...(await survives(requests, template.startsWith("/oauth") ? 100 : 15)));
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
