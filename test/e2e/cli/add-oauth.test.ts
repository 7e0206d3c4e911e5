// `toolpost add --oauth` against a server with real OAuth, which is another Toolpost Worker.
import { expect, onTestFinished, test } from "vitest";
import { ADMIN_KEY, startWorker } from "../../support/worker.ts";
import { createProject, workerSource } from "../fixtures/remote/project.ts";

const post = (url, fields) =>
  fetch(url, { method: "POST", body: new URLSearchParams(fields), redirect: "manual" });

/** What the user does on the server's consent page. Gives the address that it sends them to. */
const consent = async (url, decision = "approve") =>
  (await post(url, { key: ADMIN_KEY, decision })).headers.get("location");

test("writes a service whose callers connect their own accounts, and syncs it", async () => {
  const config = { kv_namespaces: [{ binding: "OAUTH_KV" }] };
  const server = await startWorker("test/e2e/fixtures/auth.ts", { config });
  const project = createProject();
  onTestFinished(() => server.close().then(project.remove));

  async function add(decision) {
    const { output, done, stop } = project.start(["add", "shop", `${server.url}/mcp`, "--oauth"]);
    onTestFinished(() => stop());
    await expect.poll(() => output.stderr).toMatch(/\n.+\n/);
    const [link] = /^http\S+/m.exec(output.stderr) ?? expect.fail(output.stderr);
    await fetch(await consent(link, decision));
    return done;
  }
  expect(await add("deny")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("was denied"),
  });
  expect(await add()).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("CONNECTIONS_KEY"),
  });
  expect(project.lock("shop")).toMatchObject({ oauth: true, tools: { orders_whoami: {} } });
  expect(project.lock("shop").headers).toBeUndefined();
  const synced = await project.cli(["sync", "--check"], { TOOLPOST_TOKEN_SHOP: ADMIN_KEY });
  expect(synced).toMatchObject({ code: 0, stdout: "shop: matches its lock.\n" });

  project.write("worker.ts", workerSource());
  const vars = { CONNECTIONS_KEY: "c".repeat(64) };
  const worker = await startWorker(project.path("worker.ts"), { vars });
  onTestFinished(worker.close);
  const { callId, request } = (await worker.api("tools/shop.orders_whoami", {})).body;
  const { headers } = await post(request.url, { key: ADMIN_KEY });
  const cookie = headers.getSetCookie()[0].split(";")[0];
  await fetch(await consent(headers.get("location")), { headers: { cookie } });
  const output = async () => (await worker.api(`calls/${callId}`)).body.output?.content[0].text;
  await expect.poll(output).toContain('"source":"oauth"');
});
