import { service, ToolError, tool } from "toolpost";
import * as z from "zod";

const zone = z.string().default("UTC").describe("A time zone or its city: Asia/Tokyo, or Tokyo.");
const when = z
  .string()
  .trim()
  .describe("An ISO 8601 date or time. Without an offset, it is in `zone`.");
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
      run({ time, zone, months, days, hours, minutes }) {
        const start = parse(time, zone);
        // The date moves in one step, so that a clock change on the way does not shift the time.
        const date = start.toPlainDate();
        const span = date.until(date.add({ months }).add({ days }));
        return show(start.add(span).add({ minutes: hours * 60 + minutes }));
      },
    }),
  },
});

const REGIONS = ["", "Europe/", "Asia/", "America/", "Africa/", "Australia/", "Pacific/"];

function findZone(name: string): string {
  const city = name.trim().normalize("NFD").replace(/\p{M}/gu, "").replaceAll(" ", "_");
  // The platform accepts more names than it lists, such as Asia/Kolkata and Europe/Kyiv.
  for (const region of REGIONS) {
    try {
      return Temporal.Now.zonedDateTimeISO(region + city).timeZoneId;
    } catch {}
  }
  const ending = `/${city.toLowerCase()}`;
  const found = Intl.supportedValuesOf("timeZone").find((id) => id.toLowerCase().endsWith(ending));
  if (!found) throw new ToolError(`"${name}" is not a time zone. Try one like Europe/Paris.`);
  return found;
}

function parse(time: string, zone: string): Temporal.ZonedDateTime {
  const timeZone = findZone(zone);
  const exactly = { disambiguation: "reject" } as const;
  try {
    if (time.includes("["))
      return Temporal.ZonedDateTime.from(time, exactly).withTimeZone(timeZone);
    if (/[T ].*[Z+-]/i.test(time)) return Temporal.Instant.from(time).toZonedDateTimeISO(timeZone);
    if (/[T ]/i.test(time))
      return Temporal.PlainDateTime.from(time).toZonedDateTime(timeZone, exactly);
    return Temporal.PlainDate.from(time).toZonedDateTime(timeZone);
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
