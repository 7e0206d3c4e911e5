import { scriptedModel, testWorker } from "toolpost/testing";
import { expect, test } from "vitest";
import { inSession, startRun, withTools } from "../../support.ts";

test("a run with many large results keeps only some in memory, and loses none", async () => {
  const wide = Array.from({ length: 100 }, (_, n) => ["s.big", { n }]);
  const model = scriptedModel([wide, "Done."], { contextTokens: 10_000_000, outputTokens: 1000 });
  const big = { run: ({ n }) => String(n).padEnd(99_000, ".") };
  await startRun(await testWorker(withTools({ big }, { model })));
  const results = model.requests[1].messages.slice(2);
  expect(results.map(({ content }) => [Number.parseInt(content, 10), content.length])).toEqual(
    wide.map(([, { n }]) => [n, 99_000]),
  );
  const loaded = ({ sql }) =>
    sql.exec("SELECT total(length(json)) AS n FROM events WHERE type != 'value'").one().n;
  expect(await inSession("s", loaded)).toBeLessThan(4_500_000);
});
