// The harness can fail: it sees memory that is kept, and a Worker that runs out of it.
import { expect, test } from "vitest";
import { underCap } from "./harness.ts";

test("what a request keeps is seen", () =>
  underCap("hoarder", async ({ post, keptMb }) => {
    const before = await keptMb();
    await post("tools/hoarder.keep", { megabytes: 20 });
    expect((await keptMb()) - before).toBeGreaterThan(15);
  }));

test("a request that exhausts the heap fails its case", async () => {
  const hoard = ({ post }) => post("tools/hoarder.keep", { megabytes: 300 });
  await expect(underCap("hoarder", hoard)).rejects.toThrow("workerd died");
});
