import { testWorker } from "toolpost/testing";
import { expect, test } from "vitest";
import * as z from "zod";
import { withTools } from "../support.ts";

test("a default that is generated anew each time is refused at start", async () => {
  const input = z.object({ reference: z.string().default(() => Math.random().toString(36)) });
  const start = testWorker(withTools({ pay: { effect: "write", input, run: () => 1 } }));
  await expect(start).rejects.toThrow(/tool "s.pay".*a default is different each time/);
});
