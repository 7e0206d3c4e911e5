// Signing in and connecting, in Chromium, against two real OpenID providers.
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { createClient } from "toolpost/client";
import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import { startIssuer } from "../support/issuer.ts";
import { oauthClient } from "../support/oauth-client.ts";
import { ADMIN_KEY, startWorker } from "../support/worker.ts";
import { launchChromium } from "./chromium.ts";
import { button, shows } from "./harness.ts";

const staff = (org) => ({ org, role: "staff" });
const [company, notes] = await Promise.all([
  startIssuer("company", {
    ann: staff("acme"),
    bob: staff("beta"),
    cy: staff("acme"),
    di: staff("acme"),
  }),
  startIssuer("notes", { "ann@notes": {}, "bob@notes": {}, "cy@notes": {} }),
]);

/** `account: text`, for each note that was added. The app's own page is on this server too. */
const added = [];
const api = createServer(async (request, response) => {
  if (request.method === "GET") return response.end("Back in the app.");
  const token = request.headers.authorization.slice("Bearer ".length);
  const account = (await notes.provider.AccessToken.find(token))?.accountId;
  if (!account) return response.writeHead(401).end();
  added.push(`${account}: ${await text(request)}`);
  // As some services do, it quotes what it was sent.
  response.end(JSON.stringify({ account, authorization: request.headers.authorization }));
});

let worker;
let browser;
let apiUrl;
const faults = [];

beforeAll(async () => {
  await once(api.listen(0, "127.0.0.1"), "listening");
  apiUrl = `http://127.0.0.1:${api.address().port}/`;
  const vars = {
    COMPANY_ISSUER: company.url,
    COMPANY_SECRET: "the-secret-for-company",
    NOTES_ISSUER: notes.url,
    NOTES_SECRET: "the-secret-for-notes",
    NOTES_URL: apiUrl,
    CONNECTIONS_KEY: "5".repeat(64),
  };
  const config = { kv_namespaces: [{ binding: "OAUTH_KV" }] };
  [worker, browser] = await Promise.all([
    startWorker("test/browser/accounts-worker.ts", { vars, config }),
    launchChromium(),
  ]);
  company.open(`${worker.url}/oauth/callback`);
  notes.open(`${worker.url}/oauth/callback/notes`);
});

afterEach(async () => {
  await Promise.all(browser.contexts().map((context) => context.close()));
  added.length = 0;
  company.isDown = false;
  expect(faults.splice(0)).toEqual([]);
});

afterAll(async () => {
  await Promise.all([browser?.close(), worker?.close()]);
  for (const server of [company, notes, api]) server.close();
});

async function newPage() {
  const context = await browser.newContext({ baseURL: worker.url });
  context.setDefaultTimeout(30_000);
  context.on("weberror", (error) => faults.push(error.error().message));
  context.on("console", (message) => {
    if (/Content.Security.Policy/i.test(message.text())) faults.push(message.text());
  });
  return context.newPage();
}

const signInLink = (page) => page.getByRole("link", { name: /^Sign in with localhost/ });
const heading = (page) => page.getByRole("heading", { level: 1 });

/** On an issuer's page. */
async function allow(page, name) {
  await page.getByLabel("Name").fill(name);
  await button(page, "Allow").click();
}

/** The official client, signed in as `name` through the consent page. It opens links in `page`. */
async function signInFromMcp(page, name) {
  const { kept, provider } = oauthClient(apiUrl, async (url) => {
    await page.goto(url.href);
    await page.getByRole("button", { name: /^Allow, and sign in/ }).click();
    await allow(page, name);
    await page.getByText("Back in the app.").waitFor();
    return page.url();
  });
  const options = {
    versionNegotiation: { mode: "auto" },
    capabilities: { elicitation: { url: {} } },
  };
  const open = () => [
    new Client({ name: "test", version: "1" }, options),
    new StreamableHTTPClientTransport(new URL("/mcp", worker.url), { authProvider: provider }),
  ];
  const [stranger, first] = open();
  await expect(stranger.connect(first)).rejects.toThrow(/unauthorized/i);
  await first.finishAuth(kept.callback);

  const [client, transport] = open();
  client.setRequestHandler("elicitation/create", async ({ params }) => {
    await page.goto(params.url);
    await signInLink(page).click();
    await shows(page.getByRole("main"), "notes.add");
    await button(page, "Continue to notes").click();
    await allow(page, `${name}@notes`);
    await shows(heading(page), "notes is connected");
    return { action: "accept" };
  });
  await client.connect(transport);
  const add = async (text) =>
    JSON.parse((await client.callTool({ name: "notes_add", arguments: { text } })).content[0].text);
  return { client, kept, add };
}

/** Every row of every object, and all of the OAuth store. */
async function allStorage() {
  const handle = worker.harness.getWorker();
  const { OAUTH_KV, SESSIONS } = await handle.getEnv();
  const found = [];
  for (const { name } of (await OAUTH_KV.list()).keys) found.push(name, await OAUTH_KV.get(name));
  for (const binding of ["SESSIONS", "DIRECTORY"]) {
    for (const id of await handle.listDurableObjectIds(binding)) {
      const sql = await handle.getDurableObjectStorage(binding, { id });
      const tables = await sql.exec(
        "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB '_*'",
      );
      for (const { name } of tables) found.push(await sql.exec(`SELECT * FROM ${name}`));
      if (binding === "SESSIONS")
        found.push(await SESSIONS.get(SESSIONS.idFromString(id)).values());
    }
  }
  return JSON.stringify(found);
}

test("two people sign in from an MCP client, and each connects their own account in mid-call", async () => {
  const [ann, bob] = await Promise.all(
    ["ann", "bob"].map(async (name) => signInFromMcp(await newPage(), name)),
  );
  const outputs = await Promise.all([ann.add("Milk"), bob.add("Milk")]);
  expect(outputs.map(({ account }) => account)).toEqual(["ann@notes", "bob@notes"]);
  expect(added.splice(0).sort()).toEqual(["ann@notes: Milk", "bob@notes: Milk"]);

  // The service ends every access token, and the Worker's own for Ann is lost. Each is renewed.
  for (const token of notes.tokens) await (await notes.provider.AccessToken.find(token))?.destroy();
  ann.kept.tokens.access_token = "lost";
  await ann.add("Eggs");
  await Promise.all(["Tea", "Jam"].map(bob.add));
  expect(added.sort()).toEqual(["ann@notes: Eggs", "bob@notes: Jam", "bob@notes: Tea"]);

  const page = await newPage();
  await page.goto("/#/chat");
  await signInLink(page).click();
  await allow(page, "ann");
  await shows(page.getByRole("complementary"), "jwt:acme/ann");
  const { key } = await page.evaluate(async () =>
    (await fetch("/oauth/session", { method: "POST" })).json(),
  );
  const session = createClient({ url: worker.url, key }).session();
  await session.run({ agent: "writer", input: 'Add a note "Rice".' });
  const transcript = JSON.stringify(await session.messages());
  expect(transcript).toContain("ann@notes");

  const [storage, logs] = [await allStorage(), JSON.stringify(worker.harness.getLogs())];
  for (const proof of ["Milk", "credential:notes", "ticket:app", "grant:"])
    expect(storage).toContain(proof);
  expect(logs).toContain("notes.add");
  const own = [ann, bob].flatMap(({ kept }) => [
    kept.tokens.access_token,
    kept.tokens.refresh_token,
  ]);
  const tokens = [...company.tokens, ...notes.tokens, ...own, key.slice(-64)];
  expect(tokens.length).toBeGreaterThan(20);
  const all = storage + logs + transcript + JSON.stringify(outputs);
  expect(tokens.filter((token) => all.includes(token))).toEqual([]);

  // Disconnecting ends the token at its issuer, and leaving the company ends the app's renewals.
  const latest = await Promise.all(
    notes.tokens.map((token) => notes.provider.RefreshToken.find(token)),
  );
  const anns = latest.find((token) => token?.accountId === "ann@notes" && !token.consumed).jti;
  await createClient({ url: worker.url, key }).disconnect("notes");
  expect(await notes.provider.RefreshToken.find(anns)).toBeUndefined();
  delete company.people.bob;
  const { client_id, client_secret } = bob.kept.clientInformation;
  const { refresh_token } = bob.kept.tokens;
  const body = new URLSearchParams({
    grant_type: "refresh_token",
    refresh_token,
    client_id,
    client_secret,
  });
  const renewal = await fetch(`${worker.url}/oauth/token`, { method: "POST", body });
  expect((await renewal.json()).error).toBe("invalid_grant");
  await Promise.all([ann.client.close(), bob.client.close()]);
});

test("the console signs a person in, in every tab, until they sign out, and still takes a key", async () => {
  const page = await newPage();
  await page.goto("/#/tools/notes.add");
  await signInLink(page).click();
  await allow(page, "cy");
  await page.getByRole("heading", { name: "notes.add" }).waitFor();
  expect(
    await page.evaluate(() => [
      document.cookie,
      localStorage.length,
      sessionStorage.getItem("toolpost.key"),
    ]),
  ).toEqual(["", 0, null]);
  const tab = await page.context().newPage();
  await tab.goto("/");
  await shows(tab.getByRole("complementary"), "jwt:acme/cy");

  await button(page, "Sign out").click();
  await signInLink(page).waitFor();
  await signInLink(tab).waitFor();
  await page.reload();
  await page.getByLabel("API key").fill(ADMIN_KEY);
  await page.keyboard.press("Enter");
  await shows(page.getByRole("complementary"), "admin");
});

test("a call waits through a link that went astray, a refusal and an outage", async () => {
  const [page, others] = [await newPage(), await newPage()];
  await page.goto("/");
  await signInLink(page).click();
  await allow(page, "cy");
  await page.getByRole("navigation").waitFor();
  const { key } = await page.evaluate(async () =>
    (await fetch("/oauth/session", { method: "POST" })).json(),
  );
  const { request } = await createClient({ url: worker.url, key }).tryCall("notes.add", {
    text: "Salt",
  });

  company.isDown = true;
  await others.goto(request.url);
  await signInLink(others).click();
  await shows(others.getByRole("alert"), "is not answering");
  company.isDown = false;
  await others.getByRole("link", { name: "Try again" }).click();
  await signInLink(others).click();
  await allow(others, "di");
  await shows(others.getByRole("alert"), "This link was made for someone else.");

  await page.goto(request.url);
  await button(page, "Continue to notes").click();
  await button(page, "Deny").click();
  await shows(page.getByRole("alert"), "was denied");
  await page.reload();
  await shows(page.getByRole("alert"), "was used already");
  expect(added).toEqual([]);
  await page.getByRole("link", { name: "Try again" }).click();
  await button(page, "Continue to notes").click();
  await allow(page, "cy@notes");
  await expect.poll(() => added).toEqual(["cy@notes: Salt"]);
});
