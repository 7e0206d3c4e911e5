import { createWorker, service } from "toolpost";
import { testWorker } from "toolpost/testing";
import { expect, test, vi } from "vitest";
import { remoteSchema } from "../../../src/schema/json-schema.ts";
import { apiKeys, keyOf } from "../auth/fixtures.ts";
import { agentOf } from "../support.ts";
import { issues, read, reports, shop } from "./fixtures.ts";

const misc = service("misc", {
  tools: {
    listOpenPRs: read("Lists them."),
    coffee: read("Réserver un café."),
    weather: read("查询天气预报"),
    deleteUser: read("Delete a user."),
    createUser: read("Create a user."),
  },
});
const services = [reports(200), shop(), misc];
const namesOf = ({ tools }) => Object.keys(tools);

test.each([
  ["another form of a word", "refunding my orders", "shop.refund"],
  ["a parameter's name", "barcode", "shop.track"],
  ["a tag", "CURRENCY", "shop.rates"],
  ["a part of a name", "open", "misc.listOpenPRs"],
  ["the start of a word", "parc", "shop.track"],
  ["another word for the action", "add user", "misc.createUser"],
  ["a word without its accents", "cafe", "misc.coffee"],
  ["a script without spaces", "今天的天气", "misc.weather"],
  ["a number", "region 137", "reports.region137"],
  ["its name", " reports_region1 ", "reports.region1"],
])("a tool is found by %s", async (_, q, name) => {
  const { client } = await testWorker({ services });
  expect(namesOf(await client.tools({ q }))[0]).toBe(name);
});

test("the tool for a thing comes before those for its parts", async () => {
  const { client } = await testWorker({ services: [reports(20), issues] });
  expect(namesOf(await client.tools({ q: "create an issue" }))[0]).toBe("issues.create");
});

test("the matches are the usual list, cut to the limit, in any format", async () => {
  const { client, api } = await testWorker({ services });
  const all = await client.tools();
  expect(await client.tools({ q: "barcode" })).toEqual({
    ...all,
    tools: { "shop.track": all.tools["shop.track"] },
  });
  expect(namesOf(await client.tools({ q: "sales" }))).toHaveLength(10);
  expect(namesOf(await client.tools({ q: "sales", limit: 3 }))).toHaveLength(3);
  expect(namesOf(await client.tools({ limit: 2 }))).toEqual(namesOf(all).slice(0, 2));
  expect(await client.tools({ q: " " })).toEqual(all);
  expect((await api("tools?q=barcode&format=openai")).body).toMatchObject([
    { function: { name: "shop_track" } },
  ]);
  expect((await api("tools?q=barcode&format=markdown")).body.match(/^## .*/gm)).toEqual([
    "## shop.track",
  ]);
});

test.each(["zebra", "the of", "(*[\\", "constructor __proto__", "🙂".repeat(2000)])(
  "query %# matches nothing",
  async (q) => {
    const { client } = await testWorker({ services });
    expect((await client.tools({ q })).tools).toEqual({});
  },
);

test.each([
  [`q=${"a".repeat(2001)}`, "2000 characters"],
  ["q=order&limit=0", "limit"],
])("request %# is refused", async (query, cause) => {
  const { status, body } = await (await testWorker({ services })).api(`tools?${query}`);
  expect([status, body.error.message]).toEqual([400, expect.stringContaining(cause)]);
});

test("a caller finds only what it may call, and the limit counts only that", async () => {
  const hidden = service("hidden", { tools: { sales: read("Yearly sales of an order.") } });
  const env = { API_KEYS: apiKeys({ ann: ["call:reports.region199", "run:*"] }) };
  const { api, client } = await testWorker({ services, agents: [agentOf(hidden)], env });
  for (const q of ["sales order", "shop.refund sales"]) {
    const { body } = await api(`tools?limit=1&q=${q}`, undefined, { key: keyOf("ann") });
    expect(namesOf(body)).toEqual(["reports.region199"]);
  }
  expect(namesOf(await client.tools({ q: "hidden.sales" }))).not.toContain("hidden.sales");
});

test("in a large catalog, a lock's schema is not compiled until its tool is called or shown", async () => {
  const looks = { used: vi.fn(() => "string"), spare: vi.fn(() => "string") };
  const tools = Object.entries(looks).map(([name, get]) => {
    const field = Object.defineProperty({}, "type", { enumerable: true, get });
    return [name, read(name, { input: remoteSchema({ properties: { field } }) })];
  });
  const locked = service("locked", { tools: Object.fromEntries(tools) });
  const agents = [agentOf(locked, { search: true })];
  const { api } = await testWorker({ services: [...services, locked], agents });
  expect(looks.used).not.toHaveBeenCalled();
  expect((await api("tools/locked.used", { field: 1 })).body.error.code).toBe("invalid_input");
  expect(namesOf((await api("tools?q=used")).body)).toEqual(["locked.used"]);
  expect(looks.spare).not.toHaveBeenCalled();
});

test("tags that are no list of words stop the Worker at start", () => {
  const services = [service("s", { tools: { t: read("T.", { tags: "money" }) } })];
  expect(() => createWorker({ services })).toThrow("tags must be a list");
});
