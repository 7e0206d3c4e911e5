// Signing in, and the connect page, as a browser meets them.
import { env } from "cloudflare:workers";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { dropCredentials } from "../../../src/upstream/connections/access.ts";
import { BASE, keyOf, mcp, oauthSteps } from "../auth/fixtures.ts";
import { statusOf } from "../support.ts";
import { allStorage, browserAt, CLIENT_SECRET, ENV, ISSUER, OAUTH, startNotes } from "./world.ts";

const jwt = {
  issuer: ISSUER,
  audience: "https://worker.test",
  grants: ({ role = "user" }) => (role === "user" ? ["call:notes.*", "run:a"] : []),
  signIn: { clientId: "worker", clientSecret: CLIENT_SECRET },
};

async function start({ more, options = OAUTH, ...rest } = {}) {
  const started = await startNotes(options, { auth: { jwt: { ...jwt, ...more } }, ...rest });
  const { world, worker } = started;
  const origin = { origin: worker.url };
  function browser() {
    const open = browserAt(worker);
    return Object.assign(open, {
      session: async (method = "POST", headers = origin) => {
        const { status, text } = await open("/oauth/session", undefined, { method, headers });
        return { status, ...JSON.parse(text || "{}") };
      },
      leave: async (next = "/") =>
        (await open(`/oauth/sign-in?${new URLSearchParams({ next })}`)).location,
      signIn: async (sub, next) => open(world.allow(await open.leave(next), sub)),
    });
  }
  /** An MCP client's tokens, which `sub` allows. */
  async function app(sub, params) {
    const steps = oauthSteps(worker);
    const open = browser();
    steps.consent = async (url) => {
      const back = await open(
        world.allow((await open(url, { decision: "sign-in" })).location, sub),
      );
      return new Response(null, { headers: { location: back.location } });
    };
    return { steps, ...(await steps.signIn(undefined, params)) };
  }
  const me = (key) => worker.api("me", undefined, { key });
  return { ...started, browser, app, me };
}

const changed = (url, fields) => {
  const next = new URL(url);
  for (const [name, value] of Object.entries(fields)) next.searchParams.set(name, value);
  return next.href;
};

function skip(ms) {
  const now = Date.now;
  const spy = vi.spyOn(Date, "now").mockImplementation(() => now() + ms);
  onTestFinished(() => spy.mockRestore());
}

/** What is wrong with the issuer's answer, then the page's status and words. */
const SPOILED = [
  ["a denied consent", (url) => changed(url, { error: "access_denied" }), 403, "was denied"],
  ["a wrong state", (url) => changed(url, { state: "browser.x" }), 400, "in another browser"],
  ["a wrong code", (url) => changed(url, { code: "x" }), 403, /refused the (code|request)/],
  ["a wrong issuer", (url) => changed(url, { iss: "https://other.test" }), 403, /not (from )?the/],
  [
    "an issuer that is down",
    (url, world) => Object.assign(world, { isDown: true }) && url,
    502,
    "not answering",
  ],
];

describe("a browser that signs in", () => {
  test("is the same caller as with a JWT, whose key set is discovered", async () => {
    const more = { tenant: ({ org }) => org, attributes: ({ plan }) => ({ plan }) };
    const { world, browser, me } = await start({ more });
    world.people.ann = { org: "acme", plan: "pro" };
    const open = browser();
    const back = await open.signIn("ann", "/#/inbox");
    expect(back.location).toBe("https://worker.test/#/inbox");
    expect(back.headers.getSetCookie().at(-1)).toMatch(/^__Host-.*HttpOnly; Secure; SameSite=Lax/);
    const token = await world.sign({ sub: "ann", aud: jwt.audience, ...world.people.ann });
    const { body } = await me((await open.session()).key);
    expect(body).toMatchObject({ id: "jwt:acme/ann", tenant: "acme", attributes: { plan: "pro" } });
    expect(body).toEqual((await me(token)).body);
    expect((await me(keyOf("bob"))).body.id).toBe("bob");
    expect(await browser().signIn("bob")).toMatchObject({
      status: 401,
      text: expect.stringContaining("names no tenant"),
    });
  });

  test("has a cookie that authorises nothing in the API, and that no other site can use", async () => {
    const { browser } = await start({ origins: ["https://app.test"] });
    const open = browser();
    await open.signIn("ann");
    expect([(await open(`${BASE}/me`)).status, (await open("/mcp", {})).status]).toEqual([
      401, 401,
    ]);
    for (const headers of [{}, { origin: "https://app.test" }]) {
      expect((await open.session("POST", headers)).status).toBe(403);
      expect((await open.session("DELETE", headers)).status).toBe(403);
    }
    const forged = await open(
      "/oauth/connect/notes",
      {},
      { headers: { origin: "https://app.test" } },
    );
    expect(forged.status).toBe(403);
  });

  test("is signed out by signing out, by another's sign-in, and with its credentials", async () => {
    const { browser, me } = await start();
    const open = browser();
    const endings = [
      () => open.session("DELETE"),
      () => open.signIn("bob"),
      () => dropCredentials(env, "jwt:ann"),
    ];
    for (const end of endings) {
      await open.signIn("ann");
      const { key } = await open.session();
      expect((await me(key)).status).toBe(200);
      await end();
      expect((await me(key)).status).toBe(401);
    }
    expect(await open.session()).toEqual({ status: 200 });
  });

  test("is put to the issuer again after an hour", async () => {
    const { world, browser, me } = await start();
    const keys = [];
    for (const sub of ["ann", "bob"]) {
      const open = browser();
      await open.signIn(sub);
      keys.push((await open.session()).key);
    }
    world.people = { ann: { role: "guest" } };
    world.claims = { exp: "3h" };
    expect((await me(keys[1])).status).toBe(200);
    skip(3_600_000);
    expect((await me(keys[0])).body.grants).toEqual([]);
    expect((await me(keys[1])).status).toBe(401);
  });

  test.for(["invalid_client", "unauthorized_client", "server_error"])(
    "stays signed in if the issuer answers %s, which is not about the person",
    async (error) => {
      const { world, browser, me } = await start();
      const open = browser();
      await open.signIn("ann");
      const { key } = await open.session();
      const { routes } = world;
      const refuse = () => Response.json({ error }, { status: 400 });
      world.routes = { ...routes, "issuer.test/token": refuse };
      world.claims = { exp: "3h" };
      skip(3_600_000);
      expect((await me(key)).body.error.message).toContain(error);
      world.routes = routes;
      expect((await me(key)).status).toBe(200);
    },
  );

  test("is told if the issuer spells its own name otherwise, as its tokens then do", async () => {
    const { browser } = await start({ more: { issuer: `${ISSUER}/` } });
    expect(await browser()("/oauth/sign-in")).toMatchObject({
      status: 500,
      text: expect.stringContaining(`calls itself ${ISSUER},`),
    });
  });

  test("can try another account after its own was refused", async () => {
    const { browser } = await start({ more: { tenant: ({ org }) => org } });
    const open = browser();
    const { text } = await open.signIn("ann");
    expect(text).toContain("names no tenant");
    const { location } = await open(
      /href="([^"]+)">Try again/.exec(text)[1].replaceAll("&amp;", "&"),
    );
    expect(new URL(location).searchParams.get("prompt")).toBe("login");
  });

  test("goes back only to a page of the Worker", async () => {
    const { browser } = await start();
    for (const next of ["https://other.test/", "//other.test", "/\\other.test"]) {
      expect((await browser().signIn("ann", next)).location).toBe("https://worker.test/");
    }
  });

  test.for(SPOILED)("is told of %s", async ([, spoil, status, words]) => {
    const { world, browser } = await start();
    const open = browser();
    const page = await open(spoil(world.allow(await open.leave(), "ann"), world));
    expect([page.status, page.text]).toEqual([status, expect.stringMatching(words)]);
    expect(page.text).toContain("Try again");
    expect((await open.session()).key).toBeUndefined();
  });

  test("cannot use an answer twice, or one that another browser asked for", async () => {
    const { world, browser } = await start();
    const open = browser();
    const answer = world.allow(await open.leave(), "ann");
    const statuses = [await browser()(answer), await open(answer), await open(answer)];
    expect(statuses.map(({ status }) => status)).toEqual([400, 302, 400]);
  });

  test("refuses an ID token that was made for another sign-in", async () => {
    const { world, browser } = await start();
    world.claims = { nonce: "another" };
    expect(await browser().signIn("ann")).toMatchObject({
      status: 502,
      text: expect.stringContaining("nonce"),
    });
  });
});

describe("an app that a person allows", () => {
  const whoami = { run: (_input, { caller }) => caller, connection: false };
  const callerAt = async (worker, token, path) => {
    const { status, result } = await mcp(
      worker,
      token,
      "tools/call",
      { name: "notes_whoami" },
      { path },
    );
    return result ? JSON.parse(result.content[0].text) : status;
  };

  test("has the person's tenant and call grants, in a Worker with no key at all", async () => {
    const { world, worker, app, me } = await start({
      more: { tenant: () => "acme" },
      tools: { whoami },
      env: { CLIENT_SECRET, ADMIN_KEY: "" },
    });
    const { access_token, steps } = await app("ann");
    expect(await callerAt(worker, access_token)).toEqual({
      id: "jwt:acme/ann",
      tenant: "acme",
      grants: ["call:notes.*"],
      source: "oauth",
    });
    expect((await me(access_token)).status).toBe(401);
    expect(await (await worker.fetch((await steps.start()).url)).text()).not.toContain("API key");
    expect(world.asked).toHaveLength(1);
    expect(await allStorage()).not.toContain("secret-");
  });

  test("renews its token only while the issuer vouches, which is asked once at a time", async () => {
    const { world, worker, app } = await start({ tools: { whoami } });
    let { steps, ...tokens } = await app("ann");
    const renew = async () => {
      const answer = await (await steps.refresh(tokens)).json();
      tokens = { ...tokens, ...answer };
      return answer.error;
    };
    expect(await Promise.all([steps.refresh(tokens), renew()])).toMatchObject([
      { status: 200 },
      undefined,
    ]);
    ({ steps, ...tokens } = await app("ann"));

    world.isDown = true;
    expect(await renew()).toBe("temporarily_unavailable");
    world.isDown = false;
    world.people.ann = { role: "guest" };
    expect(await renew()).toBeUndefined();
    expect((await mcp(worker, tokens.access_token, "tools/list")).result.tools).toEqual([]);
    delete world.people.ann;
    expect(await renew()).toBe("invalid_grant");
    expect(await callerAt(worker, tokens.access_token)).toBe(401);
  });

  test("cannot renew if the issuer gave no refresh token", async () => {
    const { world, app } = await start();
    world.metadata = { scopes_supported: ["openid"] };
    const { steps, ...tokens } = await app("ann");
    expect((await (await steps.refresh(tokens)).json()).error).toBe("invalid_grant");
  });

  test.for([
    ...SPOILED,
    [
      "a person with no tools",
      (url, world) => Object.assign(world.people.ann, { role: "guest" }) && url,
      403,
      "no tool here",
    ],
  ])("gets nothing after %s", async ([, spoil, status, words]) => {
    const { world, worker, browser } = await start();
    const open = browser();
    const { url } = await oauthSteps(worker).start();
    const page = await open(
      spoil(world.allow((await open(url, { decision: "sign-in" })).location, "ann"), world),
    );
    expect([page.status, page.text]).toEqual([status, expect.stringMatching(words)]);
  });

  test("goes on with its call once the person has connected", async () => {
    const { world, worker, browser, app } = await start();
    const { access_token } = await app("ann");
    const { result } = await mcp(worker, access_token, "tools/call", {
      name: "notes_add",
      arguments: { text: "x" },
    });
    expect(result.isError).toBe(true);
    const link = "/oauth/connect/notes";
    const open = browser();
    await open.signIn("ann");
    await open(world.allow((await open(link, {})).location, "bob"));
    await expect.poll(() => world.served).toEqual(["bob: x"]);
  });
});

describe("the connect page", () => {
  async function waiting(options) {
    const started = await start(options);
    const key = await started.world.sign({ sub: "ann", aud: jwt.audience });
    const { body } = await started.worker.api("tools/notes.add", { text: "x" }, { key });
    return { ...started, link: body.request.url, call: `calls/${body.callId}` };
  }

  test("signs the owner in, shows what waits, and sends it on", async () => {
    const { world, worker, browser, link, call } = await waiting();
    const open = browser();
    expect((await open(link)).text).toContain("Sign in with issuer.test");
    expect((await open.signIn("ann", link)).location).toBe(link);
    expect((await open(link)).text).toMatch(/jwt:ann.*notes\.add/s);
    const { location } = await open(link, {});
    expect(new URL(location).searchParams.get("scope")).toBe("notes");
    const answer = world.allow(location, "ann");
    expect((await open(answer)).text).toContain("notes is connected");
    await statusOf(worker, call).toBe("ok");
    expect([(await open(answer)).status, world.served]).toEqual([400, ["ann: x"]]);
    expect(await allStorage()).not.toContain("secret-");
  });

  test("does not list a call that was cancelled", async () => {
    const { worker, browser, link, call } = await waiting();
    await worker.api(`${call}/cancel`, {});
    const open = browser();
    await open.signIn("ann", link);
    const { text } = await open(link);
    expect([text.includes("jwt:ann"), text.includes("notes.add")]).toEqual([true, false]);
  });

  test("connects nothing for someone who was sent the link, or the issuer's page", async () => {
    const { world, worker, browser, link, call, bob } = await waiting();
    const [anns, bobs] = [browser(), browser()];
    expect((await bobs(link, {})).status).toBe(401);
    await Promise.all([anns.signIn("ann"), bobs.signIn("bob")]);
    for (const page of [
      await bobs(link),
      await bobs(link, {}),
      await browser()(link, { key: keyOf("bob") }),
    ]) {
      expect([page.status, page.text]).toEqual([403, expect.stringContaining("for someone else")]);
      expect(page.text).not.toContain("notes.add");
    }
    expect((await bobs(world.allow((await anns(link, {})).location, "bob"))).status).toBe(400);
    await statusOf(worker, call).toBe("input_required");
    expect((await bob.standing()).connected).toBe(false);
  });

  test.for(SPOILED)("tells of %s, and loses no call", async ([, spoil, status, words]) => {
    const { world, worker, browser, link, call } = await waiting();
    const open = browser();
    await open.signIn("ann");
    const answer = async () => world.allow((await open(link, {})).location, "ann");
    const page = await open(spoil(await answer(), world));
    expect([page.status, page.text]).toEqual([status, expect.stringMatching(words)]);
    await statusOf(worker, call).toBe("input_required");
    world.isDown = false;
    await open(await answer());
    await statusOf(worker, call).toBe("ok");
  });

  test("takes a key and a pasted token, in a Worker without sign-in", async () => {
    const description = "From <b>Settings</b>.";
    const { world, worker, ann } = await startNotes({ type: "token", description });
    const { request, callId } = await ann.call("add", "x");
    const open = browserAt(worker);
    expect((await open(request.url)).text).toContain("From &lt;b&gt;Settings");
    const token = ` ${world.tokensFor("ann").token}\r\n`;
    const send = async (key, token) => (await open(request.url, { key, token })).status;
    expect([
      await send("wrong", token),
      await send("é", token),
      await send(keyOf("ann"), " "),
    ]).toEqual([401, 401, 400]);
    expect(await send(keyOf("ann"), token)).toBe(200);
    await statusOf(worker, `calls/${callId}`).toBe("ok");
    expect((await open("/oauth/connect/missing")).status).toBe(404);
  });

  test("knows a browser by the user's own function", async () => {
    const auth = ({ headers }) =>
      headers.get("x-user") && { id: headers.get("x-user"), grants: ["call:notes.*"] };
    const { world, worker } = await startNotes(OAUTH, { auth, env: ENV });
    const open = browserAt(worker);
    const headers = { "x-user": "ann" };
    await open(world.allow((await open("/oauth/connect/notes", {}, { headers })).location, "ann"));
    expect((await worker.api("tools/notes.read", {}, { headers, key: "" })).body.output).toBe(
      "ann",
    );
  });
});
