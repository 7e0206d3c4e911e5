import { testWorker } from "toolpost/testing";
import { expect, test } from "vitest";
import { paginate } from "../../../src/client/index.ts";
import { as, clock, shop } from "./support.ts";

test("an auditor lists its tenant's sessions, by agent, status, time and title", async () => {
  const goTo = clock();
  const worker = await testWorker(shop());
  const [ann, amy, bob] = ["ann", "amy", "bob"].map((name) => as(worker, name));
  const steps = [
    ["10:00", () => ann.run("late", "Where is my\n  CAFÉ order?")],
    ["10:01", () => amy.run("first", "Cancel the order.")],
    ["10:02", () => bob.run("other", "My order.")],
    ["10:03", () => ann.run("late", "Thanks.")],
    ["12:00", () => amy.call("look", {}, "direct")],
  ];
  for (const [time, step] of steps) {
    goTo(`2091-03-01T${time}Z`);
    await step();
  }
  const list = async (name, query = "") =>
    (await as(worker, name).send(`sessions?${query}`)).sessions.map(({ sessionId }) => sessionId);
  await expect.poll(() => list(undefined, "status=completed")).toEqual(["late", "other", "first"]);
  await expect.poll(() => list("audra")).toEqual(["direct", "late", "first"]);
  expect(await list("ann")).toEqual(["late"]);
  expect(await list("audra", "owner=amy")).toEqual(["direct", "first"]);
  expect(await list("audra", "owner=bob")).toEqual([]);
  expect(await list("audra", "agent=a")).toEqual(["late", "first"]);
  expect(await list("audra", "status=failed")).toEqual([]);
  expect(await list("audra", "since=2091-03-01T10:02Z")).toEqual(["direct", "late"]);
  expect(await list("audra", "q=order+café")).toEqual(["late"]);
  expect(await list("audra", "q=%25")).toEqual([]);
  expect(await list(undefined, "q=ORDER&tenant=bolt")).toEqual(["other"]);
  const paged = paginate("sessions", (page) => worker.client.sessions({ ...page, limit: 1 }));
  expect(await Array.fromAsync(paged)).toHaveLength(4);

  const session = await ann.send("sessions/late");
  expect(session).toMatchObject({
    title: "Where is my CAFÉ order?",
    preview: "Thanks.",
    tenant: "acme",
  });
  await expect.poll(() => ann.send("sessions")).toEqual({ sessions: [session] });
});

test("an auditor can read what a reset hid, and its owner cannot", async () => {
  const worker = await testWorker(shop());
  const ann = as(worker, "ann");
  await ann.run("s", "Before.");
  expect(await ann.send("sessions/s/reset", {})).toHaveProperty("resetAt");
  await ann.run("s", "After.");
  const { messages } = worker.client.session("s", { owner: "ann" });
  const said = async (hidden) =>
    (await Array.fromAsync(paginate("messages", (page) => messages({ ...page, hidden, limit: 3 }))))
      .filter(({ role }) => role === "user")
      .map(({ content, hidden }) => [content, hidden]);
  expect(await said(false)).toEqual([["After.", undefined]]);
  expect(await said(true)).toEqual([
    ["Before.", true],
    ["After.", undefined],
  ]);
  expect((await ann.api("sessions/s/messages?hidden=true")).status).toBe(403);
});
