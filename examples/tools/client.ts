import { createClient } from "toolpost/client";
import type { Services } from "./worker.ts";

const { TOOLPOST_URL: url = "http://localhost:8787", TOOLPOST_KEY: key } = process.env;
const client = createClient<Services>({ url, key });

// A direct call. Its name, input and output are typed from the service.
const quote = await client.call("shipping.quote", { kilos: 2 });
console.log("Quote:", quote.output?.cents, "cents");

// A heavy parcel waits for a person.
const booking = await client.tryCall("shipping.book", { kilos: 40 });
console.log("Booking:", booking.status);
console.log("After approval:", (await client.approve(booking.callId)).status);

// An agent calls the same tools.
const run = await client.session().run({ agent: "clerk", input: 'shipping.quote {"kilos": 5}' });
console.log("Clerk:", run.text);
