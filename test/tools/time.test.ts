import { testWorker } from "toolpost/testing";
import { expect, test } from "vitest";
import { time } from "../../tools/time.ts";

test("a day across a clock change keeps the time of day", async () => {
  const { api } = await testWorker({ services: [time] });
  const { body } = await api("tools/time.add", {
    time: "2027-03-27T12:00",
    zone: "Paris",
    days: 1,
  });
  expect(body.output).toEqual({
    time: "2027-03-28T12:00:00+02:00",
    zone: "Europe/Paris",
    weekday: "Sunday",
  });
});

test("a time converts between zones", async () => {
  const { api } = await testWorker({ services: [time] });
  const { body } = await api("tools/time.convert", { time: "2027-01-04T09:00Z", to: "new york" });
  expect(body.output.time).toBe("2027-01-04T04:00:00-05:00");
});

test("an unknown zone is refused by name", async () => {
  const { api } = await testWorker({ services: [time] });
  const { body } = await api("tools/time.now", { zone: "Atlantis" });
  expect(body.error.message).toContain('"Atlantis" is not a time zone');
});

test.each([
  ["convert", { time: "2027-01-04T09:00[Asia/Tokyo]", to: "UTC" }, "2027-01-04T00:00:00+00:00"],
  ["convert", { time: "2027-01-04T09:00Z", to: "Kolkata" }, "2027-01-04T14:30:00+05:30"],
  ["convert", { time: "2027-01-04T09:00Z", to: "São Paulo" }, "2027-01-04T06:00:00-03:00"],
  // That day began at one o'clock.
  ["add", { time: "2026-09-06", zone: "Santiago" }, "2026-09-06T01:00:00-03:00"],
  // The 14th of March has no half past two.
  [
    "add",
    { time: "2027-02-14T02:30", zone: "New York", months: 1, days: 1 },
    "2027-03-15T02:30:00-04:00",
  ],
])("%s %j", async (name, input, expected) => {
  const { api } = await testWorker({ services: [time] });
  expect((await api(`tools/time.${name}`, input)).body.output.time).toBe(expected);
});
