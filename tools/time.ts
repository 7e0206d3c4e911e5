import { service, ToolError, tool } from "toolpost";
import * as z from "zod";

const zone = z.string().default("UTC").describe("A time zone or its city: Asia/Tokyo, or Tokyo.");
const when = z.string().describe("An ISO 8601 date or time. Without an offset, it is in `zone`.");
const moment = z.object({ time: z.string(), zone: z.string(), weekday: z.string() });
const amount = z.int().min(-100_000).max(100_000).default(0);

export const time = service("time", {
  description: "Time zones and date arithmetic.",
  tools: {
    now: tool({
      description: "The current date and time in a time zone.",
      input: z.object({ zone }),
      output: moment,
      effect: "read",
      run: ({ zone }) => show(Temporal.Now.zonedDateTimeISO(findZone(zone))),
    }),
    convert: tool({
      description: "Convert a time from one zone to another.",
      input: z.object({ time: when, zone, to: z.string().describe("The zone to convert to.") }),
      output: moment,
      effect: "read",
      run: ({ time, zone, to }) => show(parse(time, zone).withTimeZone(findZone(to))),
    }),
    add: tool({
      description: "Add months, days, hours or minutes to a date. Negative amounts subtract.",
      input: z.object({
        time: when,
        zone,
        months: amount,
        days: amount,
        hours: amount,
        minutes: amount,
      }),
      output: moment,
      effect: "read",
      run: ({ time, zone, months, days, hours, minutes }) =>
        show(parse(time, zone).add({ months }).add({ days }).add({ hours }).add({ minutes })),
    }),
  },
});

function findZone(name: string): string {
  try {
    return Temporal.Now.zonedDateTimeISO(name).timeZoneId;
  } catch {
    const city = `/${name.trim().replaceAll(" ", "_").toLowerCase()}`;
    const found = Intl.supportedValuesOf("timeZone").find((id) => id.toLowerCase().endsWith(city));
    if (!found) throw new ToolError(`"${name}" is not a time zone. Try one like Europe/Paris.`);
    return found;
  }
}

function parse(time: string, zone: string): Temporal.ZonedDateTime {
  const timeZone = findZone(zone);
  try {
    return /[T ].*[Z+-]/i.test(time)
      ? Temporal.Instant.from(time).toZonedDateTimeISO(timeZone)
      : Temporal.PlainDateTime.from(time).toZonedDateTime(timeZone, { disambiguation: "reject" });
  } catch {
    throw new ToolError(
      `"${time}" is not one moment in ${timeZone}. Write it like 2027-03-01T09:30+01:00.`,
    );
  }
}

function show(at: Temporal.ZonedDateTime): z.input<typeof moment> {
  return {
    time: at.toString({ smallestUnit: "second", timeZoneName: "never" }),
    zone: at.timeZoneId,
    weekday: at.toLocaleString("en", { weekday: "long" }),
  };
}
