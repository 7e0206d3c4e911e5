import { scriptedModel, testWorker } from "toolpost/testing";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { eventStream } from "../../../src/serve/responses.ts";
import { gateOfTest, withTools } from "../support.ts";

beforeEach(() => void vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] }));
afterEach(() => void vi.useRealTimers());

async function quietFor(ms) {
  await scheduler.wait(5);
  vi.advanceTimersByTime(ms);
}

test("a quiet stream sends keep-alives between events, and never inside one", async () => {
  const { readable, writable } = new TextEncoderStream();
  const writer = writable.getWriter();
  const text = eventStream(readable).text();
  await quietFor(5000);
  for (const piece of ["data: 1", "\n", "\n"]) {
    await writer.write(piece);
    await quietFor(10_000);
  }
  await writer.close();
  expect(await text).toBe(": keep-alive\n\ndata: 1\n\n: keep-alive\n\n: keep-alive\n\n");
  expect(vi.getTimerCount()).toBe(0);
});

test("a listener that leaves ends the source and the timer", async () => {
  const cancel = vi.fn();
  const { body } = eventStream(new ReadableStream({ cancel }));
  await quietFor(0);
  expect(vi.getTimerCount()).toBe(1);
  await body.cancel();
  expect([cancel.mock.calls.length, vi.getTimerCount()]).toEqual([1, 0]);
});

test("a run's events have keep-alives, which the client passes over", async () => {
  const gate = gateOfTest();
  const model = scriptedModel([[["s.look"]], "Done."]);
  const worker = await testWorker(withTools({ look: { run: gate.pass } }, { model }));
  const updates = Array.fromAsync(
    worker.client.session("s").stream({ agent: "a", input: "Go.", runId: "r" }),
  );
  while (!gate.waiting) await scheduler.wait(5);
  const raw = worker.api("sessions/s/runs/r/events");
  while (vi.getTimerCount() < 2) await scheduler.wait(5);
  await quietFor(5000);
  gate.open();
  const { body } = await raw;
  expect(body).toContain("\n\n: keep-alive\n\nid: ");
  expect((await updates).map(({ type }) => type)).toEqual(body.match(/(?<=^event: ).+/gm));
});
