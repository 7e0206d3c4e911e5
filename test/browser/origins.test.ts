import { build } from "esbuild";
import { expect, test } from "vitest";
import { root } from "../support/aliases.ts";
import { keyOf, useSite } from "./harness.ts";

const site = useSite();

const { outputFiles } = await build({
  absWorkingDir: root,
  entryPoints: ["src/client/index.ts"],
  bundle: true,
  globalName: "toolpost",
  write: false,
});

/** A page of another origin, with a `client` for the Worker. */
async function appAt(origin, key = keyOf("admin")) {
  const page = await site.open("", { as: null });
  await page.goto(`${origin}/app`);
  await page.addScriptTag({ content: outputFiles[0].text });
  await page.evaluate(
    (options) => {
      window.client = toolpost.createClient(options);
    },
    { url: site.worker.url, key, retries: 0 },
  );
  return page;
}

test("a page of a listed origin calls tools, decides, streams, resumes and deletes", async () => {
  const page = await appAt(site.otherHost);
  const seen = await page.evaluate(async () => {
    const session = client.session();
    const { output } = await client.call("shop.charge", { amount: 5 }, { sessionId: session.id });
    const pending = await client.tryCall("shop.refund", { orderId: "A-1", cents: 1 });
    const approved = await client.approve(pending.callId);
    const unknown = await client.tryCall("shop.ship", { orderId: "A-1" });
    const events = await Array.fromAsync(session.stream({ agent: "clerk", input: "Hello" }));
    const { run } = events.at(-1);
    const resumed = await Array.fromAsync(session.attach(run.runId, { after: events.at(-2).id }));
    await session.delete();
    return {
      output,
      statuses: [pending.status, approved.status, unknown.status],
      text: run.text,
      resumed: resumed.map(({ type }) => type),
      deleted: await session.read().catch(({ status }) => status),
    };
  });
  expect(seen).toEqual({
    output: { amount: 5 },
    statuses: ["pending", "ok", "unknown"],
    text: "Hello",
    resumed: ["run"],
    deleted: 404,
  });
});

test("a page of a listed origin can read why its key was refused", async () => {
  const page = await appAt(site.otherHost, "a-key-that-nobody-made");
  expect(await page.evaluate(() => client.me().catch(({ status }) => status))).toBe(401);
});

test("a page of any other origin changes nothing, even with a key", async () => {
  const page = await appAt(site.otherHost.replace("127.0.0.1", "localhost"));
  const code = await page.evaluate(() =>
    client.call("shop.charge", { amount: 5 }, { sessionId: "foreign" }).catch(({ code }) => code),
  );
  expect(code).toBe("network");
  await expect(site.client().session("foreign").read()).rejects.toMatchObject({ status: 404 });
});
