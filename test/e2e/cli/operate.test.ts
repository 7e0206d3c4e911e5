import { once } from "node:events";
import { createServer } from "node:http";
import { join } from "node:path";
import { afterAll, beforeEach, describe, expect, test } from "vitest";
import { readDevVars } from "../../../src/cli/dev-vars.ts";
import { csvLine } from "../../../src/util/printing.ts";
import { remove, run, start, tempDir, toolpost, writeFiles } from "../../package/project.ts";
import { root } from "../../support/aliases.ts";
import { startModelServer } from "../../support/models/server.ts";
import { ADMIN_KEY, startWorker } from "../../support/worker.ts";

const cwd = tempDir();
const UNSAFE = /[^\P{Cc}\n]|\u202e/u;

writeFiles(cwd, { ".dev.vars": `ADMIN_KEY=${ADMIN_KEY}\n` });
const made = await toolpost(["keys", "create", "clerk", "--grant", "run:teller"], { cwd });
const clerkKey = made.stdout.trim();
const models = await startModelServer();
const vars = { ...models.vars, ...(await readDevVars(cwd)) };
const worker = await startWorker("test/e2e/fixtures/cli-worker.ts", { vars });

beforeEach(() => {
  models.reset();
});
afterAll(async () => {
  await worker.close();
  models.close();
  remove(cwd);
});

const typed = (input, ...args) => toolpost(args, { cwd, input, env: { TOOLPOST_URL: worker.url } });
const cli = (...args) => typed("", ...args);
const ledger = async () => (await worker.api("tools/bank.ledger", {})).body.output;

async function json(...args) {
  const { code, stdout } = await cli(...args, "--json");
  return { exit: code, ...JSON.parse(stdout) };
}

describe("tools and call", () => {
  test("list or search the tools, or show one", async () => {
    expect((await cli("tools")).stdout).toMatch(/^bank\.pay +write +Pay cents\.$/m);
    expect((await cli("tools", "bank_pay")).stdout).toMatch(/approval: always.*"cents"/s);
    const found = await cli("tools", "paying", "cents", "--limit", "1");
    expect(found.stdout).toMatch(/^bank\.pay +write +Pay cents\.\n$/);
    expect(await json("tools", "shop")).toMatchObject({ exit: 1, error: {} });
  });

  test("take input as JSON, from a file or from standard input", async () => {
    writeFiles(cwd, { "input.json": '\uFEFF{\r\n"a": 1\r\n}\r\n' });
    for (const argument of ['{"a":1}', "@input.json", "-"]) {
      const { code, stdout } = await typed('{"a":1}', "call", "bank.echo", argument);
      expect([code, JSON.parse(stdout)]).toEqual([0, { a: 1 }]);
    }
    expect((await cli("call", "bank.echo", "{a:1}")).stderr).toMatch(/is not JSON.*single quotes/);
    expect((await cli("call", "bank.echo", '{"a":812345678901234567}')).stderr).toContain(
      "a: the number 812345678901234567 ",
    );
  });

  test("a failure exits with 1 and names its cause", async () => {
    expect(await cli("call", "bank.pay", '{"cents":"many"}')).toEqual({
      code: 1,
      stdout: "",
      stderr: expect.stringContaining("cents"),
    });
    expect((await cli("call", "bnak.pay")).stderr).toMatch(/"bnak.pay".*tools\/index.ts/s);
    expect(await cli("tools", "--key", "wrong")).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("TOOLPOST_KEY"),
    });
  });

  test("an agent that stops after a change exits with 3, and history says so", async () => {
    models.queue.push({ calls: [{ name: "bank_note", input: {} }] }, { status: 400 });
    const call = () => cli("call", "desk.helper", '{"input":"Note it."}', "--idempotency-key", "k");
    await call();
    await expect
      .poll(async () => (await cli("history", "--tool", "desk.helper")).stdout, { timeout: 30_000 })
      .toMatch(/desk\.helper +unfinished/);
    expect(await call()).toEqual({
      code: 3,
      stdout: "",
      stderr: expect.stringMatching(/unfinished.*bank\.note/),
    });
  });

  test("a tool's text cannot drive the terminal", async () => {
    const input = { text: "\u001b[2J\u009b31m\u202e" };
    const echoed = await cli("call", "bank.echo", JSON.stringify(input));
    expect(JSON.parse(echoed.stdout)).toEqual(input);
    for (const { stdout, stderr } of [
      echoed,
      await cli("tools"),
      await cli("call", "bank.refuse"),
    ]) {
      expect(stdout + stderr).toContain("\\u001b[2J");
      expect(stdout + stderr).not.toMatch(UNSAFE);
    }
  });

  test("a call whose answer is lost is sent once and is unknown; one that never left failed", async () => {
    let requests = 0;
    const server = createServer(({ socket }) => {
      requests++;
      socket.destroy();
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    const url = `http://127.0.0.1:${server.address().port}`;
    const lost = await json("call", "bank.pay", "--url", url);
    await once(server.close(), "close");
    expect([lost.exit, lost.error.code, requests]).toEqual([3, "unknown", 1]);
    expect(await cli("call", "bank.pay", "--url", url)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("npm run -s toolpost -- dev"),
    });
  });

  test.each([
    ["call", 500, "internal", 3],
    ["call", 500, "misconfigured", 1],
    ["call", 409, "in_progress", 3],
    ["approve", 500, "internal", 3],
    ["approve", 403, "forbidden", 1],
  ])("%s that is answered %i %s exits with %i", async (command, status, code, exit) => {
    const server = createServer((_, response) => {
      response.writeHead(status, { "content-type": "application/json" });
      response.end(JSON.stringify({ error: { code, message: "No outcome." } }));
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    const ended = await cli(command, "x", "--url", `http://127.0.0.1:${server.address().port}`);
    await once(server.close(), "close");
    expect(ended).toMatchObject({ code: exit, stderr: expect.stringContaining("No outcome.") });
  });
});

describe("deciding", () => {
  test("a pending call is listed, is not made twice, and runs once approved", async () => {
    const { exit, callId } = await json("call", "bank.pay", '{"cents":10}');
    expect(exit).toBe(2);
    expect((await cli("call", "bank.pay", '{"cents":10}')).stderr).toContain(callId);
    await expect
      .poll(async () => (await cli("inbox")).stdout, { timeout: 30_000 })
      .toMatch(new RegExp(`${callId} +pending.*\\n +bank.pay \\{"cents":10\\}`));

    const approved = await json("approve", callId, "--input", '{"cents":9}');
    expect(approved).toMatchObject({ exit: 0, output: { paid: 9 } });
    await cli("approve", callId);
    expect(await ledger()).toEqual([9]);
    expect((await cli("inbox", callId)).stdout).toContain('"paid": 9');
  });

  test("a rejected call never runs", async () => {
    const { callId } = await json("call", "bank.pay", '{"cents":20}');
    const rejected = await json("reject", callId, "--reason", "Too much.", "--comment", "T-7");
    const decision = { reason: "Too much.", comment: "T-7" };
    expect(rejected).toMatchObject({ exit: 0, status: "error", decision });
    expect((await cli("approve", callId)).code).toBe(1);
    expect(await ledger()).not.toContain(20);
  });

  test("an unknown call stays the same call until it is resolved", async () => {
    const { exit, callId } = await json("call", "bank.lose");
    expect(exit).toBe(3);
    expect((await cli("call", "bank.lose")).stderr).toContain(`resolve ${callId}`);
    const resolved = await json("resolve", callId, "ok", "--output", '{"found":true}');
    expect(resolved).toMatchObject({ exit: 0, status: "ok", output: { found: true } });
    expect((await cli("resolve", callId, "error")).code).toBe(1);
  });
});

describe("through npm", () => {
  const main = `node "${join(root, "src/cli/main.ts")}"`;
  writeFiles(cwd, {
    "package.json": JSON.stringify({ scripts: { toolpost: main } }),
    ".npmrc": "message=Release %s\n",
  });
  const shell = (line) => run("sh", ["-c", line], { cwd, env: { TOOLPOST_URL: "nowhere" } });

  test("advice can be pasted, goes to the same Worker, and holds no key", async () => {
    const target = ["--url", `${worker.url}/#key=${ADMIN_KEY}`, "--key", ADMIN_KEY];
    const { stderr } = await cli("call", "bank.pay", '{"cents":21}', ...target);
    expect(stderr).not.toContain(ADMIN_KEY);
    const pasted = await shell(stderr.trim().split("\n").at(-1));
    expect(pasted).toMatchObject({ code: 0, stdout: "Rejected bank.pay. It did not run.\n" });
  });

  test.each([
    ["call bank.lose --idempotency-key=once", "--idempotency-key"],
    ["keys upload --env=staging", "--env"],
    ["chat -m Hello", "--message"],
  ])("%s does nothing if npm kept the option", async (words, option) => {
    expect(await shell(`npm run -s toolpost ${words}`)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(`npm kept ${option} for itself`),
    });
  });

  test("a setting in .npmrc is not taken for an option", async () => {
    expect((await shell(`npm run -s toolpost -- chat --url ${worker.url}`)).code).toBe(0);
  });
});

test("history and usage print a table, JSON, or CSV in which text stays text", async () => {
  const { callId } = (await worker.api("tools/bank.pay", { cents: 77 })).body;
  await worker.api(`calls/${callId}/reject`, { comment: '=1+1, "no"\u001b' });
  await expect
    .poll(async () => (await worker.api("history")).body.calls[0])
    .toMatchObject({ callId, status: "error" });
  await worker.api("tools/bank.close", {});
  await expect
    .poll(async () => (await worker.api("history")).body.calls[0].tool)
    .toBe("bank.close");

  const filter = ["--tool", "bank.pay", "--decided-by", "admin", "--limit", "1"];
  const [head, line] = (await cli("history", ...filter, "--csv")).stdout.split("\n");
  expect(head).toMatch(/^"createdAt","tool","status",/);
  expect(line).toContain(`"'=1+1, ""no""\\u001b",,,,,"${callId}","{""cents"":77}"`);
  expect(await cli("history", "--limit", "1")).toMatchObject({
    stdout: expect.stringMatching(
      /^createdAt .*\n\S+ +bank.close +pending +admin +- +call_\w+ +\{\}\n$/,
    ),
    stderr: expect.stringContaining("--limit shows more"),
  });
  const { rows } = await json("usage", "--by", "tool");
  expect(rows).toContainEqual(expect.objectContaining({ key: "bank.close", calls: 1 }));
  expect(await cli("usage", "--since", "last week")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("since must be"),
  });
  const [{ callId: closing }] = (await worker.api("history")).body.calls;
  await worker.api(`calls/${closing}/cancel`, {});

  const approved = (await worker.api("tools/bank.pay", { cents: 78 })).body.callId;
  await worker.api(`calls/${approved}/approve`, {});
  await expect
    .poll(async () => (await worker.api("history")).body.calls[0])
    .toMatchObject({ callId: approved, status: "ok" });
  expect((await cli("history", "--limit", "1", "--csv")).stdout).toMatch(
    /"owner","approvedBy","decision",.*"admin","admin","approve",/s,
  );
});

test.each([
  "=A1",
  "+1",
  "-1",
  "@A",
  " =A1",
  "\t1",
  "＝A1",
  "007",
  "1e5",
  "123456789012",
  "1.50",
  "1-2",
  "3/4",
  "12:30",
  "5%",
])("%j stays text in a CSV", (text) =>
  expect(csvLine([text, "12", "2091-03-01", 1.5, undefined])).toBe(
    `"'${text}","12","2091-03-01",1.5,`,
  ),
);

test("keys --url makes, lists, rotates and removes the keys of a running Worker", async () => {
  const keys = (...args) => json("keys", ...args, "--url", worker.url, "--tenant", "acme");
  const me = async ({ key }) => {
    const headers = { authorization: `Bearer ${key}` };
    return (await fetch(`${worker.url}/agents/api/v1/me`, { headers })).json();
  };
  const details = ["--attributes", '{"plan":"pro"}', "--expires", "2999-01-01"];
  const made = await keys("create", "ci", "--grant", "audit", ...details);
  const ci = { id: "key:acme/ci", grants: ["audit"], tenant: "acme", attributes: { plan: "pro" } };
  expect(await me(made)).toEqual(ci);
  const rotated = await keys("rotate", "ci", "--overlap", "600");
  expect([await me(made), await me(rotated)]).toEqual([ci, ci]);
  expect((await keys("list")).keys).toMatchObject([{ expiresAt: "2999-01-01T00:00:00.000Z" }]);
  await keys("remove", "ci");
  expect((await me(rotated)).error.code).toBe("unauthorized");
  expect((await readDevVars(cwd)).API_KEYS).toBe(vars.API_KEYS);
});

describe("chat", () => {
  const paying = (cents) => ({ calls: [{ name: "bank_pay", input: { cents } }] });

  test("holds a conversation, and asks for each approval in place", async () => {
    const before = await ledger();
    models.queue.push(paying(31), { text: "Paid.\u001b[2J" }, paying(32), { text: "Not paid." });
    const { code, stdout, stderr } = await typed("Pay 31\r\ny\r\nPay 32\r\nNo\r\n", "chat");
    expect([code, stdout]).toEqual([0, "Paid.\\u001b[2J\nNot paid.\n"]);
    expect(stderr).toContain('bank.pay {"cents":31}\nApprove?');
    expect(await ledger()).toEqual([...before, 31]);
    expect(JSON.stringify(models.requests.at(-1).body.messages)).toContain("Pay 31");
  });

  test("prints text before the model has finished", async () => {
    models.queue.push({ text: "word ".repeat(200), fault: "hang" });
    const flags = ["-m", "Hi", "--session", "hangs", "--url", worker.url];
    const args = [join(root, "src/cli/main.ts"), "chat", ...flags];
    const { child, output, ended } = start(process.execPath, args, { cwd });
    try {
      await expect.poll(() => output.stdout, { timeout: 30_000 }).toContain("word word");
    } finally {
      child.kill();
      await ended;
      // Left alone, the run would ask again, and take a reply that is meant for a later test.
      const [{ runId }] = (await worker.api("sessions/hangs/runs")).body.runs;
      await worker.api(`sessions/hangs/runs/${runId}/cancel`, {});
    }
  });

  test("leaves a call that gets no clear answer, and takes it up again", async () => {
    models.queue.push(paying(41), { text: "Paid." });
    expect((await typed("Pay 41\nyesterday\n", "chat", "--session", "later")).code).toBe(2);
    expect(await ledger()).not.toContain(41);
    const resumed = await typed("y\n", "chat", "--session", "later");
    expect(resumed).toMatchObject({ code: 0, stdout: "Paid.\n" });
    expect(await ledger()).toContain(41);
  });

  test("puts the questions and confirmations of an agent under it to the user", async () => {
    const calling = (name, input = {}) => ({ calls: [{ name, input }] });
    models.queue.push(
      calling("agent_helper", { input: "Close it." }),
      calling("ask_user", { question: "Why?", choices: ["Moving", "Fees"] }),
      calling("bank_close"),
      { text: "Done." },
      { text: "It is closed." },
    );
    const { code, stdout, stderr } = await typed("Fees\ny\n", "chat", "-m", "Close it");
    expect([code, stdout]).toEqual([0, "It is closed.\n"]);
    expect(stderr).toMatch(/Why\? \(Moving \| Fees\).*bank.close \{\}\nConfirm\?/s);
    expect(JSON.stringify(models.requests.at(-2).body.messages)).toMatch(/"Fees".*"Closed\."/);
  });

  test("leaves a question in the inbox to be answered, and a later result to be cancelled", async () => {
    models.queue.push({ calls: [{ name: "ask_user", input: { question: "Which year?" } }] });
    const month = { name: "ask_user", input: { question: "Which month?" } };
    models.queue.push({ calls: [{ name: "bank_audit", input: {} }, month] }, { text: "Stopped." });
    const asked = await cli("chat", "-m", "Audit", "--session", "audit");
    const [, question] = /toolpost -- answer (\S+)/.exec(asked.stderr);
    await expect
      .poll(async () => (await cli("inbox")).stdout, { timeout: 30_000 })
      .toContain(question);
    expect((await cli("answer", question, "2026")).code).toBe(0);

    const begun = await typed("May\n", "chat", "--session", "audit");
    const [, audit] = /comes later. See: npm run -s toolpost -- inbox (\S+)/.exec(begun.stderr);
    expect([asked.code, begun.code, (await cli("cancel", audit)).code]).toEqual([2, 2, 3]);
    await worker.api(`calls/${audit}/resolve`, { status: "error" });
    await expect
      .poll(async () => (await worker.api("sessions/audit")).body.status, { timeout: 30_000 })
      .toBe("completed");
  });

  test("says so when the key may not approve", async () => {
    models.queue.push(paying(51));
    const { code, stderr } = await typed("y\n", "chat", "-m", "Pay 51", "--key", clerkKey);
    expect([code, stderr]).toEqual([2, expect.stringContaining("approve:bank.pay")]);
    expect(await ledger()).not.toContain(51);
  });

  test("a failed run exits with 1, and --json gives an event a line", async () => {
    models.queue.push({ status: 400 });
    const { code, stdout } = await cli("chat", "-m", "Hi", "--json");
    const last = JSON.parse(stdout.trim().split("\n").at(-1));
    expect([code, last.run.status]).toEqual([1, "failed"]);
    expect((await cli("chat", "nobody")).stderr).toMatch(/no agent "nobody".*teller/s);
  });
});
