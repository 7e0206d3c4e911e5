import { expect, test } from "vitest";
import { isHeavierThan, weighDecoded, weighJson } from "../../../src/util/weigh.ts";

const COUNT = 20_000;
const list = (item) => `[${Array.from({ length: COUNT }, (_, n) => item(n.toString(36), n))}]`;

// The bytes that each item took on workerd's heap, parsed and then copied once.
test.each([
  ["empty objects", 64, () => "{}"],
  ["lists of one", 65, () => "[1]"],
  ["strings", 24, (id) => `"${id}"`],
  ["objects with a key of their own", 224, (id) => `{"k${id}":0}`],
  ["objects with a low number as a key", 456, () => '{"30":0}'],
  ["the same, escaped", 456, () => '{"\\u00330":0}'],
  ["objects with a high number as a key", 212, (_, n) => `{"${n + 2000}":0}`],
  ["rows", 80, (id, n) => `{"id":${n},"name":"name ${id}","ok":true}`],
])("%s weigh no less than they take, and under twice that", (_name, measured, item) => {
  const each = weighJson(list(item)) / COUNT;
  expect(each).toBeGreaterThanOrEqual(measured);
  expect(each).toBeLessThan(2 * measured);
});

test.each(['{"0":0,"4e3":0}', '{"0":0,"4999":0}', '{"1e3":0}', "[[[]]]", "1"])(
  "%s is not too short to be found heavy",
  (json) => {
    const bytes = weighJson(json);
    expect([isHeavierThan(json, bytes - 1), isHeavierThan(json, bytes)]).toEqual([true, false]);
  },
);

test("objects with the widest gap, nested in one another, are found to be heavy", () => {
  const json = `${'{"0":'.repeat(500)}0${',"4999":0}'.repeat(500)}`;
  expect(isHeavierThan(json, weighJson(json) - 1)).toBe(true);
});

test("what is inside a string weighs only its characters", () => {
  const text = list(() => '{"999":"\\"]"}');
  const json = JSON.stringify(text);
  expect(weighJson(json) - json.length).toBeLessThan(100);
  expect(weighJson(`"長${json.slice(1)}`)).toBeGreaterThan(2 * json.length);
});

test("JSON that may be decoded from a string weighs what it spells, even encoded twice", () => {
  const text = list(() => '{"999":0}');
  const once = JSON.stringify({ value: text });
  for (const json of [once, JSON.stringify({ arguments: once })]) {
    expect(weighDecoded(json)).toBeGreaterThan(weighJson(text));
  }
});
