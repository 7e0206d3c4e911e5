import { env } from "cloudflare:workers";
import {
  agent,
  askUser,
  connection,
  content,
  createWorker,
  later,
  service,
  ToolError,
  tool,
} from "toolpost";
import * as z from "zod";

const PNG =
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

const markup = (env) =>
  `<img src="${env.OTHER_HOST}/tag.png" onerror="document.title='ran'"><script>document.title='ran'</script>`;

const category = z.object({
  name: z.string(),
  get parent() {
    return category.optional();
  },
});

const branches = Object.fromEntries([..."abcdefghijklmnop"].map((name) => [name, { $ref: "#" }]));

const callbacks = [];

const shop = service("shop", {
  tools: {
    order: tool({
      description: "Place an order and say what was received.",
      input: z.object({
        customer: z.string().describe("Who it is for."),
        count: z.int().min(1),
        speed: z.enum(["standard", "express"]).default("standard"),
        gift: z.boolean().optional(),
        tags: z.array(z.string()).optional(),
        address: z.object({ city: z.string(), zip: z.string().nullish() }).optional(),
        extra: z.record(z.string(), z.number()).optional(),
      }),
      effect: "read",
      run: (input) => input,
    }),
    refund: tool({
      description: "Refund part or all of an order.",
      input: z.object({ orderId: z.string(), cents: z.int().positive() }),
      output: z.object({ refunded: z.int().describe("In cents.") }),
      effect: "write",
      approval: true,
      run: ({ cents }) => ({ refunded: cents }),
    }),
    ship: tool({
      description: "Hand a parcel to a carrier that never answers.",
      input: z.object({ orderId: z.string() }),
      effect: "write",
      run() {
        throw new Error("The connection was lost.");
      },
    }),
    charge: tool({
      description: "Charge a card.",
      input: z.object({
        amount: z.number(),
        unit: z.union([z.literal("EUR"), z.literal("USD")]).optional(),
        split: z.object({ note: z.string().optional(), among: z.array(z.string()) }).optional(),
      }),
      effect: "write",
      run: (input) => input,
    }),
    book: tool({
      description: "Book a visit.",
      input: z.object({
        note: z.string().nullable(),
        room: z.union([z.number(), z.string()]).optional(),
        pay: z
          .discriminatedUnion("by", [
            z.object({ by: z.literal("cash") }),
            z.object({ by: z.literal("card"), last4: z.string() }),
          ])
          .optional(),
        extras: z.array(z.string()).default(["breakfast"]),
        tips: z.array(z.number()).optional(),
        day: z.iso.date().optional(),
        arrival: z.iso.datetime().optional(),
      }),
      effect: "write",
      run: (input) => input,
    }),
    settle: tool({
      description: "Once approved, works until the test says.",
      effect: "write",
      approval: true,
      async run(_, { env, progress }) {
        await progress({ progress: 1, total: 2, message: "Half way" });
        await fetch(`${env.OTHER_HOST}/hold`);
        return "Settled.";
      },
    }),
    close: tool({
      description: "Close.",
      effect: "write",
      approval: "owner",
      run: () => "Closed.",
    }),
    render: tool({
      description: "Its result is posted later, to an address of its own.",
      effect: "write",
      deferred: {},
      run: (_, { callbackUrl }) => {
        callbacks.push(callbackUrl);
        return later();
      },
    }),
    callback: tool({
      description: "The latest such address.",
      effect: "read",
      run: () => btoa(callbacks.at(-1)),
    }),
    ask: askUser,
    wire: tool({
      description: "Send money as any object says.",
      effect: "write",
      approval: true,
      run: () => "sent",
    }),
    label: tool({
      description: "Draw a <b>label</b>.",
      input: z.object({}),
      effect: "read",
      run: (_, { env }) =>
        content([
          { type: "text", text: markup(env) },
          { type: "image", mimeType: "image/png", data: PNG },
        ]),
    }),
    loose: tool({
      description: "Takes any object, and fails.",
      effect: "read",
      run(_, { env }) {
        throw new ToolError(markup(env), { code: "sold_out" });
      },
    }),
    shelve: tool({
      description: "File a product under nested categories.",
      input: z.object({ category }),
      effect: "read",
      run: (input) => input,
    }),
    filter: tool({
      description: "Search with a filter that branches at every level.",
      input: { type: "object", properties: { text: { type: "string" }, ...branches } },
      effect: "read",
      run: (input) => input,
    }),
    ledger: tool({
      description: "A megabyte of text.",
      input: z.object({}),
      effect: "read",
      run: () => `${"entry ".repeat(170_000)}the end`,
    }),
  },
});

const post = service("post", {
  connection: connection("carrier", { type: "token", description: "Your account at the carrier." }),
  tools: {
    track: tool({ description: "Track a parcel.", effect: "read", run: () => "On its way." }),
  },
});

const bulk = service("bulk", {
  tools: Object.fromEntries(
    Array.from({ length: 1217 }, (_, index) => [
      `report${index}`,
      tool({
        description: `Read the report of region ${index}.`,
        effect: "read",
        run: () => index,
      }),
    ]),
  ),
});

const usage = { inputTokens: 1200, outputTokens: 34, cachedTokens: 500 };

const failed = new Set();

/** `flaky` fails once, `call <tool> <json>` calls a tool, `slow` pauses until the test says, and other text is echoed. */
const scripted = {
  limits: { contextTokens: 200_000, outputTokens: 4000 },
  async generate({ messages, env, signal, onText }) {
    const last = messages.at(-1);
    if (last.role === "user" && Array.isArray(last.content))
      return { text: `Got ${last.content.map(({ type }) => type)}.`, usage };
    if (last.content === "Please go on.") return { text: "Going on.", usage };
    if (last.content.includes("flaky") && !failed.has(last.content)) {
      failed.add(last.content);
      throw new Error("The model fell over.");
    }
    if (last.role === "tool" && !last.content.includes("slow")) {
      return { text: last.isError ? "That did not work." : "That is **done**.", usage };
    }
    const calls = Array.from(last.content.matchAll(/^call (\S+) (.*)/gm), ([, name, input]) => ({
      name,
      input: JSON.parse(input),
    }));
    if (calls.length > 0) return { text: "Let me see.", calls, usage };
    if (!last.content.includes("slow")) return { text: last.content, usage };
    onText("The **first half**, ");
    await fetch(`${env.OTHER_HOST}/hold`, { signal });
    onText("and the second.");
    return { text: "The **first half**, and the second.", usage };
  },
};

const billing = agent("billing", {
  description: "Settles bills.",
  instructions: "Help.",
  model: "scripted/one",
  tools: [shop],
});

const {
  fetch: handle,
  Session,
  Directory,
} = createWorker({
  services: [shop, post, bulk],
  agents: [
    agent("clerk", {
      description: "Looks after orders.",
      instructions: "Help.",
      model: "scripted/one",
      tools: [shop, post, billing],
    }),
    agent("strict", {
      description: "Must answer in JSON.",
      instructions: "Help.",
      model: "scripted/one",
      output: z.object({ total: z.number() }),
      maxTurns: 2,
    }),
    agent("keyless", {
      description: "Has no key for its model.",
      instructions: "Help.",
      model: "locked/one",
    }),
  ],
  prices: { "scripted/one": { input: 100, output: 500 } },
  budgets: { owner: ({ tenant }) => (tenant ? { usd: 20, per: "month" } : undefined) },
  limits: { recoveryMs: 3000 },
  origins: [env.LISTED_ORIGIN],
  providers: { scripted, locked: { ...scripted, keyName: "LOCKED_API_KEY" } },
});

export { Directory, Session };
export default { fetch: handle };
