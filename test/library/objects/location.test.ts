import { env } from "cloudflare:workers";
import { testWorker } from "toolpost/testing";
import { expect, test, vi } from "vitest";
import { withTools } from "../support.ts";

const options = withTools({ pay: { effect: "write", run: () => 1 } });

test("LOCATION_HINT reaches the platform, and what was stored without it is still found", async () => {
  const worker = await testWorker(options);
  await worker.api("tools/s.pay", {}, { headers: { "x-session-id": "s" } });
  const getByName = vi.fn((...given) => env.SESSIONS.getByName(...given));
  await worker.redeploy({ env: { LOCATION_HINT: " WEUR ", SESSIONS: { getByName } } });
  expect((await worker.api("sessions/s/calls")).body.calls).toHaveLength(1);
  expect(getByName).toHaveBeenCalledWith(expect.any(String), { locationHint: "weur" });
});

test("a LOCATION_HINT that is no region is refused with those that are", async () => {
  const { api } = await testWorker({ ...options, env: { LOCATION_HINT: "europe" } });
  expect((await api("tools/s.pay", {})).body.error).toEqual({
    code: "misconfigured",
    message: expect.stringContaining("weur, eeur"),
  });
});
