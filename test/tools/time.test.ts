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
