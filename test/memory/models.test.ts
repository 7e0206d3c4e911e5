// A model's server that never stops, under the default limits.
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { expect, onTestFinished, test } from "vitest";
import { listen } from "../../bench/harness/http.ts";
import { ENDLESS } from "../support/models/endless.ts";
import { underCap } from "./harness.ts";

const [text] = ENDLESS;

/** Runs `count` agents at once against the endless stream, and gives how each run failed. */
async function failuresOf({ api, pieces }, { status = 200, count = 1 } = {}) {
  let open = 0;
  const model = await listen(async (_request, _body, response) => {
    open++;
    await pipeline(Readable.from(pieces()), response.writeHead(status)).catch(() => open--);
  });
  onTestFinished(() => model.close());
  const vars = {};
  for (const name of ["COMPATIBLE", "OPENAI", "ANTHROPIC"]) {
    Object.assign(vars, { [`${name}_BASE_URL`]: model.url, [`${name}_API_KEY`]: "unused" });
  }
  let answers;
  const work = async ({ post }) => {
    const start = () => post("runs", { agent: api, input: "Hi" });
    answers = await Promise.all(Array.from({ length: count }, start));
    await expect.poll(() => open, { timeout: 60_000 }).toBe(0);
  };
  await underCap("models", work, { vars });
  return answers.map(({ text }) => JSON.parse(text).error.message);
}

test.each(ENDLESS)("$api: endless $what", async (stream) => {
  expect(await failuresOf(stream)).toEqual([expect.stringMatching(/answerChars|1000 calls/)]);
});

test("an error whose body is endless", async () => {
  expect(await failuresOf(text, { status: 500 })).toEqual([expect.stringContaining("HTTP 500")]);
});

test("eight endless answers at once", async () => {
  const failures = await failuresOf(text, { count: 8 });
  expect(failures).toEqual(Array(8).fill(expect.stringContaining("answerChars")));
});
