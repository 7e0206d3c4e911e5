import { expect, test } from "vitest";
import { ProgressPacer } from "../../../src/calls/progress.ts";

test("an update that was held back goes out while the tool is still at work", async () => {
  const sent = [];
  const { report } = new ProgressPacer(({ progress }) => sent.push(progress));
  for (let progress = 1; progress <= 1000; progress++) report({ progress });
  await expect.poll(() => sent).toEqual([1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 1000]);
});
