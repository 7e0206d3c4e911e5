import { expect, test } from "vitest";
import { generate } from "../../../src/models/offline/demo.ts";

const string = { type: "string" };
const integer = { type: "integer" };
const define = (tool, effect, description, properties, required = Object.keys(properties)) => ({
  tool,
  name: tool.replace(".", "_"),
  effect,
  description,
  parameters: { type: "object", properties, required },
});

const tools = [
  define("time.now", "read", "The current date and time in a time zone.", { zone: string }, []),
  define("time.add", "read", "Add days to a date.", { date: string, days: integer }),
  define("time.convert", "read", "Convert a time from one time zone to another.", {
    time: { ...string, description: "An ISO 8601 time." },
    zone: string,
    to: { ...string, description: "The zone to convert to." },
  }),
  define("orders.get", "read", "Look up an order.", { orderId: string }),
  define("orders.refund", "write", "Refund part or all of an order.", {
    orderId: string,
    cents: integer,
  }),
  define("docs.search", "read", "Search the manual.", { query: string, limit: integer }, ["query"]),
  define("weather.forecast", "read", "The weather in a city.", { city: string }),
  define("math.multiply", "read", "Multiply two numbers.", { a: integer, b: integer }),
  define("notes.add", "write", "Save a note.", { text: string }),
  define("lights.set", "write", "Set the lights.", { state: { enum: ["on", "off"] } }),
  define("bank.pay", "write", "Pay a bill.", { amount: integer }),
];

function ask(messages, more = {}) {
  const deltas = [];
  const history = [messages].flat().map((m) => (m.role ? m : { role: "user", content: m }));
  const onText = (delta) => deltas.push(delta);
  const request = { model: "demo", purpose: "turn", tools, messages: history, onText, ...more };
  return { ...generate(request), deltas };
}

const said = (content) => ({ role: "assistant", content });
const result = (name, content, isError = false) => ({ role: "tool", name, content, isError });

test.each([
  ["What time is it in Tokyo?", "time_now", { zone: "Asia/Tokyo" }],
  ["what's the time in new york", "time_now", { zone: "America/New_York" }],
  ["What time is it in Narnia?", "time_now", { zone: "Narnia" }],
  ["What time is it?", "time_now", {}],
  ["Add 30 days to 2027-01-02", "time_add", { date: "2027-01-02", days: 30 }],
  [
    "Convert 2027-03-01T09:30 from Tokyo to Paris",
    "time_convert",
    { time: "2027-03-01T09:30", zone: "Asia/Tokyo", to: "Europe/Paris" },
  ],
  ["Look up order A-1001", "orders_get", { orderId: "A-1001" }],
  ["What is the status of A-1002?", "orders_get", { orderId: "A-1002" }],
  ["Where is order 77?", "orders_get", { orderId: "77" }],
  ["Was order A-1001 given a refund of 5 cents?", "orders_get", { orderId: "A-1001" }],
  ["Refund 1200 cents of order A-1001", "orders_refund", { orderId: "A-1001", cents: 1200 }],
  ["Can you refund 1,200 cents on A-1001?", "orders_refund", { orderId: "A-1001", cents: 1200 }],
  ["refund orderid=7 cents=5.", "orders_refund", { orderId: "7", cents: 5 }],
  ['orders.refund {"orderId":"A","cents":5}', "orders_refund", { orderId: "A", cents: 5 }],
  ["search for durable objects", "docs_search", { query: "durable objects" }],
  ["Search for the time in order history", "docs_search", { query: "the time in order history" }],
  ["What is the weather in San Francisco?", "weather_forecast", { city: "San Francisco" }],
  ["Multiply 6 by 7", "math_multiply", { a: 6, b: 7 }],
  ["Save a note: don't refund order A-1", "notes_add", { text: "don't refund order A-1" }],
  ["what time is it in san francisco", "time_now", { zone: "san francisco" }],
  ["What's the date?", "time_now", {}],
  [
    "I'd like to get a refund of 200 cents for order A-1",
    "orders_refund",
    { orderId: "A-1", cents: 200 },
  ],
  ["Create a note to call mum about Leeds", "notes_add", { text: "call mum about Leeds" }],
  ["Set the lights off", "lights_set", { state: "off" }],
])("%j calls %s", (text, name, input) => {
  expect(ask(text).calls).toEqual([{ name, input }]);
});

test.each([
  ["Refund order A-1001", "I need cents"],
  ["Refund $12 of order A-1001", "I need cents"],
  ["Refund 12 of order A-1001", "I need cents"],
  ["Refund 12 dollars and 50 cents of order A-1001", "I need cents"],
  ["Refund 1 200 cents of order A-1001", "I need cents"],
  ["Refund 5 cents or 9 cents of order A-1001", "I need cents"],
  ["Refund 5 cents of A-1001 and A-1002", "I need orderId"],
  ["Add to 2027-01-02 minus 3 days", "I need days"],
  ["Save the whales", "cannot help"],
  ["Pay bill 12", "I need amount"],
  ["Don't refund 5 cents on A-1001", "cannot help"],
  ["The lights are off", "cannot help"],
  ["Refund 5 dollars", "I need orderId and cents"],
  ["Refund 5 cents of A-1001 if it has shipped", 'do not understand "if has shipped"'],
  ["Refund policy: is 5 cents on A-1001 allowed?", 'do not understand "policy'],
  ["Refund of 5 cents for A-1001 arrived, thanks", 'do not understand "arrived"'],
  ["Set the lights off at 9", 'do not understand "9"'],
  ["Hello!", "- orders_get: Look up an order."],
  ["Write me a poem", "cannot help"],
])("%j calls nothing", (text, reason) => {
  const answer = ask(text);
  expect(answer.calls).toBeUndefined();
  expect(answer.text).toContain(reason);
  expect(answer.text).toContain("stand-in");
});

test("an identifier comes from earlier messages, but an amount never does", () => {
  const earlier = ["Refund 300 cents of order A-1001", said("Done.")];
  expect(ask([...earlier, "Refund 5 cents of it"]).calls[0].input).toEqual({
    orderId: "A-1001",
    cents: 5,
  });
  expect(ask([...earlier, "Refund 5 cents of order XYZ"]).calls[0].input.orderId).toBe("XYZ");
  expect(ask([...earlier, "Refund it again"]).text).toContain("I need cents");
  expect(ask([...earlier, "Refund 5 cents of my other order"]).calls).toBeUndefined();
});

test("figures alone do not ask for a change that takes none", () => {
  const add = define("math.add", "read", "Add two numbers.", { a: integer, b: integer });
  expect(ask("Add 2 and 3", { tools: [...tools, add] }).calls[0].name).toBe("math_add");
});

test("the call that it suggests can be sent back as it is", () => {
  const suggestion = ask("Refund 5 cents of A-1 because it broke").text.split("\n")[1];
  expect(ask(suggestion).calls[0].input).toEqual({ orderId: "A-1", cents: 5 });
});

test("it takes the answer to its own question, but not a change of mind", () => {
  function callAfter(...inputs) {
    const history = [];
    for (const input of inputs.slice(0, -1))
      history.push(input, said(ask([...history, input]).text));
    return ask([...history, inputs.at(-1)]).calls?.[0];
  }
  const refund = { name: "orders_refund", input: { orderId: "A-1001", cents: 500 } };
  expect(callAfter("Refund order A-1001", "500 cents")).toEqual(refund);
  expect(callAfter("Refund $5 of order A-1001", "500")).toEqual(refund);
  expect(callAfter("Refund", "A-1001", "500 cents")).toEqual(refund);
  expect(callAfter("Save a note", "Ask about it").input).toEqual({ text: "Ask about it" });
  expect(callAfter("Refund order A-1001", "No, not 500 cents")).toBeUndefined();
  expect(callAfter("Refund order A-1001", "Forget it, 500 cents is too much")).toBeUndefined();
  expect(callAfter("Refund 500 cents", "Where is my order?", "A-1001").name).toBe("orders_get");
});

test("a follow-up repeats a read and never a change", () => {
  const after = (name, text) => ask(["Hi", said(""), result(name, "{}"), said("."), text]).calls;
  expect(after("time_now", "And Paris?")[0].input).toEqual({ zone: "Europe/Paris" });
  expect(after("orders_refund", "And 5 cents on A-2?")).toBeUndefined();
});

test("its answer quotes the tool's output or refusal, in several deltas", () => {
  const answer = ask(["Hi", said(""), result("orders_get", '{"status":"shipped"}')]);
  expect(answer.text).toContain('orders_get answered: {"status":"shipped"}');
  expect(answer.deltas.length).toBeGreaterThan(2);
  expect(answer.deltas.join("")).toBe(answer.text);
  const refusal = ask(["Hi", said(""), result("orders_get", "No such order.", true)]);
  expect(refusal.text).toContain("refused or failed: No such order.");
});

test("a summary keeps identifiers and no request", () => {
  const { text, calls } = ask("Refund 5 cents of order A-1001", { purpose: "summary" });
  expect(calls).toBeUndefined();
  expect(text).toContain("A-1001");
  expect(text).not.toContain("Refund");
});
